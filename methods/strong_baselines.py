"""Strong baselines from after the paper. Settings were chosen on validation classes; see `docs/methods.md`."""

from benchmark import Method, Training
from benchmark.hallucinators.calibration import Calibration
from benchmark.learners.calibration import DistributionCalibration
from benchmark.learners.cosine import Imprinting, WeightGenerator
from benchmark.learners.feat import Feat
from benchmark.learners.logistic import LogisticRegression
from benchmark.learners.ridge import Mahalanobis, Ridge
from benchmark.learners.transductive import PtMap, Tim

STRONG = ("strong",)
MANY_WAYS = {"episodes": {"ways": 20}}
HALLUCINATORS = {"calibration": Calibration()}

METHODS = [
    Method(
        "imprinting",
        Imprinting(),
        title="Imprinting",
        citation="Qi, Brown and Lowe (2018), Low-Shot Learning with Imprinted Weights",
        description="Cosine classifier with imprinted weights",
        groups=STRONG,
    ),
    Method(
        "weight_generator",
        WeightGenerator(sharpness=6),
        training=Training(rate=3e-3),
        presets=MANY_WAYS,
        title="Weight generator",
        citation="Gidaris and Komodakis (2018), Dynamic Few-Shot Visual Learning without Forgetting",
        description="Cosine classifier with an attention-based weight generator",
        groups=STRONG,
    ),
    Method(
        "distribution_calibration",
        DistributionCalibration(),
        title="Distribution calibration",
        citation="Yang, Liu and Xu (2021), Free Lunch for Few-shot Learning",
        description="Logistic regression on 750 examples a class, drawn with the nearest base classes' statistics",
    ),
    Method(
        "logreg_calibration",
        LogisticRegression(),
        HALLUCINATORS["calibration"],
        title="Logistic regression with calibration",
        citation="Ours, after Yang, Liu and Xu (2021), Free Lunch for Few-shot Learning",
        description="A much quicker relative of distribution_calibration, which tops classes up to 20 examples",
        groups=STRONG,
    ),
    Method(
        "r2d2",
        Ridge(),
        training=Training(scalar_rate=1e-2),
        presets={"episodes": {"ways": 20, "layers": 1}},
        title="R2-D2",
        citation="Bertinetto et al. (2019), Meta-learning with Differentiable Closed-form Solvers",
        description="A differentiable ridge regression head",
        groups=STRONG,
    ),
    Method(
        "feat",
        Feat(),
        training=Training(rate=2e-5),
        presets=MANY_WAYS,
        title="FEAT",
        citation="Ye et al. (2020), Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions",
        description="Prototypes adapted by self-attention",
        groups=STRONG,
    ),
    Method(
        "mahalanobis",
        Mahalanobis(),
        candidates=({}, {"whiten": 0.5, "prior_strength": 10}),
        title="Mahalanobis",
        citation="Ours, after Bateni et al. (2020), Improved Few-Shot Visual Classification",
        description="Nearest mean under a shrunk covariance",
        groups=STRONG,
    ),
    Method(
        "tim",
        Tim(),
        title="TIM",
        citation="Boudiaf et al. (2020), Transductive Information Maximization for Few-Shot Learning",
        description="Information maximisation (transductive)",
        groups=STRONG,
    ),
    Method(
        "pt_map",
        PtMap(),
        title="PT-MAP",
        citation="Hu, Gripon and Pateux (2021), Leveraging the Feature Distribution",
        description="Power transform and optimal transport (transductive)",
        groups=STRONG,
    ),
]
