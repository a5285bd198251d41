"""Wheels installed in environments that hold the GPU libraries which their bytes ask for."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.builders import gpu_advice
from wheelgap.environments import creating
from wheelgap.environments.creating import Environment, Libraries, Unusable
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput, EnvironmentLacks, ToolFailed
from wheelgap.introspect import fingerprint, runtimes
from wheelgap.system import devices


def for_wheels(
    wheels: Sequence[Path],
    library_folders: Sequence[Path] = (),
    *,
    gpu: bool = False,
    pythons: Sequence[str | None] = (),
    dependencies: Sequence[Dependencies] = (),
) -> list[Environment | Unusable]:
    """As `environments.for_wheels`.

    With `gpu`, a wheel that cannot fit it is not installed. If one wheel could not compile code for
    it at run time, that feature is switched off on every side, so that they do the same work.
    """
    supply = functools.partial(_supply, gpu=gpu)
    found = creating.for_wheels(wheels, library_folders, supply, pythons, dependencies)
    sides = zip(wheels, found, strict=True) if gpu else ()
    for variables, note in dict.fromkeys(filter(None, itertools.starmap(_without_compiler, sides))):
        found = [
            replace(each, imposed=(*each.imposed, *variables), notes=(*each.notes, note))
            if isinstance(each, Environment)
            else each
            for each in found
        ]
    return found


def for_wheel(wheel: Path) -> Environment:
    """An environment in which the wheel imports. Raises `ToolFailed` if there is none."""
    (found,) = for_wheels([wheel])
    if isinstance(found, Unusable):
        raise ToolFailed(found.reason)
    return found


def libraries(wheel: Path, *, gpu: bool = False) -> Libraries:
    """The folders that a wheel needs on its library path; none unless it uses a GPU."""
    inside = fingerprint(wheel, quick=True)
    found = [runtime.supply(inside, gpu) for runtime in runtimes.known()]
    return Libraries(
        tuple(folder for each in found for folder in each.folders),
        tuple(note for each in found for note in each.notes),
    )


def _supply(wheel: Path, *, gpu: bool) -> Libraries | Unusable:
    try:
        inside = fingerprint(wheel, quick=True)
        # Workloads start on the first GPU, and a second one may be there only for a screen.
        found = devices.accelerators()[:1] if gpu and (inside.cuda or inside.features) else ()
        reasons = (runtime.mismatch(inside, found) for runtime in runtimes.known())
        if found and (reason := next(filter(None, reasons), None)):
            advice = gpu_advice.of(inside)
            remedy = advice.other_build(found[0]) if advice else ""
            return Unusable(f"{reason} {remedy}".rstrip(), machine_lacks=True)
        return libraries(wheel, gpu=gpu)
    except (BadInput, EnvironmentLacks) as error:
        return Unusable(str(error), machine_lacks=isinstance(error, EnvironmentLacks))


def _without_compiler(
    wheel: Path, environment: Environment | Unusable
) -> tuple[tuple[tuple[str, str], ...], str] | None:
    """The variables that keep a wheel from compiling code that the GPU cannot run, and a note."""
    if isinstance(environment, Unusable) or not environment.prefix:
        return None
    inside = fingerprint(wheel, quick=True)
    if not (advice := gpu_advice.of(inside)):
        return None
    reasons = (
        runtime.compiler_mismatch(inside, environment.library_path, gpu)
        for runtime in runtimes.known()
        for gpu in devices.accelerators()[:1]
    )
    if not (reason := next(filter(None, reasons), None)):
        return None
    off = ", ".join(f"{name}={value}" for name, value in advice.nvrtc_off.items())
    note = f"{advice.nvrtc_feature} is off on both sides ({off}, unless one sets it): {reason}."
    return tuple(advice.nvrtc_off.items()), note
