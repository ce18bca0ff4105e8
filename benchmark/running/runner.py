"""One job from start to finish. The only module that joins the stages."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from benchmark.core.method import Method
from benchmark.core.settings import configured, resolve_keys
from benchmark.data.dataset import Dataset
from benchmark.errors import UserError
from benchmark.plugins.registry import Registry
from benchmark.protocols.protocol import Evaluation, Protocol
from benchmark.result import Result, result_path
from benchmark.running.job import Job
from benchmark.running.workbench import Workbench
from benchmark.runtime import compute
from benchmark.runtime.digest import digest, source_digest
from benchmark.runtime.progress import log
from benchmark.runtime.stopwatch import Seconds, Stopwatch
from benchmark.storage.migration import from_format_1
from benchmark.training.regime import test_inputs
from benchmark.training.trainer import Trainer, part_key, refuse_if_unfit


class Runner:
    """Runs jobs one after another, and keeps the last data set's stages for the next job."""

    def __init__(self, plugins: Sequence[Path] = (), extra: Sequence[Method | Dataset] = ()) -> None:
        self.registry = Registry(plugins, extra)
        self._last: tuple[Job, Workbench] | None = None

    def workbench(self, job: Job) -> Workbench:
        shared = job.model_copy(update={"method": "", "seed": 0})
        if self._last is None or self._last[0] != shared:
            self._last = shared, Workbench(shared, self.registry)
        return self._last[1]

    def method(self, job: Job) -> Method:
        return self._configured(job, job.settings)

    def _configured(self, job: Job, given: dict[str, str]) -> Method:
        """Later settings win: the method's own, its presets, the data set's, the user's."""
        bench, method = self.workbench(job), self.registry.method(job.method)
        episodes = method.presets.get("episodes", {}) if bench.protocol_name != "lowshot" else {}
        end_to_end = method.presets.get("end_to_end", {}) if job.end_to_end else {}
        for settings in (episodes, end_to_end, bench.dataset.settings, given):
            method = configured(method, settings)
        return method

    def check(self, job: Job) -> None:
        """Raise what can be known before any training."""
        refuse_if_unfit(self.method(job), self.workbench(job).protocol(job), job.end_to_end)

    def prepare(self, job: Job) -> None:
        """Train or load the backbone, so that a failure there is met once and not by every method."""
        with compute.choose(job.device, job.precision).active():
            _ = self.workbench(job).features

    def run(self, job: Job) -> Result:
        """The stored result if this very run was done before, else a new one."""
        self.check(job)
        with compute.choose(job.device, job.precision).active():
            bench, method = self.workbench(job), self.method(job)
            protocol = bench.protocol(job)
            about = self._describe(job, method, protocol)
            key = digest(
                about,
                (method.settings(), part_key(method.learner), part_key(method.hallucinator)),
                (bench.training_features.fingerprint, job.shots, compute.current().precision),
                source_digest(Trainer.__module__, type(protocol).__module__),
            )
            path = result_path(job.results, about["dataset"], protocol.name, method.name, key)
            if path.exists() and not job.force:
                try:
                    return Result.load(path)
                except UserError as error:
                    log.warning("%s Running it again.", error)
            path.parent.mkdir(parents=True, exist_ok=True)  # An unwritable folder should fail now.
            measured = self._measure(job, method, protocol)
            now = datetime.now(UTC)
            fields = dict(key=key, created=now, job=job.recorded(), environment=_environment(), **about, **measured)
            result = Result(**from_format_1(fields | {"job": {}}) | {"job": job.recorded()})
        result.save(path)
        return result

    def _describe(self, job: Job, method: Method, protocol: Protocol) -> dict[str, Any]:
        bench = self.workbench(job)
        catalog, features = bench.catalog, bench.features
        return {
            "method": method.name,
            "end_to_end": job.end_to_end,
            "transductive": method.learner.transductive,
            "dataset": catalog.name,
            "notes": protocol.notes,
            "data_fingerprint": catalog.fingerprint,
            "backbone": features.backbone,
            "backbone_fingerprint": features.backbone_fingerprint,
            "features_fingerprint": features.fingerprint,
            "trained_on": bench.training_protocol(protocol).catalog.name.split("+"),
            "track": bench.track(protocol),
            "protocol": protocol.name,
            "protocol_settings": protocol.settings,
            "seed": job.seed,
        }

    def _measure(self, job: Job, method: Method, protocol: Protocol) -> dict[str, Any]:
        bench = self.workbench(job)
        whole, validation, resolved = Evaluation([]), [], []
        training_seconds = evaluation_seconds = Seconds()
        for part in protocol.parts():
            trainer = Trainer(bench.training_protocol(part), bench.training_features, bench.cache)
            trained = trainer.train(method, job.end_to_end)
            log.info("Evaluating %s on %s", method.name, bench.catalog.name)
            inputs = test_inputs(trained.model, bench.features)
            inputs.ensure(part.test_rows())
            stopwatch = Stopwatch()
            with torch.no_grad(), compute.seeded("evaluation", job.seed):
                evaluation = part.evaluate(trained.model, inputs)
            evaluation_seconds += stopwatch.read()
            training_seconds += trained.seconds
            whole.extend(evaluation)
            validation += [trained.validation] if trained.validation else []
            resolved.append(trained.method.settings())
        # Only what made a difference tells this row from the method's plain one.
        plain = self._configured(job, {}).settings()
        trains = bool(validation) or not method.training.steps
        overrides = {
            key: value
            for key, value in resolve_keys(method, job.settings).items()
            if self._configured(job, {key: value}).settings() != plain and (trains or not key.startswith("training."))
        }
        settings = {"models": resolved, "backbone": bench.backbone_settings()}
        return vars(whole) | {
            "overrides": overrides,
            "validation": validation,
            "training_seconds": training_seconds,
            "evaluation_seconds": evaluation_seconds,
            "settings": TypeAdapter(dict).dump_python(settings, mode="json"),  # As they will be read back.
        }


def _environment() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in ("lowshot-bench", "torch", "numpy", "pillow", "timm"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    chosen = compute.current()
    hardware = (
        torch.cuda.get_device_name(chosen.device)
        if chosen.device.type == "cuda"
        else torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    )
    return {
        "device": chosen.device.type,
        "hardware": hardware,
        "precision": chosen.precision,
        "threads": torch.get_num_threads(),
        "versions": versions,
    }
