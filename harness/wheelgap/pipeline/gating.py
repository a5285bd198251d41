"""The gate, as one task of a run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelgap import gate
from wheelgap.builders.model import Failure
from wheelgap.errors import BuildFailed
from wheelgap.matrix import Policy
from wheelgap.pipeline import preparing, worker_calls
from wheelgap.pipeline.executor import Worker
from wheelgap.pipeline.graph import Graph, Task
from wheelgap.pipeline.planning import Plan
from wheelgap.pipeline.preparing import Ready
from wheelgap.targets import Target


def check(plan: Plan, ready: Mapping[str, Ready], graph: Graph) -> gate.Result:
    """Apply the plan's policy to the wheels. Raises `BuildFailed` if its baseline has no wheel."""
    if not ready:
        return gate.Result.of([], [], [])
    reference, measuring = (
        _reference(plan, ready, graph),
        gate.Measuring(requirements=plan.requirements),
    )
    work = partial(_gate, plan.policy, ready, reference, plan.matrix_file, measuring)
    task = Task("apply the gate", work, alone=bool(plan.policy.workloads))
    graph.complete([task])
    return task.result


def _reference(plan: Plan, ready: Mapping[str, Ready], graph: Graph) -> Ready | None:
    """The cell that the policy names as its baseline, which need not be one of the run's."""
    if not plan.reference:
        return None
    found = ready.get(plan.reference.id) or preparing.prepare_cells([plan.reference], graph)[0]
    if isinstance(found, Failure):
        raise BuildFailed(f"The gate's baseline, {found.cell}, has no wheel: {found.reason}")
    return found


def _gate(
    policy: Policy,
    ready: Mapping[str, Ready],
    reference: Ready | None,
    matrix_file: Path,
    measuring: gate.Measuring,
    worker: Worker,
) -> gate.Result:
    def target(each: Ready) -> Target:
        return Target(each.wheel.cell, worker.send(each.wheel.path), python=each.python)

    policy = replace(
        policy, workloads=tuple(worker_calls.send_workload(w, worker) for w in policy.workloads)
    )
    if (
        policy.baseline
        and not (reference or worker.shares_files)
        and Path(policy.baseline).exists()
    ):
        policy = replace(policy, baseline=str(worker.send(Path(policy.baseline))))
    targets = list(map(target, ready.values()))
    baseline = target(reference) if reference else None
    return worker.call(
        _check, targets, policy, matrix_file, baseline, measuring, alone=bool(policy.workloads)
    )


def _check(
    targets: list[Target],
    policy: Policy,
    matrix_file: Path,
    baseline: Target | None,
    measuring: gate.Measuring,
) -> gate.Result:
    return gate.check(
        targets, policy, matrix_file=matrix_file, baseline=baseline, measuring=measuring
    )
