"""Simple baselines, which belong on every board."""

from benchmark import Method
from benchmark.learners.nearest import NearestMean, NearestNeighbor, SimpleShot

METHODS = [
    Method("nearest_mean", NearestMean(), description="Nearest class mean", groups=("baselines",)),
    Method(
        "simpleshot",
        SimpleShot(),
        description="Nearest class mean of centred, unit-length features",
        groups=("baselines",),
    ),
    Method("nearest_neighbor", NearestNeighbor(), description="Nearest support example", groups=("talk",)),
]
