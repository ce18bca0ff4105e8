"""What the user asked for, checked. The fields are the options of `run`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from benchmark.core.settings import split_list
from benchmark.errors import UserError


def _texts(settings: Any) -> Any:
    if not isinstance(settings, Mapping):
        return settings  # For pydantic to refuse.
    return {k: ",".join(map(str, v)) if isinstance(v, list | tuple) else str(v) for k, v in settings.items()}


Listed = BeforeValidator(split_list)
Place = Annotated[Path, AfterValidator(Path.expanduser)]


class Job(BaseModel):
    """One method on one data set with one seed. It holds only names and paths, so any worker can take it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: str
    dataset: str
    seed: NonNegativeInt = 0
    protocol: str | None = None
    backbone: str | None = None
    features: Place | None = None
    #: Data sets whose training classes are used in place of `dataset`'s own.
    train_on: Annotated[tuple[str, ...], Listed] = ()
    end_to_end: bool = False
    split: Literal["test", "val"] = "test"
    shots: Annotated[tuple[PositiveInt, ...], Field(min_length=1), Listed] | None = None
    ways: Annotated[int, Field(ge=2)] | None = None
    queries: PositiveInt | None = None
    trials: Annotated[int, Field(ge=1, le=1000)] | None = None
    episodes: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    settings: Annotated[dict[str, str], BeforeValidator(_texts)] = {}
    plugins: Annotated[tuple[Place, ...], BeforeValidator(lambda v: [v] if isinstance(v, str | Path) else v)] = ()
    allow_partial: bool = False
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    data_root: Place | None = None
    # These say where and whether to work, not what to compute, so results do not record them.
    device: str = "auto"
    download: bool = False
    force: bool = False
    results: Place = Path("results")
    cache: Place | None = None

    @classmethod
    def checked(cls, **options: Any) -> "Job":
        """Options that are None keep their defaults."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0]).replace("_", "-")
            raise UserError(f"--{option} {first['input']}: {first['msg']}.") from None

    @property
    def root(self) -> Path:
        return self.data_root or Path(os.environ.get("LOWSHOT_DATA") or "data").expanduser()

    def recorded(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"device", "download", "force", "results", "cache"})
