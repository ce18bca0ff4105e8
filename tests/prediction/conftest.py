import numpy as np
import pytest


@pytest.fixture
def colours(plugin):
    """Options for a backbone that needs no download: an image's colours on a 4 × 4 grid."""
    source = """
        from benchmark import Network
        def build():
            return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten())
        def build_blind():
            return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
        BACKBONES = [Network("colours", build, size=16), Network("blind", build_blind, size=16)]
        """
    return {"backbone": "colours", "plugins": plugin(source, "colours.py")}


@pytest.fixture
def blobs():
    def make(sizes, spread=1.0, dim=24, seed=0, draw=0):
        """Features and labels. The classes depend on `seed`, and their examples on `draw` too."""
        labels = np.repeat(np.arange(len(sizes)), sizes)
        centres = np.random.default_rng(seed).normal(size=(len(sizes), dim))
        return centres[labels] + spread * np.random.default_rng([seed, draw, 1]).normal(size=(len(labels), dim)), labels

    return make
