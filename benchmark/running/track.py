"""A run is clean only if nothing that chose its weights or settings saw a test class or a query."""

import numpy as np

from benchmark.backbones.features import Features
from benchmark.backbones.marks import marks_of
from benchmark.core.exposure import Exposure
from benchmark.protocols.curriculum import NO_CLASSES, Curriculum
from benchmark.protocols.protocol import Protocol
from benchmark.result import Track


def exposure_of(curriculum: Curriculum) -> Exposure:
    return Exposure(frozenset(curriculum.catalog.identities(curriculum.classes)), examples=curriculum.examples)


def track_of(protocol: Protocol, curriculum: Curriculum, features: Features) -> Track:
    """`protocol` is one part, and `curriculum` what its model learns from, which may be another data set."""
    catalog, backbone = protocol.catalog, features.exposure
    if backbone.outside:
        return "pretrained"
    own, meta_training = protocol.curriculum(), exposure_of(curriculum)
    val, test = map(catalog.identities, protocol.new_classes())
    chosen_on = curriculum.catalog.identities(curriculum.validation.classes) if curriculum.validation else set()
    if (backbone.classes | meta_training.classes) & (val | test) or chosen_on & test:
        return "pretrained"
    # The protocol keeps its own training examples apart from its queries. Nothing keeps any others apart.
    foreign = [each for each in (backbone, meta_training) if each.examples not in ("", own.examples) and each.classes]
    if foreign:
        queries = protocol.query_rows()
        if any(each.classes & catalog.identities(np.unique(catalog.classes_of(queries))) for each in foreign):
            return "pretrained"
        seen = [backbone.marks]
        if meta_training.examples != own.examples:
            validated = curriculum.validation.classes if curriculum.validation else NO_CLASSES
            rows = np.union1d(curriculum.rows.rows, curriculum.catalog.groups(validated).rows)
            seen.append(marks_of(curriculum.catalog, rows, features.cache))
        if np.isin(marks_of(catalog, queries, features.cache), np.concatenate(seen)).any():
            return "pretrained"
    return "unknown" if backbone.unknown else "clean"
