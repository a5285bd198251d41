"""Finds a workload by what was typed: a built-in name, a script, a suite or a statement.

A name may carry arguments for every side, as in `gemm:32x650x2600` or `resnet50-train:devices=2`.
"""

import difflib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import registry
from wheelgap.errors import BadInput, did_you_mean
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import data, settings, user_code
from wheelgap.measure.data import DataKind
from wheelgap.measure.model import Job, Measuring
from wheelgap.measure.suites import finding
from wheelgap.measure.workload import Workload
from wheelgap.system import machine

HOW_TO_GIVE_ONE = (
    "Give a statement, as in --setup 'import json' --workload 'json.dumps([1, 2])', "
    "the path of a script that defines turn(state) or of a suite of benchmarks, or "
    "--command 'python work.py'."
)


def built_in() -> dict[str, Workload]:
    """Every project's workloads, by name."""
    return {workload.name: workload for workload in registry.collect("workloads", Workload)}


def default_for(module: str | None) -> str | None:
    """The name of the workload that wheels with this module are timed on, if there is one."""
    return next((w.name for w in built_in().values() if w.is_default and w.package == module), None)


def read(typed: Iterable[str], setup: str = "") -> tuple[WorkloadSpec, ...]:
    """What was typed after --workload, with the setup given to each statement that has none.

    Raises `BadInput` if there is a setup, and no statement to take it.
    """
    specs = tuple(map(WorkloadSpec.from_plain, typed))
    if not setup.strip():
        return specs

    def takes_setup(spec: WorkloadSpec) -> bool:
        is_other = spec.text.partition(":")[0] in built_in() or os.path.isfile(spec.text)
        is_other |= finding.is_path(spec.text)
        return not is_other and not spec.setup and spec.command is None

    if not any(map(takes_setup, specs)):
        raise BadInput("--setup prepares a statement, and none was given. Add one with --workload.")
    return tuple(WorkloadSpec(each.text, setup) if takes_setup(each) else each for each in specs)


def find(spec: WorkloadSpec) -> Workload:
    """The workload that was asked for. Raises `BadInput` for one that cannot be run."""
    known, text = built_in(), spec.text
    family, _, typed = text.partition(":")
    if spec.command is not None:
        return user_code.command(spec)
    if not spec.setup:
        if text in known:
            return known[text]
        if os.path.isfile(text) and not finding.is_suite_file(text):
            return user_code.script(text)
        if os.path.isfile(text) or finding.is_path(text):
            return finding.workload(text)
        if family in known:
            return replace(known[family], name=text, arguments=_arguments(known[family], typed))
    if user_code.is_statement(spec):
        return user_code.statement(spec)
    if text.lower().endswith(".py") or os.sep in text:
        raise BadInput(f"There is no workload script '{text}', and no such suite. Check the path.")
    near = difflib.get_close_matches(text, [each.name for each in Path().glob("*/")], 1)
    raise BadInput(
        f"There is no workload '{family}'. {did_you_mean(family, [*known, *near])} "
        "The path of a script or a suite works too, and so does a statement with --setup."
    )


def of(job: Job) -> Workload:
    """A job's workload, which may be one benchmark of a suite. Raises as `find` does."""
    found = find(job.suite or job.workload)
    if not (job.suite and found.suite):
        return found
    only = replace(found.suite, benchmark=found.suite.id_of(job.workload))
    return replace(found, name=job.workload.name, suite=only)


def is_suite(job: Job) -> bool:
    """Whether a job stands for many benchmarks, and so gets a result for each."""
    return not job.suite and bool(find(job.workload).suite)


def check_select(patterns: Sequence[str], jobs: Iterable[Job]) -> None:
    """Raise `BadInput` if --select is given, and none of the jobs is a suite."""
    if patterns and not any(map(is_suite, jobs)):
        raise BadInput(
            "--select chooses among a suite's benchmarks. Give one with --workload PATH."
        )


def expand(spec: WorkloadSpec, device: str) -> tuple[WorkloadSpec, ...]:
    """What a workload stands for on a device: one for each shape, unless it gives a shape."""
    workload = find(spec)
    if "shape" in workload.arguments or device not in workload.shapes:
        return (spec,)
    family, _, typed = spec.text.partition(":")
    return tuple(
        WorkloadSpec(f"{family}:{shape},{typed}".rstrip(",")) if shape else spec
        for shape in workload.shapes[device]
    )


def check(job: Job) -> None:
    """Raise `BadInput` for a workload that cannot run as asked, or `NoDevice` for its device."""
    workload = of(job)
    job.runs_on.find()
    if not workload.runs_on(job.device):
        raise BadInput(
            f"{job.workload} does not run on the {job.device}: it never reads context.device. "
            "Use --device cpu."
        )


def check_sustain(jobs: Iterable[Job]) -> None:
    """Raise `BadInput` if a rate to sustain is given, and none of the jobs can estimate for it."""
    asking = {job.workload for job in jobs if job.sustain}
    if asking and not any(find(each).estimate_threads for each in asking):
        able = ", ".join(name for name, each in built_in().items() if each.estimate_threads)
        advice = f"Time {able}." if able else "Leave it out."
        raise BadInput(
            f"--sustain estimates decode threads, and no chosen workload has any. {advice}"
        )


def check_data(path: Path | None, jobs: Iterable[Job]) -> None:
    """Raise `BadInput` if --data names what these jobs cannot read, or what nothing can."""
    if path:
        for name in {find(job.workload).data for job in jobs} - {None} or {None}:
            data.kind(name).prepare(path, 1)


def data_kind(job: Job) -> DataKind:
    """The kind as which a job's --data is read. Raises `BadInput` if no plug-in offers one."""
    return data.kind(find(job.workload).data)


def jobs(specs: Iterable[WorkloadSpec], asked: Measuring) -> list[Job]:
    """A job for each workload and each of its shapes.

    A library keeps its own cap on threads unless the user names a count.
    """
    shapes = dict.fromkeys(each for spec in specs for each in expand(spec, asked.device))
    further = asked.sustain, asked.requirements, asked.select
    return [Job(each, asked.device, asked.data, not asked.threads, *further) for each in shapes]


def thread_counts(job: Job, cores: int | None = None) -> tuple[int, ...]:
    """The counts to time when the user gives none: one and, if threads help, one for each core.

    `cores` are those of the machine that will do the timing; by default, of this one.
    """
    workload, most = find(job.workload), cores or machine.core_count()
    if workload.command:  # It has every core in a shell, too.
        return (most,)
    # On an accelerator, threads do nothing but prepare its data.
    if not workload.uses_threads or (job.runs_on.is_accelerator and not workload.data):
        return (1,)
    return (1, most) if most > 1 else (1,)


def _arguments(workload: Workload, typed: str) -> dict[str, str]:
    name = workload.name
    if not typed.strip():
        raise BadInput(f"Nothing follows the colon in '{name}:'. Write {name}:name=value.")
    arguments = settings.of_workload(typed.strip())
    if "shape" in arguments and not workload.shapes:
        raise BadInput(f"{name} takes no shape. Write its arguments as {name}:name=value.")
    if workload.read_arguments:
        workload.read_arguments(arguments)
    return arguments
