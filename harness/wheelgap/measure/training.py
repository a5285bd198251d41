"""The training run of a `pgo` cell, and which jobs it leaves for judging the result."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import cache
from wheelgap.builders.source import profiles
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.matrix import Cell
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, workload_files
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.measure.suites import finding
from wheelgap.measure.suites.runner import SuiteRunner
from wheelgap.measure.workers.worker import WorkerFailed

# Counts only need to show which branches are common. A suite's benchmarks share these seconds.
_SECONDS, _LEAST_SECONDS = 2.0, 0.1
# However slow a turn is, the training must do clearly more of them than the idle run's one.
_LEAST_TURNS = 2.5
# Of a suite's benchmarks, one in so many is held back from the training.
_HELD_BACK_ONE_IN = 3


def was_trained_on(cell: Cell, wheel: Path, job: Job) -> bool:
    """Whether a job is the cell's training script, or a benchmark that its wheel was trained on."""
    if not (path := cell.value("pgo")):
        return False
    if job.suite and (suite := catalog.of(job).suite):
        return suite.benchmark in profiles.trained_benchmarks(wheel)
    script = job.workload.text
    return os.path.isfile(script) and _digests(script) == _digests(str(path))


class _Trainer(profiles.Trainer):
    def inputs(self, cell: Cell) -> Sequence[object]:
        try:
            return [*_digests(cell.pgo), Path(cell.pgo).name, _SECONDS, _HELD_BACK_ONE_IN]
        except BadInput as error:
            raise cell.refused("pgo", str(error)) from None

    def train(
        self, cell: Cell, wheel: Path, variables: Mapping[str, str], idle: Mapping[str, str]
    ) -> list[str]:
        side, job = Side(cell.id, wheel, python=cell.runs_on), Job(WorkloadSpec(cell.pgo))
        run = _run_suite if catalog.is_suite(job) else _run_script
        try:
            turns = run(replace(side, variables=dict(idle)), job, lambda _: 0.0)
            share = max(_SECONDS / max(len(turns), 1), _LEAST_SECONDS)
            trained = run(
                replace(side, variables=dict(variables)),
                job,
                lambda name: max(share, _LEAST_TURNS * turns.get(name, 0.0)),
            )
            return list(filter(None, trained))
        except WorkerFailed as error:
            name = Path(cell.pgo).name
            raise BuildFailed(f"The training of {cell.id} on {name} failed. {error}") from None


TRAINER = _Trainer()


def _digests(path: str) -> list[str]:
    suite = catalog.find(spec := WorkloadSpec(path)).suite
    files = finding.own_files(suite) if suite else workload_files.of(spec)
    # Data is left out, since runs may be stored in a suite's folder.
    return [cache.sha256(each) for each in files if not suite or each.suffix == ".py"]


def _run_script(side: Side, job: Job, seconds: Callable[[str], float]) -> dict[str, float]:
    """As `_run_suite`. The script's id is empty."""
    with contextlib.closing(Runner([side], job)) as runner:
        # Unlike a round, this waits for its worker to end.
        return {"": runner.profiled(0, [], seconds("")).turn.whole_seconds}


def _run_suite(side: Side, job: Job, seconds: Callable[[str], float]) -> dict[str, float]:
    """Run each benchmark that is not held back for its `seconds`. Gives how long, by their ids."""
    spent = {}
    with contextlib.closing(SuiteRunner([side], job)) as runner:
        with runner.collected([0], []) as running:
            listed = [name for name in runner.listed.get(0, ()) if runner.suite.has(name, ())]
            chosen = [name for at, name in enumerate(listed) if at % _HELD_BACK_ONE_IN != 1]
            for name, inner in runner.go_through(running, dict.fromkeys(chosen, (0,))):
                inner.take_turns([0], seconds(name))
                spent[name] = sum(turn.whole_seconds for turn in inner.row.turns.get(0, ()))
        if 0 in runner.failures:
            raise WorkerFailed(runner.failures[0].reason)
        for name, obstacle in runner.obstacles[0].items():
            if obstacle.failed and (name in chosen or not chosen):
                raise WorkerFailed(f"{name}: {obstacle.reason}")
    return spent
