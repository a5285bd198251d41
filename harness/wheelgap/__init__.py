"""The Python API: the commands as functions that return frozen records. See docs/api.md.

Noxfiles import this to list their sessions, so each function loads only what it needs.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

from wheelgap import lazy_imports
from wheelgap.errors import BadInput, BuildFailed, EnvironmentLacks, ToolFailed, WheelgapError

if TYPE_CHECKING:
    from wheelgap.builders.model import BuiltWheel, Failure
    from wheelgap.causes.bisection.model import Bisected, Step
    from wheelgap.causes.model import Cause, Explained, Gap
    from wheelgap.gate.model import Finding, NotChecked, Result
    from wheelgap.introspect.model import Binary, Change, Component, Fingerprint
    from wheelgap.matrix import Cell, Implementation
    from wheelgap.measure.bench import Benched
    from wheelgap.measure.model import Comparison, Outputs, Skipped
    from wheelgap.options import Options
    from wheelgap.report.run_record import Run
else:
    __getattr__ = lazy_imports.as_typed(__file__)

__all__ = [
    "BadInput",
    "Benched",
    "Binary",
    "Bisected",
    "BuildFailed",
    "BuiltWheel",
    "Cause",
    "Cell",
    "Change",
    "Comparison",
    "Component",
    "EnvironmentLacks",
    "Explained",
    "Failure",
    "Finding",
    "Fingerprint",
    "Gap",
    "Implementation",
    "NotChecked",
    "Outputs",
    "Result",
    "Run",
    "Skipped",
    "Step",
    "ToolFailed",
    "WheelgapError",
    "bench",
    "bisect",
    "build",
    "cells",
    "check",
    "diff",
    "explain",
    "inspect",
    "run",
]

File = str | os.PathLike[str]
Target: TypeAlias = "File | Cell"


def cells(*patterns: str | Cell, matrix: File | None = None) -> tuple[Cell, ...]:
    """The cells that ids or glob patterns name; with none, the default cells."""
    from wheelgap.matrix import load, select

    return select(load(_path(matrix)), list(map(_typed, patterns)))


def build(
    *patterns: str | Cell,
    matrix: File | None = None,
    out: File | None = None,
    for_index: bool = False,
) -> tuple[BuiltWheel, ...]:
    """Each cell's wheel, in the cache. The first cell that fails raises its error.

    With `out`, the wheels are copied into that folder, where they replace no file of the user's.
    With `for_index`, their versions lose the cells' labels, and `BadInput` says why a package index
    would still refuse any of them.
    """
    from wheelgap import builders
    from wheelgap.builders import delivery, releasing

    _begin()
    chosen = cells(*patterns, matrix=matrix)
    builders.check_available(chosen)
    wheels = tuple(map(builders.build, chosen))
    if for_index:
        wheels = tuple(releasing.for_index(wheels))
    inputs = [path for cell in chosen for path in cell.files.values()]
    return wheels if out is None else tuple(delivery.deliver(wheels, Path(out), inputs))


def inspect(
    target: Target, *, quick: bool = False, matrix: File | None = None, project: str | None = None
) -> Fingerprint:
    """What is inside a target. `quick` leaves out ldd and auditwheel.

    `project` is the distribution to look at in `env:PYTHON`, here and in `diff` and `check`.
    """
    from wheelgap import targets

    _begin()
    found = targets.resolve(_typed(target), _path(matrix), project)
    return targets.fingerprint(found, quick=quick, follow=not quick)


def diff(
    a: Target, b: Target, *, matrix: File | None = None, project: str | None = None
) -> tuple[Change, ...]:
    """What differs inside two targets, or between two whole environments."""
    from wheelgap.targets import comparing

    _begin()
    return comparing.compare(_typed(a), _typed(b), _path(matrix), project).changes


def check(
    *targets: Target,
    baseline: Target | None = None,
    matrix: File | None = None,
    project: str | None = None,
) -> Result:
    """The gate's verdict, under the matrix's policy if there is a matrix."""
    from dataclasses import replace

    from wheelgap import gate
    from wheelgap.options import gate_policy

    _begin()
    if not targets:
        raise BadInput("There is nothing to check, and so nothing that passes. Give a target.")
    policy = gate_policy(_path(matrix))
    if baseline:
        policy = replace(policy, baseline=_typed(baseline))
    return gate.check(
        list(map(_typed, targets)), policy, matrix_file=_path(matrix), project=project
    )


def bench(
    a: Target, *others: Target, matrix: File | None = None, **options: Unpack[Options]
) -> Benched:
    """Each other side timed against A; with none, A against itself."""
    from wheelgap.measure.bench import measure
    from wheelgap.options import measuring

    _begin()
    typed = list(map(_typed, (a, *others)))
    return measure(typed, measuring(**options), _path(matrix))


def explain(
    a: Target,
    b: Target,
    *,
    matrix: File | None = None,
    profile: bool = True,
    experiments: bool = True,
    rebuild: bool = False,
    **options: Unpack[Options],
) -> Explained:
    """The gap between two sides on each workload and thread count, with its causes."""
    from wheelgap.causes import model, requests
    from wheelgap.options import measuring

    _begin()
    effort, sides = model.Effort(profile, experiments, rebuild), (_typed(a), _typed(b))
    return requests.explain_pair(sides, measuring(**options), effort, _path(matrix))


def bisect(
    *builds: Target,
    matrix: File | None = None,
    profile: bool = True,
    experiments: bool = True,
    rebuild: bool = False,
    **options: Unpack[Options],
) -> Bisected:
    """Where the speed changes, with each step's causes.

    One range, such as "git:GOOD..BAD" or "NAME>=1,<=2", is halved. Several builds are walked whole.
    """
    from wheelgap.causes import model, requests
    from wheelgap.options import measuring

    _begin()
    effort, typed = model.Effort(profile, experiments, rebuild), list(map(_typed, builds))
    return requests.bisect(typed, measuring(**options), effort, _path(matrix))


def run(
    *patterns: str | Cell,
    matrix: File | None = None,
    compare: str | Iterable[str] = (),
    experiments: bool = True,
    out: File | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Run:
    """The whole job, stored under `out`. A failed cell or gate shows in the run's `exit_code`."""
    from wheelgap import pipeline
    from wheelgap.options import NAMES, as_flags, measuring, several
    from wheelgap.pipeline import planning

    _begin()
    # An iterator can be read only once.
    options["workloads"] = several(options.get("workloads"))
    options["commands"] = several(options.get("commands"))
    options["setup"] = several(options.get("setup"))
    asked, chosen, names = measuring(**options), list(map(_typed, patterns)), several(compare)
    # Reports show the command that repeats a run.
    given = {name: options.get(name) for name in NAMES}
    given |= {"threads": asked.threads, "requirements": asked.requirements}
    flags = as_flags(compare=names, matrix=matrix, **given, out=out, jobs=jobs, scheduler=scheduler)
    flags += [] if experiments else ["--no-experiments"]
    request = planning.Request(
        matrix=_path(matrix),
        cells=chosen,
        compare=names,
        experiments=experiments,
        out=_path(out),
        jobs=jobs,
        scheduler=scheduler,
        command=shlex.join(["wheelgap", "run", *chosen, *flags]),
    )
    return pipeline.run(planning.plan(request.with_options(asked, options.get("device"))))


def _begin() -> None:
    """Start a call as a command starts: with no earlier answers, and no library's debug log."""
    from wheelgap.index import resolution
    from wheelgap.system import progress

    resolution.forget()
    progress.quieten_libraries()


def _typed(target: Target) -> str:
    return os.fspath(target) if isinstance(target, str | os.PathLike) else target.id


def _path(given: File | None) -> Path | None:
    return None if given is None else Path(given)
