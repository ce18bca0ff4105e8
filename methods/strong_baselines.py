"""Strong baselines from after the paper. Settings were chosen on validation classes; see `docs/methods.md`."""

from benchmark import Method, Training
from benchmark.hallucinators.calibration import Calibration
from benchmark.learners.cosine import Imprinting, WeightGenerator
from benchmark.learners.feat import Feat
from benchmark.learners.logistic import LogisticRegression
from benchmark.learners.ridge import Mahalanobis, Ridge
from benchmark.learners.transductive import PtMap, Tim

STRONG = ("strong",)
MANY_WAYS = {"episodes": {"ways": 20}}
HALLUCINATORS = {"calibration": Calibration()}

METHODS = [
    Method("imprinting", Imprinting(), description="Cosine classifier with imprinted weights", groups=STRONG),
    Method(
        "weight_generator",
        WeightGenerator(sharpness=6),
        training=Training(rate=3e-3),
        presets=MANY_WAYS,
        description="Cosine classifier with an attention-based weight generator",
        groups=STRONG,
    ),
    Method(
        "distribution_calibration",
        LogisticRegression(),
        HALLUCINATORS["calibration"],
        description="Logistic regression on examples drawn with the nearest base classes' statistics",
        groups=STRONG,
    ),
    Method(
        "r2d2",
        Ridge(),
        training=Training(scalar_rate=1e-2),
        presets={"episodes": {"ways": 20, "layers": 1}},
        description="A differentiable ridge regression head",
        groups=STRONG,
    ),
    Method(
        "feat",
        Feat(),
        training=Training(rate=2e-5),
        presets=MANY_WAYS,
        description="Prototypes adapted by self-attention",
        groups=STRONG,
    ),
    Method(
        "mahalanobis",
        Mahalanobis(),
        candidates=({}, {"whiten": 0.5, "prior_strength": 10}),
        description="Nearest mean under a shrunk covariance",
        groups=STRONG,
    ),
    Method("tim", Tim(), description="Information maximisation (transductive)", groups=STRONG),
    Method("pt_map", PtMap(), description="Power transform and optimal transport (transductive)", groups=STRONG),
]
