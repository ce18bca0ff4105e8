"""The stored result of one run: one JSON file. `docs/results.md` describes the format."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from benchmark.errors import UserError
from benchmark.storage.cache import write_atomically

FORMAT_VERSION = 1

Track = Literal["clean", "pretrained", "unknown"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Figure(_Record):
    """One metric at one task size: a score in percent for each trial or episode, in order."""

    metric: str
    #: None where the protocol varies them.
    ways: int | None
    shots: int | None
    scores: Annotated[list[float], Field(min_length=1)]


class PriorCurve(_Record):
    """Top-5 accuracy in the joint label space against the novel-class prior, averaged over trials."""

    shots: int
    #: The prior that was best on the validation classes.
    chosen: float
    priors: list[float]
    novel: list[float]
    base: list[float]
    joint: list[float]


class Cloud(_Record):
    """Examples of one novel class, as coordinates on the leading principal axes of all of a run's clouds."""

    name: str
    kind: Literal["real", "seed", "hallucinated"]
    #: How many seeds the hallucinator had; None for real examples, which belong with every count.
    seeds: int | None
    points: list[list[int]]


class Seconds(_Record):
    """`cpu` adds up all threads, and unlike `wall` hardly changes when the machine is shared."""

    wall: float = 0.0
    cpu: float = 0.0

    def __add__(self, other: "Seconds") -> "Seconds":
        return Seconds(wall=round(self.wall + other.wall, 3), cpu=round(self.cpu + other.cpu, 3))


class Result(_Record):
    format_version: int = FORMAT_VERSION
    #: A digest of everything that decides the scores: data, features, settings, seed and code.
    key: str
    created: datetime
    method: str
    #: The user's `--set` values that changed this method. They tell rows of one method apart.
    overrides: dict[str, str] = {}
    end_to_end: bool = False
    transductive: bool = False
    #: The name on boards, which differs from `job["dataset"]` for a partial or altered copy.
    dataset: str
    notes: list[str] = []
    data_fingerprint: str
    backbone: str
    features_fingerprint: str
    #: A digest of the backbone's weights alone, equal for all data sets that it was applied to.
    backbone_fingerprint: str
    trained_on: list[str]
    track: Track
    protocol: str
    #: What must be equal for two runs to have met the same tasks, besides shots and seed.
    protocol_settings: dict[str, Any]
    seed: int
    figures: list[Figure]
    prior_curves: list[PriorCurve] = []
    clouds: list[Cloud] = []
    #: For each model that was trained, the step that was kept and the validation scores by step.
    validation: list[dict[str, Any]] = []
    training_seconds: Seconds = Seconds()
    evaluation_seconds: Seconds = Seconds()
    #: Every setting of the method and the backbone, defaults included.
    settings: dict[str, Any] = {}
    #: The options that were given, from which `rerun` starts.
    job: dict[str, Any] = {}
    environment: dict[str, Any] = {}

    def save(self, path: Path) -> None:
        # A line for each field keeps files short and their diffs readable.
        fields = self.model_dump(mode="json").items()
        lines = (f" {json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in fields)
        write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())

    @classmethod
    def load(cls, path: Path) -> "Result":
        try:
            result = cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise UserError(f"Cannot read the result file {path}: {error.strerror}.") from error
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"{part}: " for part in first["loc"][:1])
            raise UserError(f"The result file {path} is damaged ({place}{first['msg']}).") from None
        if result.format_version > FORMAT_VERSION:
            raise UserError(f"{path} has format version {result.format_version}; upgrade lowshot-bench.")
        return result


def result_path(results: Path, dataset: str, protocol: str, method: str, key: str) -> Path:
    """Names come from users, so only plain characters of them reach the path."""
    dataset, protocol, method = (re.sub(r"[^\w+-]", "_", name, flags=re.A)[:60] for name in (dataset, protocol, method))
    return results / "runs" / dataset / protocol / f"{method}-{key}.json"


def result_files(results: Path) -> list[Path]:
    return sorted((results / "runs").rglob("[!.]*.json"))
