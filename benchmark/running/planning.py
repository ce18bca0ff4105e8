"""From a study to its jobs, with everything checked that can be before any work."""

from collections.abc import Sequence

from benchmark.core.recipe import Recipe
from benchmark.core.settings import field_names, method_keys
from benchmark.errors import MissingData, Unsupported, UserError, unknown_name
from benchmark.plugins.registry import Registry
from benchmark.running.job import SHARED, Job, Setup
from benchmark.running.outcome import Outcome
from benchmark.running.runner import Runner
from benchmark.running.study import Study
from benchmark.running.workbench import Workbench

#: What naming a group of data sets means besides: its benchmark's protocol, and what that trains on.
_GROUP_DEFAULTS = {"meta_dataset": ("variable", ("meta_dataset",)), "coop": ("kshot", ())}
RECOMMENDED = "recommended"


def setups_of(study: Study, registry: Registry) -> list[Setup]:
    """Backbone by backbone, so that each is loaded once."""
    settings = {key: value for key, value in study.changes.settings.items() if key.startswith(SHARED)}
    setups = []
    names = registry.dataset_names(study.grid.dataset)
    # Tables have no use for a backbone, so beside images they run once, without one.
    tables = [name for name in names if name.partition(":")[0] == "features"]
    for backbone in study.grid.backbone or [None]:
        for name in names:
            data, tasks = study.data, study.tasks
            for group in (g for g in study.grid.dataset if g in _GROUP_DEFAULTS and g in registry.dataset(name).groups):
                protocol, train_on = _GROUP_DEFAULTS[group]
                tasks = tasks.model_copy(update={"protocol": tasks.protocol or protocol})
                if not (data.train_on or data.features) and tasks.protocol in (protocol, "episodic"):
                    data = data.model_copy(update={"train_on": train_on})
            setup = Setup(name, None if name in tables and tables != names else backbone, data, tasks, settings)
            setups += [setup] * (setup not in setups)
    return setups


def plan(study: Study, runner: Runner, outcome: Outcome) -> list[Job]:
    """The jobs that nothing is known to stop. What stops the others goes to `outcome`."""
    if not study.grid.method:
        raise UserError("Name at least one method, with --method or in the config file.")
    registry, jobs = runner.registry, []
    setups = setups_of(study, registry)
    check_keys(study, registry, registry.method_names(study.grid.method), setups)
    for setup in setups:
        optional = setup.dataset not in study.grid.dataset
        try:
            bench = runner.workbench(setup)
            _check_protocol(bench)
            methods = method_names(study.grid.method, registry, bench)
        except Exception as error:
            if isinstance(error, MissingData) and optional:
                outcome.skip(f"{setup.dataset} is not here; `data check {setup.dataset}` says how to get it")
            elif isinstance(error, Unsupported) and optional:
                outcome.skip(str(error).rstrip("."))
            else:
                outcome.fail(error, setup.dataset)
            continue
        for job in (Job(setup, method, seed, study.changes) for seed in study.grid.seed for method in methods):
            with outcome.catching(setup.dataset, job.method):
                runner.check(job)
                jobs.append(job)
    return jobs


def method_names(asked: Sequence[str], registry: Registry, bench: Workbench) -> list[str]:
    """`recommended` means its member that takes names where there are names, or no base classes to learn from."""
    names = []
    for name in asked:
        members = registry.method_names([name])
        if name == RECOMMENDED and len(members) > 1:
            has_base = len(bench.curriculum(bench.protocol().parts()[0]).classes) > 0
            by_names = not has_base or not bench.why_no_names
            members = [m for m in members if ("names" in registry.method(m).learner.wants) == by_names] or members
        names += members
    return list(dict.fromkeys(names))


def _check_protocol(bench: Workbench) -> None:
    """The user's own data is split here. Its notes say how, and how to change that, which helps where it pinches."""
    notes = bench.catalog.notes if "split_seed" in bench.dataset.options else ()
    try:
        bench.protocol()
    except UserError as error:
        if not notes or bench.kind.backbone:
            raise
        raise UserError(" ".join([str(error), *notes])) from error


def check_keys(study: Study, registry: Registry, methods: Sequence[str], setups: Sequence[Setup]) -> None:
    """A setting that no method, data set or protocol of the study has is a slip, not something to ignore."""
    own = {key for method in methods for key in method_keys(registry.method(method))}
    bare = {key.partition(".")[2] for key in own} - {""}
    shared = set() if study.data.features else {f"backbone.{name}" for name in (*field_names(Recipe), "trained_on")}
    for setup in setups:
        datasets = [registry.dataset(name) for name in registry.dataset_names([setup.dataset, *setup.data.train_on])]
        shared |= {f"data.{name}" for dataset in datasets for name in dataset.options}
        protocol = registry.protocol(setup.tasks.protocol or datasets[0].protocols[0])
        shared |= {f"protocol.{name}" for name in protocol.option_names()}
    for key in study.changes.tune:
        if key in shared:
            raise UserError(f"--tune {key}: it changes the board, not a method. Compare runs with --split val.")
    for key in (*study.changes.settings, *study.changes.tune):
        if key not in own | bare | shared:
            raise unknown_name("setting", key, own | shared)
