"""Our own methods. `docs/methods.md` gives their reasoning and their margins."""

from benchmark import Method
from benchmark.learners.blend import Blend
from benchmark.learners.two_covariance import TwoCovariance

METHODS = [
    Method(
        "two_covariance",
        TwoCovariance(),
        # The base classes' covariances carry over to new handwriting, but much less to new kinds of object.
        candidates=(
            {},
            {"whiten": 0.15, "anisotropy": 0.15, "hubness": 0.3},
            {"whiten": 0.55, "anisotropy": 0.15, "power": 0.5},
            {"whiten": 0.7, "anisotropy": 0.8, "hubness": 1.0, "pull": 0.0, "power": 0.7},
        ),
        title="Two-covariance",
        citation="Ours (lowshot-bench)",
        description="Class means shrunk by their number of examples; closed form, with no prior to tune",
        groups=("recommended",),
    ),
    Method(
        "blend",
        Blend(),
        title="Blend",
        citation="Ours (lowshot-bench)",
        description="Class names if there are any, a linear discriminant and a kernel correction; closed form",
        groups=("recommended", "kshot"),
    ),
]
