"""Whether a target can run on this machine. One that cannot is not checked, which is no defect."""

import contextlib
import platform
import re
from dataclasses import replace

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelgap import registry
from wheelgap.errors import BadInput
from wheelgap.gate.rule import MachineLibraries, Subject, listed
from wheelgap.index import requirements
from wheelgap.index.pythons import PYTHONS, oldest_first, suiting
from wheelgap.index.requirements import Needs
from wheelgap.targets import Target

_MISSING_LIBRARY = re.compile(r"([\w.+-]+): cannot open shared object file")


def needs_of(wheel: Target) -> Needs:
    """What a wheel needs, with the tags of its file name, by which installers go.

    Raises `BadInput` for a wheel that installers refuse.
    """
    needs, name = requirements.read(wheel.path), wheel.path.name
    with contextlib.suppress(InvalidWheelFilename):  # the rule `record` reports such a name
        return replace(needs, file_name=name, tags=parse_wheel_filename(name)[3])
    return needs


def pythons_for(wheel: Target, needs: Needs) -> list[str]:
    """The Pythons that can install a wheel on this machine, oldest first."""
    return suiting(needs.fits, [wheel.python] if wheel.python else oldest_first(PYTHONS))


def why_it_cannot_run(subject: Subject) -> str | None:
    """The reason, if a target is for another processor, C library or Python than there is here."""
    advice = "Check it on one that can."
    if not subject.fingerprint.wheel:
        processors = {binary.architecture for binary in subject.fingerprint.binaries}
        if processors and platform.machine() not in processors:
            return f"This machine cannot run code for {listed(sorted(processors))}. {advice}"
        return None
    try:
        needs = needs_of(subject.target)
    except BadInput:
        return None  # a defect of the wheel, and no lack of this machine
    if pythons_for(subject.target, needs):
        return None
    return f"No Python on this machine can install {listed(sorted(map(str, needs.tags)))}. {advice}"


def lacking_library(failure: str) -> str | None:
    """The driver or runtime, left to users on purpose, whose absence caused a failure."""
    lacking = _MISSING_LIBRARY.search(failure)
    return lacking[1] if lacking and supplied_by_machine(lacking[1]) else None


def left_out(library: str) -> MachineLibraries | None:
    """What the plug-ins know of a soname that wheels leave out on purpose, if it is one."""
    known = registry.collect("machine_libraries", MachineLibraries)
    return next((each for each in known if re.match(rf"lib({each.names})\.so", library)), None)


def supplied_by_machine(library: str) -> bool:
    """Whether a wheel may fairly expect its user to install this driver or runtime."""
    return (known := left_out(library)) is not None and known.kind in ("driver", "runtime")
