"""Simple baselines, which belong on every board."""

from benchmark import Method
from benchmark.learners.nearest import NearestMean, NearestNeighbor, SimpleShot

METHODS = [
    Method(
        "nearest_mean",
        NearestMean(),
        title="Nearest mean",
        citation="Mensink, Verbeek, Perronnin and Csurka (2013), Distance-Based Image Classification",
        description="Nearest class mean",
        groups=("baselines",),
    ),
    Method(
        "simpleshot",
        SimpleShot(),
        title="SimpleShot",
        citation="Wang, Chao, Weinberger and van der Maaten (2019), SimpleShot",
        description="Nearest class mean of centred, unit-length features",
        groups=("baselines",),
    ),
    Method(
        "nearest_neighbor",
        NearestNeighbor(),
        title="Nearest neighbour",
        citation="Ravi and Larochelle (2017), Optimization as a Model for Few-Shot Learning",
        description="Nearest support example",
        groups=("talk",),
    ),
]
