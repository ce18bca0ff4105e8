"""Methods for pretrained backbones: those that use the classes' names, and those that adapt to each task."""

from benchmark import Method, Training
from benchmark.learners.adapting import Lora, Pmf, why_no_lora
from benchmark.learners.alignment import Alignment
from benchmark.learners.named import Gda, Proker, TipAdapter, ZeroShot
from benchmark.learners.probes import Clap, LpPlusPlus
from benchmark.learners.transductive import AlphaTim

KSHOT = ("kshot",)
UNTRAINED = Training(steps=0)

METHODS = [
    Method(
        "zero_shot",
        ZeroShot(),
        title="Zero-shot",
        citation="Radford et al. (2021), Learning Transferable Visual Models From Natural Language Supervision",
        description="The nearest class name, with no example",
        groups=KSHOT,
    ),
    Method(
        "tip_adapter",
        TipAdapter(),
        title="Tip-Adapter",
        citation="Zhang et al. (2022), Tip-Adapter: Training-free Adaption of CLIP for Few-shot Classification",
        description="Zero-shot scores plus the votes of near examples",
        groups=KSHOT,
    ),
    Method(
        "gda",
        Gda(),
        candidates=tuple({"alpha": 10.0**power} for power in (0, -4, -3, -2, -1, 1, 2)),
        title="GDA",
        citation="Wang et al. (2024), A Hard-to-Beat Baseline for Training-free CLIP-based Adaptation",
        description="Zero-shot scores plus a Gaussian discriminant",
        groups=KSHOT,
    ),
    Method(
        "proker",
        Proker(),
        candidates=({}, *({"beta": beta, "penalty": each} for beta in (1, 2, 4) for each in (0.03, 0.1, 0.3, 1))),
        title="ProKeR",
        citation="Bendou et al. (2025), ProKeR: A Kernel Perspective on Few-Shot Adaptation",
        description="Zero-shot scores corrected by kernel ridge regression",
        groups=KSHOT,
    ),
    Method(
        "lp_plus_plus",
        LpPlusPlus(),
        title="LP++",
        citation="Huang et al. (2024), LP++: A Surprisingly Strong Linear Probe for Few-Shot CLIP",
        description="A linear probe plus a learned share of each class's zero-shot score",
        groups=KSHOT,
    ),
    Method(
        "clap",
        Clap(),
        title="CLAP",
        citation="Silva-Rodríguez et al. (2024), A Closer Look at the Few-Shot Adaptation",
        description="A cosine probe held near the names that are already right",
        groups=KSHOT,
    ),
    Method(
        "alpha_tim",
        AlphaTim(),
        title="Alpha-TIM",
        citation="Veilleux et al. (2021), Realistic Evaluation of Transductive Few-Shot Learning",
        description="TIM for queries of unequal classes (transductive)",
        groups=KSHOT,
    ),
    Method(
        "alignment",
        Alignment(),
        candidates=({}, {"inner_rate": 0.1}),
        title="Alignment",
        citation="Li, Liu and Bilen (2021), Universal Representation Learning from Multiple Domains",
        description="A linear map of the features, learned for each task",
        groups=(*KSHOT, "adapting"),
    ),
    Method(
        "pmf",
        Pmf(),
        training=UNTRAINED,
        candidates=tuple({"inner_rate": rate} for rate in (1e-5, 0, 1e-4, 1e-3)),
        title="P>M>F fine-tuning",
        citation="Hu et al. (2022), Pushing the Limits of Simple Pipelines for Few-Shot Learning",
        description="The whole backbone, tuned for each task on augmented support images",
        groups=("adapting",),
    ),
    Method(
        "lora",
        Lora(),
        training=UNTRAINED,
        title="CLIP-LoRA",
        citation="Zanella and Ben Ayed (2024), Low-Rank Few-Shot Adaptation of Vision-Language Models",
        description="Low-rank adapters on the attention layers, tuned for each task",
        groups=("adapting",),
        unavailable=why_no_lora(),
    ),
]
