"""`missing-library`: what the files need, and neither the target nor its platform tag gives."""

import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement

from wheelgap.gate import scope, this_machine
from wheelgap.gate.rule import Answer, Defect, Subject, listed
from wheelgap.introspect.model import Binary, Dependency, Fingerprint, Wheel

_PREFIX_LIBRARY = re.compile(r"[^/]+\.data/data/lib/")

_BUNDLE = "Bundle it with `auditwheel repair`, or link it statically."
_KINDS = {
    "missing": Defect(
        "error",
        "{names}, needed by {files}, {is} neither bundled nor promised by the platform tag. "
        "On a machine without {it}, loading fails with 'cannot open shared object file'.",
        _BUNDLE,
    ),
    "unreachable": Defect(
        "error",
        "{names}, needed by {files}, {is} bundled, but no search path leads there. "
        "Loading fails, or takes a copy from the user's machine.",
        "Add the library's folder to the RUNPATH as $ORIGIN/…, or run `auditwheel repair`.",
    ),
    "order": Defect(
        "warning",
        "{names}, needed by {files}, {is} found through the search path of only some of the "
        "modules that load that file. The others fail when they are imported first.",
        "Give that library a RUNPATH of its own, as `auditwheel repair` does.",
    ),
    "unpacked": Defect(
        "warning",
        "{names}, needed by {files}, must come from the machine. "
        "Where that lacks {it}, loading fails.",
        "Run `auditwheel repair` when you make the wheel.",
    ),
    "runtime": Defect(
        "warning",
        "{names}, needed by {files}, {is} left to the user to install. That is usual for such a "
        "runtime, but on a machine without {it} that code does not load.",
        "Depend on a package that supplies it, bundle it, or say in the install notes what to add.",
    ),
    "plugin": Defect(
        "warning",
        "{names}, needed by {files}, {is} not found from there. That code is for other code to "
        "load on demand, which fails unless the machine or the process has {it} by then.",
        _BUNDLE,
    ),
    "unused": Defect(
        "warning",
        "{names}, needed by {files}, {is} not found from there. Nothing in the wheel is seen to "
        "load that code, but whatever does will fail on a machine without {it}.",
        "Leave that code out of the wheel, or bundle what it needs with `auditwheel repair`.",
    ),
    "desktop": Defect(
        "warning",
        "{names}, needed by {files}, {is} not bundled. The wheel holds a GUI toolkit, which "
        "expects a desktop's libraries; on a server without {it}, that code does not load.",
        "Bundle what is not part of the desktop, and list the rest in the install notes.",
    ),
    "dependency": Defect(
        "warning",
        "{names}, needed by {files}, {is} not found in the wheel, but may come with a package "
        "that it depends on. If not, or if that package is not loaded first, loading fails.",
        "Check with --import, and pin that dependency to the versions that you built against.",
    ),
    "driver": Defect(
        "note",
        "{names}, needed by {files}, {is} part of a {device} driver. "
        "Without the driver that code does not load.",
        "Do not bundle it. Open it at run time if the wheel should also work without a {device}.",
    ),
}


def missing(subject: Subject) -> Iterator[Answer]:
    """One defect for each reason why needed libraries are not found, as `_KINDS` lists them."""
    fingerprint = subject.fingerprint
    required = required_projects(fingerprint)
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    toolkit = any(map(_is_window_plugin, fingerprint.binaries))
    shown, unused = {}, scope.unused(subject)
    loaders = {binary.file: binary.loaded_by for binary in fingerprint.binaries}
    for binary in scope.native(fingerprint):
        for needed in binary.needed:
            if needed.resolution == "unreachable" and binary.file in loaders[str(needed.file)]:
                found["order"].append((needed.name, binary.file))
                shown[binary.file] = f"{binary.file} (loaded by {listed(binary.loaded_by, 3)})"
            elif needed.resolution in ("external", "unreachable"):
                excuse = _excuse(binary, needed, fingerprint.wheel, required, toolkit)
                kind = _kind(needed, excuse)
                is_spared = binary.file in unused and _KINDS[kind].severity == "error"
                found["unused" if is_spared else kind].append((needed.name, binary.file))
    for kind, template in _KINDS.items():
        if kind in found:
            names, files = (tuple(dict.fromkeys(each)) for each in zip(*found[kind], strict=True))
            words = {"is": "is", "it": "it"} if len(names) == 1 else {"is": "are", "it": "them"}
            known = this_machine.left_out(names[0])
            words["device"] = known.owner if known else ""
            message = template.message.format(
                names=listed(names, 12),
                files=listed((shown.get(file, file) for file in files), 3),
                **words,
            )
            yield Defect(template.severity, message, template.fix.format(**words), files)


def _kind(needed: Dependency, excuse: str | None) -> str:
    if needed.resolution == "unreachable":
        return excuse if excuse in ("dependency", "plugin") else "unreachable"
    if this_machine.supplied_by_machine(needed.name):
        return str(_left_out_as(needed))
    return excuse or "missing"


def _left_out_as(needed: Dependency) -> str | None:
    return known.kind if (known := this_machine.left_out(needed.name)) else None


def _excuse(
    binary: Binary, needed: Dependency, wheel: Wheel | None, required: set[str], toolkit: bool
) -> str | None:
    """Why this file's lack of this library need not stop the wheel from working."""
    if not wheel:
        return "unpacked"
    extends = any(_belongs_to(each, required) for each in binary.needed)
    if _belongs_to(needed, required) or (extends and _left_out_as(needed) == "runtime"):
        return "dependency"
    if _is_plugin(binary) or (not wheel.modules and _PREFIX_LIBRARY.match(binary.file)):
        return "plugin"
    return "desktop" if toolkit and (extends or binary.role != "extension") else None


def _is_plugin(binary: Binary) -> bool:
    below_package = binary.file.partition("/")[2].lower()
    return binary.role == "library" and not binary.loaded_by and "plugin" in below_package


def _is_window_plugin(binary: Binary) -> bool:
    return _is_plugin(binary) and "window system" in map(_left_out_as, binary.needed)


def _belongs_to(needed: Dependency, projects: set[str]) -> bool:
    """Whether the library is named after a required project, or is sought in its folder."""
    stem = needed.name.lower().removeprefix("lib")
    words = {re.split(r"[^a-z0-9]", name.lower())[0] for name in (stem, *needed.searched)}
    if (known := this_machine.left_out(needed.name)) and known.kind == "package":
        words.add(known.owner)
    return needed.resolution == "external" and not words.isdisjoint(projects)


def required_projects(fingerprint: Fingerprint) -> set[str]:
    """The first word of each project that is installed with the wheel, extras aside."""
    projects = set()
    for text in fingerprint.wheel.requirements if fingerprint.wheel else ():
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if "extra" not in str(requirement.marker):
            projects.add(re.split(r"[-_.]", requirement.name.lower())[0])
    return projects
