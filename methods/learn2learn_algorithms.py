"""Algorithms that run through the learn2learn library."""

from benchmark import Method, Training
from benchmark.learners.l2l import Learn2Learn, why_unavailable

METHODS = [
    Method(
        "meta_sgd",
        Learn2Learn(algorithm="MetaSGD"),
        training=Training(batch=4, steps=1000, rate=1e-3),
        title="Meta-SGD",
        citation="Li et al. (2017), Meta-SGD",
        description="Meta-SGD (Li et al. 2017): MAML with a learned rate for each weight, by learn2learn",
        unavailable=why_unavailable(),
    ),
    Method(
        "maml_learn2learn",
        Learn2Learn(algorithm="MAML", inner_steps=5, inner_rate=0.1),
        training=Training(batch=4, steps=1000),
        title="MAML by learn2learn",
        citation="Finn, Abbeel and Levine (2017), Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks",
        description="learn2learn's MAML, with the settings of ours",
        unavailable=why_unavailable(),
    ),
]
