"""Whether a method can meet a protocol's tasks: what can be told before any work."""

from benchmark.core.method import Method
from benchmark.data.catalog import Embeddings
from benchmark.errors import Unsupported, UserError
from benchmark.protocols.protocol import Protocol


def refuse_if_unfit(method: Method, protocol: Protocol, end_to_end: bool) -> None:
    learner, catalog = method.learner, protocol.catalog
    adapts, has_images = "images" in learner.needs, not isinstance(catalog.examples, Embeddings)
    if method.unavailable:
        raise Unsupported(method.unavailable)
    if learner.fixed_ways and protocol.shape is None:
        raise Unsupported(f"it is built for a fixed number of ways, which {protocol.name} does not have")
    if end_to_end and not has_images:
        raise UserError(f"--end-to-end trains a backbone, but {catalog.name} has features, not images.")
    if end_to_end and not learner.differentiable:
        raise Unsupported("its learner passes no gradients, so no backbone can be trained through it")
    if (adapts or method.support_views > 1) and not has_images:
        raise Unsupported(f"it needs images, and {catalog.name} has features")
    if method.support_views > 1 and (adapts or end_to_end):
        raise Unsupported("support_views needs a frozen backbone")
    if adapts and method.hallucinator is not None:
        raise Unsupported("it adapts the backbone to images, and hallucinations are features")
    if (adapts or method.support_views > 1) and protocol.holds_training_classes:
        raise Unsupported(f"it works on the support set's images, and a {protocol.name} task holds every base image")
