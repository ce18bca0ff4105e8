"""From labelled examples to the best classifier for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.backbones.marks import marks_of
from benchmark.core.settings import under
from benchmark.data import own
from benchmark.errors import UserError, listing
from benchmark.plugins.registry import Registry
from benchmark.prediction import model_folder
from benchmark.prediction.contest import Contest, Entrant
from benchmark.prediction.embedding import beside_base_classes, by_each_backbone, trains_on_examples
from benchmark.prediction.estimate import best_of
from benchmark.prediction.examples import OPTIONS, Examples, Labelled, read_examples
from benchmark.prediction.findings import Findings
from benchmark.prediction.folds import Folds, draw_folds, held_out, spare
from benchmark.prediction.page import render
from benchmark.prediction.predictor import Calibration, Predictor
from benchmark.prediction.queries import ImageReader, RowReader
from benchmark.running.planning import check_keys, setups_of
from benchmark.running.stock import Stock
from benchmark.running.study import Study
from benchmark.running.sweep import open_study
from benchmark.runtime.progress import log
from benchmark.storage.usage import in_use

_ONE_EACH = "Every class has one example, so none can be held out"


@dataclass(frozen=True, repr=False, eq=False)
class Fitted(Predictor):
    """A predictor that still has its examples, so it can report on them and be saved."""

    findings: Findings
    _settings: dict[str, str]

    @cached_property
    def report(self) -> dict[str, Any]:
        """The content of `report.json`."""
        with self.compute.active():
            return self.findings.report()

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write the model, `report.html` and `report.json`. `force` replaces an earlier model."""
        findings, path = self.findings, Path(folder).expanduser()
        model_folder.check_folder(path, findings.examples.path, force)
        with self.compute.active():
            page = render(self.report, findings)
            model_folder.save(path, self, findings.winner.embedded, findings.folds, self._settings, self.report, page)
        return path


def fit(examples: Labelled, train_on: str | Path | None, **options: Any) -> Fitted:
    study, runner = open_study(**options)
    stock, settings = runner.stock, study.changes.settings
    if len(study.grid.seed) > 1:
        raise UserError("A model is fitted with one seed.")
    stock.registry.method_names(study.grid.method)  # A misspelt name is refused before any file is read.
    for broken in stock.registry.broken:
        log.warning("The plugin %s is broken: %s", broken.source, broken.error)
    with in_use(stock.cache), runner.compute.active():
        reading = OPTIONS | under("data", settings)
        given = read_examples(examples, reading, stock.cache)
        for note in given.catalog.notes:
            log.warning(note)
        if train_on:
            study = replace(study, grid=study.grid.model_copy(update={"dataset": (_named(train_on, stock.registry),)}))
        findings = _contested(given, study, stock, bool(train_on))
        winner, dim = findings.winner, findings.winner.embedded.features.dim
        calibration = Calibration.of(winner.candidate, findings.folds, winner.trial)
    backbone = winner.embedded.backbone
    reader = (
        ImageReader(backbone, dim, given.levels, stock.cache) if backbone else RowReader(dim, given.columns, reading)
    )
    classes = list(given.catalog.classes)
    return Fitted(classes, winner.candidate, calibration, reader, runner.compute, findings, dict(settings))


def _contested(examples: Examples, study: Study, stock: Stock, has_base: bool) -> Findings:
    if study.grid.backbone and not examples.are_images:
        raise UserError("The examples are features already: drop --backbone.")
    seed = study.grid.seed[0]
    # A backbone knows the images that it was trained on, so only others can test it.
    unseen = spare(examples.labels, seed) if trains_on_examples(study) and not has_base else None
    folds = draw_folds(examples.labels, seed, unseen)
    contest = Contest(study, stock, folds)
    _check_settings(examples, study, stock.registry, [method.name for method in contest.methods], has_base)
    if not folds and (len(study.grid.method) != 1 or len(study.grid.backbone) > 1 or study.changes.tune):
        raise UserError(f"{_ONE_EACH} to choose on. Add examples, or name one method: --method recommended.")
    each = beside_base_classes(examples, study, stock) if has_base else by_each_backbone(examples, study, stock, unseen)
    for embedded in each:
        contest.enter(embedded)
    entrants = contest.entrants()
    if folds:
        winner = entrants[best_of([each.trial for each in entrants if each.trial])]
    else:  # Of a group, the first that has what it was made for.
        winner = min(entrants, key=lambda each: (each.candidate.own_base, each.candidate.support.text is None))
    for caveat in (caveats := _caveats(examples, winner, folds)):
        log.warning(caveat)
    return Findings(examples, entrants, winner, folds, [*examples.catalog.notes, *caveats])


def _named(train_on: str | Path, registry: Registry) -> str:
    """A data set's name, or else a path."""
    path = Path(train_on).expanduser()
    if isinstance(train_on, str) and (train_on in registry.datasets or not path.exists()):
        return registry.dataset(train_on).name
    return f"{'folder' if path.is_dir() else 'features'}:{path}"


def _check_settings(examples: Examples, study: Study, registry: Registry, methods: list[str], has_base: bool) -> None:
    setup, *_ = setups_of(study, registry)
    like = replace(setup, dataset="folder" if examples.are_images else "features")
    check_keys(study, registry, methods, [like, setup] if has_base else [like])
    if not has_base and (idle := [key for key in under("data", study.changes.settings) if key in own.OPTIONS]):
        raise UserError(f"data.{idle[0]} is for splitting classes, and here all of them are used.")


def _caveats(examples: Examples, winner: Entrant, folds: Folds) -> list[str]:
    """Whatever makes the estimate, `confidence` or `known` less than it seems."""
    catalog, features, bench = examples.catalog, winner.embedded.features, winner.embedded.bench
    if not folds:
        return [f"{_ONE_EACH}: there is no estimate, and `confidence` and `known` are rough guesses."]
    caveats = []
    if alone := [name for name, size in zip(catalog.classes, catalog.sizes, strict=True) if size == 1]:
        caveats.append(f"Classes with one example can be predicted, but are not in the estimate: {listing(alone)}.")
    marks = features.exposure.marks
    seen = len(marks) and np.isin(marks_of(catalog, held_out(folds), features.cache), marks).any()
    if seen or (bench and examples.path and bench.setup.dataset.partition(":")[2] == str(examples.path)):
        caveats.append("Some of the examples were trained on, so the estimate and `confidence` are too high.")
    return caveats
