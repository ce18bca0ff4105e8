"""A model's files, in a folder or on the hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.errors import UserError, listing
from benchmark.runtime.progress import log

_OPTIONAL = ("open_clip_config.json", "model.safetensors", "model.safetensors.index.json")


@dataclass(frozen=True)
class Repository:
    #: A folder's path, or `publisher/model`.
    address: str
    local: bool = False

    def file(self, name: str) -> Path | None:
        """None if there is none. Once a file is here, the hub is not asked again, so a model stays as it was."""
        if self.local:
            path = Path(self.address, name)
            return path if path.is_file() else None
        import huggingface_hub
        from huggingface_hub.errors import HfHubHTTPError

        if known := huggingface_hub.try_to_load_from_cache(self.address, name):
            return Path(known) if isinstance(known, str) else None
        try:
            if not name.endswith(".json"):
                size = huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(self.address, name)).size
                log.info("Downloading %s from huggingface.co (%s MB, once)", self.address, f"{(size or 0) / 1e6:,.0f}")
            return Path(huggingface_hub.hf_hub_download(self.address, name))
        except Exception as error:  # With no connection, the error is that of the client's HTTP library.
            answer = next((each for each in (error, error.__cause__) if isinstance(each, HfHubHTTPError)), None)
            if answer and answer.response.status_code in (401, 403):
                raise ValueError("the hub has no such model, or wants you to sign in for it (hf auth login)") from error
            if answer and answer.response.status_code == 404:
                return None
            # Mirrors leave no record of the files that a model lacks, and a model that is here must load offline.
            here = isinstance(huggingface_hub.try_to_load_from_cache(self.address, "config.json"), str)
            if here and name in _OPTIONAL:
                return None
            raise ValueError(f"it could not be fetched from huggingface.co ({answer or error})") from error

    def settings(self, name: str) -> dict[str, Any]:
        """The content of a JSON file, or nothing."""
        path = self.file(name)
        return dict(json.loads(path.read_bytes())) if path else {}

    def weights(self, *names: str) -> list[Path]:
        """The first of `names` that is there, or its parts."""
        for name in names:
            if path := self.file(name):
                return [path]
            if parts := sorted(set(self.settings(f"{name}.index.json").get("weight_map", {}).values())):
                return [path for part in parts for path in self.weights(part)]
        raise UserError(f"{self.address} has no weights: it needs one of {listing(names)}.")
