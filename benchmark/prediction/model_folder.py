"""A model on disk: `model.json`, the tensors that it names, and the reports. Nothing in it is ever run as code."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from benchmark.backbones.backbone import Backbone
from benchmark.backbones.hub.from_open_clip import CONFIG
from benchmark.backbones.hub.names import IN_FOLDER, parted
from benchmark.backbones.trained import backbone_from_file
from benchmark.core.method import Method
from benchmark.core.recipe import Recipe
from benchmark.core.settings import configured, flat_texts, under
from benchmark.core.support import Support
from benchmark.errors import Unsupported, UserError
from benchmark.prediction.candidates import Candidate, Taught, assembled, base_of, labels_of, plain_views
from benchmark.prediction.embedding import Embedded, existing_backbone
from benchmark.prediction.examples import OPTIONS
from benchmark.prediction.folds import Folds, draw_folds, held_out
from benchmark.prediction.predictor import Calibration, Predictor
from benchmark.prediction.queries import ImageReader, RowReader
from benchmark.running.record import environment
from benchmark.running.stock import Stock
from benchmark.running.sweep import open_study
from benchmark.runtime.compute import current
from benchmark.runtime.digest import digest
from benchmark.runtime.progress import log
from benchmark.storage.cache import Cache, write_atomically
from benchmark.storage.output import write_output
from benchmark.storage.weights import Weights

FORMAT_VERSION = 1
_CARD, _REPORTS = "model.json", ("report.json", "report.html")
_TENSORS = r"(tensors|backbone)-[0-9a-f]{16}\.safetensors"
# Devices and precisions differ by about a hundredth.
_TOLERANCE = 0.05

TensorFile = Annotated[str, Field(pattern=f"^{_TENSORS}$")]


class _BackboneCard(BaseModel):
    name: str
    fingerprint: str
    suggested: Recipe
    #: The copy of one that was trained here.
    file: TensorFile | None
    levels: tuple[float, float] | None


class _Card(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format_version: int
    classes: list[str]
    method: str
    #: All of the method's, so that a later change of a default leaves the model as it is.
    method_settings: dict[str, str]
    #: The user's for `data.` and `backbone.`.
    settings: dict[str, str]
    seed: int
    own_base: bool
    #: The ways and shots that it was trained for on base classes.
    shape: tuple[int, int] | None
    sentences: list[list[str]] | None
    views: int
    calibration: Calibration
    backbone: _BackboneCard | None
    columns: list[str] | None
    tensors: TensorFile
    environment: dict[str, Any]


def check_folder(folder: Path, examples: Path | None, force: bool) -> None:
    """Refuse what `save` must not write to. Call it before long work, so that the refusal comes first."""
    if examples and examples.is_dir() and folder.resolve().is_relative_to(examples.resolve()):
        raise UserError(f"The output {folder} is inside the examples' folder. Put it beside that.")
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise UserError(f"{nearest} is not a folder, and a model is one. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"The folder {nearest} is read-only. Choose another place.")
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    if _version(folder) is None:
        # Tensors with no card are what an interrupted save leaves.
        if any(not (name.startswith(".") or re.fullmatch(_TENSORS, name)) for name in names):
            raise UserError(f"The folder {folder} holds other files, and no model. Choose a new or empty one.")
    elif not force:
        raise UserError(f"The model {folder} exists. Choose another name, or add --force to replace it.")


def save(
    folder: Path,
    predictor: Predictor,
    embedded: Embedded,
    folds: Folds,
    settings: Mapping[str, str],
    report: Mapping[str, Any],
    page: str,
) -> None:
    """New tensors get new names and the card is replaced in one step, so a failure leaves the old model whole."""
    candidate, reader = predictor.candidate, predictor.reader
    support, taught = candidate.support, candidate.taught
    tensors = _packed("support", support) | _probes(predictor)
    if folds:
        tensors["tested"] = torch.from_numpy(np.sort(held_out(folds)))
    if taught:
        tensors |= _packed("base", taught.base) | {f"state.{k}": v for k, v in taught.model.state_dict().items()}
    files: dict[str, Weights] = {}

    def filed(kind: str, weights: Weights) -> str:
        files[name := f"{kind}-{digest(weights.fingerprint(), weights.notes)}.safetensors"] = weights
        return name

    backbone = None
    if isinstance(reader, ImageReader):
        tensors["probe.features"] = _test_card(reader)
        backbone = _BackboneCard(
            name=_findable(embedded.name, reader.cache),
            fingerprint=reader.backbone.fingerprint,
            suggested=embedded.suggested or Recipe(),
            file=filed("backbone", reader.backbone.file) if reader.backbone.file else None,
            levels=reader.levels,
        )
    card = _Card(
        format_version=FORMAT_VERSION,
        classes=predictor.classes,
        method=candidate.method.name,
        method_settings=flat_texts(candidate.method.settings()),
        settings={key: value for key, value in settings.items() if key.startswith(("data.", "backbone."))},
        seed=candidate.seed,
        own_base=candidate.own_base,
        shape=taught.shape if taught else None,
        sentences=None if support.sentences is None else support.sentences[0].tolist(),
        views=support.views,
        calibration=predictor.calibration,
        backbone=backbone,
        columns=reader.columns if isinstance(reader, RowReader) else None,
        tensors=filed("tensors", Weights({name: value.cpu().clone() for name, value in tensors.items()})),
        environment=environment(),
    )
    for name, weights in files.items():
        write_atomically(folder / name, weights.content())
    for name, text in zip((_CARD, *_REPORTS), (_as_json(card.model_dump()), _as_json(report), page), strict=True):
        write_output(folder / name, text.encode(), force=True)
    for path in folder.iterdir():
        if re.fullmatch(_TENSORS, path.name) and path.name not in files:
            path.unlink()


def load(folder: Path, method: Method | None = None, backbone: str | None = None, **options: Any) -> Predictor:
    card = _read_card(folder)
    study, runner = open_study(method=method, **options)
    if odd := [key for key in study.changes.settings if key.removeprefix("data.") not in OPTIONS or "." not in key]:
        raise UserError(f"{odd[0]} was settled when {folder} was fitted. Only how a table is read can be set now.")
    weights, settings = Weights.load(folder / card.tensors), card.settings | study.changes.settings
    if weights is None:
        raise UserError(f"{folder / card.tensors} is missing or damaged. Restore it, or fit the model again.")
    with runner.compute.active():
        weights = Weights({name: value.to(current().device, copy=True) for name, value in weights.tensors.items()})
        candidate = _candidate(folder, card, weights, runner.stock, method)
        dim, reader = candidate.support.x.shape[2], None
        if card.backbone:
            loaded = _backbone(folder, card.backbone, backbone, under("backbone", settings), runner.stock)
            reader = ImageReader(loaded, dim, card.backbone.levels, runner.stock.cache)
            is_same = loaded.fingerprint == card.backbone.fingerprint
            if not (is_same or _agree(_test_card(reader), weights.tensors["probe.features"])):
                name = backbone or card.backbone.name
                raise UserError(f"{name} no longer gives the features that {folder} was fitted on. Fit it again.")
        elif backbone:
            raise UserError(f"{folder} was fitted on a table of features: drop --backbone.")
        rows = RowReader(dim, card.columns, OPTIONS | under("data", settings))
        predictor = Predictor(card.classes, candidate, card.calibration, reader or rows, runner.compute)
        if all(_agree(value, weights.tensors[name]) for name, value in _probes(predictor).items()):
            return predictor
        changed = f"{card.method} has changed since {folder} was fitted"
        log.warning("%s. It is calibrated anew, and its report is out of date.", changed)
        tested = weights.tensors.get("tested")
        folds = [] if tested is None else draw_folds(labels_of(candidate.support), card.seed, tested.cpu().numpy())
        return replace(predictor, calibration=Calibration.of(candidate, folds))


def _version(folder: Path) -> int | None:
    """None unless it holds a model of ours."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = json.loads((folder / _CARD).read_bytes())
        return int(content["format_version"]) if "classes" in content else None
    return None


def _read_card(folder: Path) -> _Card:
    if not (folder / _CARD).is_file():
        raise UserError(f"{folder} is not a model: it has no {_CARD}. `fit EXAMPLES --output {folder}` makes one.")
    if (version := _version(folder) or 0) > FORMAT_VERSION:
        raise UserError(f"The model {folder} has format {version}, from a later lowshot-bench; upgrade.")
    try:
        return _Card(**json.loads((folder / _CARD).read_bytes()))
    except (ValidationError, ValueError, TypeError) as error:
        raise UserError(f"{folder / _CARD} is damaged. Restore it, or fit the model again.") from error


def _candidate(folder: Path, card: _Card, weights: Weights, stock: Stock, given: Method | None) -> Candidate:
    try:
        method = replace(given or stock.registry.method(card.method), candidates=())
    except UserError as error:
        raise UserError(f"{folder} needs its method. If a plugin brought it, add --plugin. {error}") from error
    now = flat_texts(method.settings())
    method = configured(method, {key: text for key, text in card.method_settings.items() if now.get(key) != text})
    sentences = None if card.sentences is None else np.array([card.sentences])
    support = replace(_unpacked("support", weights), sentences=sentences, views=card.views)
    if support.ways != len(card.classes):
        raise UserError(f"{folder / _CARD} names {len(card.classes)} classes, and the model has {support.ways}.")
    if "base.x" not in weights.tensors:
        return Candidate(method, support, card.seed, own_base=card.own_base)
    base = _unpacked("base", weights)
    try:
        model = assembled(method, base_of(base, card.shape), card.seed, weights.under("state"))
    except (RuntimeError, Unsupported) as error:
        raise UserError(f"The weights in {folder} no longer fit {card.method}. Fit the model again.") from error
    return Candidate(method, support, card.seed, Taught(model, base, card.shape))


def _backbone(folder: Path, card: _BackboneCard, name: str | None, given: Mapping[str, str], stock: Stock) -> Backbone:
    if card.file and not name:
        return backbone_from_file(folder / card.file, {})
    try:
        return existing_backbone(name or card.name, card.suggested, given, stock)
    except UserError as error:
        advice = "If it has moved, name it with --backbone; if a plugin brought it, add --plugin"
        raise UserError(f"{folder} needs its backbone. {advice}. {error}") from error


def _findable(name: str, cache: Cache) -> str:
    """A relative path in a backbone's name would mean nothing from another folder."""
    design, written = parted(name, cache)
    if written:
        return f"{_findable(design, cache)}:{Path(written).expanduser().absolute()}"
    folder = Path(name.removeprefix(IN_FOLDER)).expanduser()
    return str(folder.resolve()) if (folder / "config.json").exists() or (folder / CONFIG).exists() else name


def _packed(name: str, support: Support) -> dict[str, Tensor]:
    parts = {"x": support.x, "counts": torch.from_numpy(support.counts), "text": support.text}
    parts["text_lengths"] = support.text_lengths
    return {f"{name}.{key}": value for key, value in parts.items() if value is not None}


def _unpacked(name: str, weights: Weights) -> Support:
    parts = weights.under(name)
    counts = parts["counts"].cpu().numpy()
    return Support(parts["x"], counts, text=parts.get("text"), text_lengths=parts.get("text_lengths"))


def _probes(predictor: Predictor) -> dict[str, Tensor]:
    """What it makes of a few blends of examples, by which a later program can tell that it still does the same."""
    x = plain_views(predictor.candidate.support)
    blends = torch.lerp(x[:8], x[-8:].flip(0), 0.3)
    return {"probe.scores": predictor.scorer(blends), "probe.familiarity": predictor.familiarity(blends)}


def _test_card(reader: ImageReader) -> Tensor:
    """The features of a made-up picture."""
    ramp = Image.linear_gradient("L")
    picture = Image.merge("RGB", (ramp, ramp.rotate(90), Image.radial_gradient("L"))).resize((400, 300))
    return next(reader.batches(picture)).x


def _agree(found: Tensor, stored: Tensor) -> bool:
    return found.shape == stored.shape and bool((found - stored).norm() <= _TOLERANCE * stored.norm())


def _as_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, indent=1, allow_nan=False) + "\n"
