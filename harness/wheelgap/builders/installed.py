"""Wheels installed in environments that hold the device libraries which their bytes ask for."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap import registry
from wheelgap.environments import creating
from wheelgap.environments.creating import Environment, Libraries, Unusable
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput, EnvironmentLacks, ToolFailed
from wheelgap.introspect import fingerprint, runtimes
from wheelgap.introspect.model import Fingerprint
from wheelgap.system import devices
from wheelgap.system.devices import Accelerator


@dataclass(frozen=True)
class DeviceAdvice:
    """What a project knows of accelerators that its wheels fit badly. Any wheel may be asked about.

    - `other_build` gives sentences that name a build for one which the wheel cannot use, or "".
    - `feature` is something that the project can do without, and `variables` switch it off.
    - `why_off` says why that feature would fail there, with the libraries in these folders. It
      gives None if it would work, or if the wheel is another project's.
    """

    name: str
    other_build: Callable[[Fingerprint, Accelerator], str]
    feature: str
    variables: Mapping[str, str]
    why_off: Callable[[Fingerprint, Sequence[Path], Accelerator], str | None]


def for_wheels(
    wheels: Sequence[Path],
    library_folders: Sequence[Path] = (),
    *,
    on_device: bool = False,
    pythons: Sequence[str | None] = (),
    dependencies: Sequence[Dependencies] = (),
) -> list[Environment | Unusable]:
    """An environment for each wheel, or why there is none, as from `creating.for_wheels`.

    With `on_device`, a wheel that cannot use the accelerator is not installed. A feature that
    would fail there for one wheel is switched off for all, so that they do the same work.
    """
    supply = functools.partial(_supply, on_device=on_device)
    found = creating.for_wheels(wheels, library_folders, supply, pythons, dependencies)
    sides = zip(wheels, found, strict=True) if on_device else ()
    restrictions = {note: variables for side in sides for note, variables in _restrictions(*side)}
    for note, variables in restrictions.items():
        found = [
            replace(each, imposed=(*each.imposed, *variables.items()), notes=(*each.notes, note))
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


def libraries(wheel: Path, *, on_device: bool = False) -> Libraries:
    """The folders that a wheel needs on its library path; none unless it uses a device."""
    inside = fingerprint(wheel, quick=True)
    found = [runtime.supply(inside, on_device) for runtime in runtimes.known()]
    return Libraries(
        tuple(folder for each in found for folder in each.folders),
        tuple(note for each in found for note in each.notes),
    )


def _supply(wheel: Path, *, on_device: bool) -> Libraries | Unusable:
    try:
        inside = fingerprint(wheel, quick=True)
        # Workloads start on the first accelerator, and a second may be there only for a screen.
        found = devices.accelerators()[:1] if on_device and (inside.cuda or inside.features) else ()
        reasons = (runtime.mismatch(inside, found) for runtime in runtimes.known())
        if found and (reason := next(filter(None, reasons), None)):
            remedies = (advice.other_build(inside, found[0]) for advice in _advice())
            return Unusable(" ".join(filter(None, [reason, *remedies])), machine_lacks=True)
        return libraries(wheel, on_device=on_device)
    except (BadInput, EnvironmentLacks) as error:
        return Unusable(str(error), machine_lacks=isinstance(error, EnvironmentLacks))


def _restrictions(
    wheel: Path, environment: Environment | Unusable
) -> Iterator[tuple[str, Mapping[str, str]]]:
    """For each feature of a wheel that would fail on the accelerator, a note and its switches."""
    if isinstance(environment, Unusable) or not environment.prefix:
        return
    inside = fingerprint(wheel, quick=True)
    for advice in _advice() if inside.features else ():
        if reason := advice.why_off(inside, environment.library_path, devices.accelerators()[0]):
            off = ", ".join(f"{name}={value}" for name, value in advice.variables.items())
            note = f"{advice.feature} is off on both sides ({off}, unless one sets it): {reason}."
            yield note, advice.variables


def _advice() -> tuple[DeviceAdvice, ...]:
    return registry.collect("device_advice", DeviceAdvice)
