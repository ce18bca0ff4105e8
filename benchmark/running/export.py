"""A setup's backbone, features or episodes, as a file for use elsewhere."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmark.backbones.features import Extracted
from benchmark.backbones.text import naming_of
from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog
from benchmark.data.formats.table import MAX_VALUES
from benchmark.errors import Unsupported, UserError, unknown_name
from benchmark.protocols.episodes import Episodes
from benchmark.reporting.records import as_cell
from benchmark.running.planning import check_keys, setups_of
from benchmark.running.sweep import open_study
from benchmark.running.workbench import Workbench
from benchmark.storage.output import check_output, write_output
from benchmark.storage.usage import in_use

KINDS = ("backbone", "features", "episodes")


def export(kind: str, output: Path, drawn: bool = False, **options: Any) -> None:
    if kind not in KINDS:
        raise unknown_name("thing to export", kind, KINDS)
    suffixes = {"features": (".npz",), "episodes": (".csv", ".parquet"), "backbone": (".safetensors",)}[kind]
    if output.suffix.lower() not in suffixes:
        raise UserError(f"--output {output}: the name must end in {' or '.join(suffixes)}.")
    study, runner = open_study(**options)
    setups = setups_of(study, runner.registry)
    if len(setups) > 1 or (len(study.grid.seed) > 1 and kind == "episodes"):
        raise UserError("export writes one file: give one --dataset, one --backbone and, for episodes, one --seed.")
    check_keys(study, runner.registry, runner.registry.method_names(study.grid.method), setups)
    named = [Path(name.partition(":")[2]) for name in (setups[0].dataset, *study.data.train_on) if ":" in name]
    inputs = [*named, *filter(None, [study.data.features])]
    check_output(output, inputs=inputs, force=study.execution.force)
    with in_use(runner.stock.cache), runner.compute.active():
        bench, seed = runner.workbench(setups[0]), study.grid.seed[0]
        if kind == "episodes":
            content = _table(episodes_of(bench, seed), output)
        else:
            content = _backbone(bench) if kind == "backbone" else _features(bench, seed, drawn, study.changes.settings)
    write_output(output, content, inputs=inputs, force=study.execution.force)


def _backbone(bench: Workbench) -> bytes:
    if not isinstance(bench.features, Extracted) or bench.backbone.file is None:
        raise UserError(f"{bench.features.backbone_name} was not trained here, so there is no file of it to export.")
    return bench.backbone.file.content()


def _ids(bench: Workbench, rows: Ints) -> NDArray[np.str_]:
    """Paths are given from the data's own folder, so that they mean the same on another machine."""
    examples, last = bench.catalog.examples, int(bench.catalog.sizes.sum()) - 1
    ends = [examples.name(int(row)) for row in (*bench.catalog.starts, last)]
    distinct, places = np.unique(rows, return_inverse=True)
    names = [examples.name(row) for row in distinct.tolist()]
    root = os.path.commonprefix(ends).rpartition(os.sep)[0] + os.sep  # noqa: RUF071 - not all ids are paths
    return np.array([name.removeprefix(root).replace(os.sep, "/") for name in names])[places]


def _features(bench: Workbench, seed: int, drawn: bool, settings: dict[str, str]) -> bytes:
    catalog, features = bench.catalog, bench.features
    count = int(catalog.sizes.sum())
    rows = np.unique(np.concatenate([part.rows() for part in bench.protocol(seed).parts()])) if drawn else None
    if (count if rows is None else len(rows)) * features.dim > MAX_VALUES:
        raise UserError(f"The features would be over {MAX_VALUES:,} values. --drawn keeps those that tasks draw.")
    rows = np.arange(count) if rows is None else rows
    features.ensure(rows)
    arrays: dict[str, Any] = {
        "features": features.store.values[features.store.places(rows)],
        "labels": catalog.classes_of(rows),
        "ids": _ids(bench, rows),
        "classes": np.array(catalog.classes),
        "names": np.array(catalog.names or catalog.classes),
    }
    if (sides := _sides(catalog, rows)) is not None:
        arrays["split"] = sides
    if naming := naming_of(features, settings.get("prompt")):
        # At their own lengths, on which CLAP's steps depend.
        arrays["text"] = (naming.text * (1 if naming.lengths is None else naming.lengths[:, None])).cpu().numpy()
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def _sides(catalog: Catalog, rows: Ints) -> NDArray[np.str_] | None:
    """By example where the data has such a split, and otherwise by class."""
    split, keys = (catalog.sides, rows) if catalog.sides else (catalog.split, catalog.classes_of(rows))
    if split is None:
        return None
    sides = ("train", "val", "test")
    return np.select([np.isin(keys, getattr(split, side)) for side in sides], sides, "")


def episodes_of(bench: Workbench, seed: int) -> pd.DataFrame:
    """A row for each example of each episode, in the order in which episodes are scored."""
    frames, first = [], 0
    for part in bench.protocol(seed).parts():
        for block in part.tasks:
            about = ({"shots": part.shape[1]} if part.shape else {}) | dict(block.about)
            for role, rows, labels in _roles(block):
                numbers = first + np.arange(len(rows)).repeat(rows.shape[1])
                columns = {"label": np.broadcast_to(labels, rows.shape).ravel(), "row": rows.ravel()}
                frames.append(pd.DataFrame({"episode": numbers, "role": role, **columns, **about}))
            first += len(block)
    if not frames:
        raise Unsupported(f"The {bench.kind.name} protocol draws no episodes.")
    frame = pd.concat(frames).sort_values("episode", kind="stable", ignore_index=True)
    rows = frame.pop("row").to_numpy()
    frame.insert(3, "class", np.array(bench.catalog.classes)[bench.catalog.classes_of(rows)])
    frame.insert(4, "id", _ids(bench, rows))
    return frame


def _roles(block: Episodes) -> Iterator[tuple[str, Ints, Ints]]:
    yield "support", block.support, np.arange(len(block.counts)).repeat(block.counts)
    if block.validation:
        yield "validation", block.validation.rows[None], block.validation.labels
    yield "query", block.queries, block.labels


def _table(frame: pd.DataFrame, output: Path) -> bytes:
    if output.suffix.lower() == ".parquet":
        return frame.to_parquet(index=False)
    for column in ("class", "id"):
        frame[column] = frame[column].map({text: as_cell(text) for text in frame[column].unique()})
    return frame.to_csv(index=False, lineterminator="\n").encode()
