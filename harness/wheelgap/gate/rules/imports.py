"""`import`: the wheel in a clean environment, at both ends of its declared dependencies."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from packaging.utils import canonicalize_name

from wheelgap.environments import dependency_search
from wheelgap.environments.creating import Environment
from wheelgap.environments.dependency_search import Resolution
from wheelgap.errors import BadInput, ToolFailed, WheelgapError
from wheelgap.gate import import_check, this_machine
from wheelgap.gate.rule import Answer, Defect, Seen, Severity, Subject, Undecided, listed
from wheelgap.gate.rules import code
from wheelgap.index.requirements import Needs
from wheelgap.index.resolution import Unsatisfiable
from wheelgap.system import progress

_EXCEPTION = re.compile(r"\b\w*(?:Error|Exception): .*")
_FILE_PREFIX = re.compile(r"\S*/\S+: ")
_REFUSED_WHEEL = re.compile(r"The wheel is invalid|Failed to (install|extract)")
_LOADER_FAULT = re.compile(
    r"undefined symbol|cannot open shared object|version `.*' not found|ended by a signal"
)
_NO_MODULE = re.compile(r"No module named '(\w+)")
# What a sound module says when it is imported out of turn, or beside another copy of itself.
_NOT_DIRECTLY = re.compile(r"partially initialized|already registered|more than once")
_TEST = re.compile(r"(^|[._])test(s|ing)?([._]|$)")
_NO_ROOM = re.compile(r"No space left|Disk quota")

# The text of each failed import, by its module and its reason.
_Failures = dict[tuple[str, str], str]


def both_ends(subject: Subject) -> Iterator[Answer]:
    try:
        needs = this_machine.needs_of(subject.target)
    except BadInput as error:
        yield Defect("error", f"Installers refuse it: {error}", "Correct its METADATA and WHEEL.")
        return
    pythons = this_machine.pythons_for(subject.target, needs)
    try:
        with progress.step(f"Resolving the dependencies of {subject.target.label}"):
            oldest = dependency_search.declared_end(needs, pythons, oldest=True)
            newest = dependency_search.declared_end(needs, pythons, oldest=False)
    except Unsatisfiable as error:
        yield Defect(
            "error",
            f"Its dependencies cannot be installed, so neither can it. {error}",
            "Correct Requires-Dist. For a dependency not yet published, set PIP_FIND_LINKS.",
        )
        return
    one_end = not oldest.direct or oldest.table == newest.table
    ends = {"": newest} if one_end else {"oldest": oldest, "newest": newest}
    failures: _Failures = {}
    for end, resolution in ends.items():
        failures = {}
        yield from _tried(subject, needs, _described(end, resolution), resolution, failures)
    # What fails with the newest dependencies, as on NumPy 2, hides all that would come after it.
    said = "\n".join(failures.values())
    for bound, earlier in dependency_search.earlier_series(needs, pythons, newest, said):
        version = oldest.table.versions.get(bound.name)
        if one_end or not version or version not in bound.specifier:
            yield from _tried(subject, needs, _described("", earlier), earlier, failures)


def _tried(
    subject: Subject, needs: Needs, described: str, resolution: Resolution, failures: _Failures
) -> Iterator[Answer]:
    """The answers in one environment. Failures not yet in `failures` are reported, and added."""
    try:
        yield from _one_end(subject, needs, described, resolution, failures)
    except WheelgapError as error:
        yield Undecided(f"No environment with {described}: {error}")


def _new(found: Mapping[str, str | None], known: _Failures) -> dict[str, str]:
    """The failures that are not `known` yet. They are known from then on."""
    new = {
        name: text for name, text in found.items() if text and (name, _reason(text)) not in known
    }
    known |= {(name, _reason(text)): text for name, text in new.items()}
    return new


def _reason(failure: str) -> str:
    """The last exception of a failed import, without the file that met it; empty for a crash."""
    exceptions: list[str] = _EXCEPTION.findall(failure)
    return _FILE_PREFIX.sub("", exceptions[-1]) if exceptions else ""


def _one_end(
    subject: Subject, needs: Needs, described: str, resolution: Resolution, known: _Failures
) -> Iterator[Answer]:
    assert subject.fingerprint.wheel
    try:
        environment = import_check.install(subject, needs, resolution)
    except ToolFailed as error:
        text = str(error)
        if not (_REFUSED_WHEEL.search(text) and needs.file_name in text) or _NO_ROOM.search(text):
            raise
        yield Defect("error", f"It does not install. {error}", "Pack it again with `wheel pack`.")
        return
    public = [name for name in subject.fingerprint.wheel.modules if not name.startswith("_")]
    project = canonicalize_name(subject.fingerprint.wheel.name).replace("-", "_")
    # Each module to import, and whether the wheel exists for it.
    modules: dict[str, bool] = {}
    for top in dict.fromkeys(filter(None, [needs.module, *public])):
        main = needs.module in (top, None) or project.startswith(top.lower())
        modules |= dict.fromkeys(import_check.within(needs, top) if main else [top], main)
    notes = [note.rstrip(".") for note in environment.notes]
    failures = {module: import_check.failure(environment, module) for module in modules}
    if not modules:
        yield Seen(f"installed with {described}; it has no module to import")
    elif working := [module for module in modules if not failures[module]]:
        yield Seen(". ".join([f"imported {listed(working)} with {described}", *notes]))
    for module, failure in _new(failures, known).items():
        yield _failed(module, failure, described, main=modules[module])
    main_works = not any(failures[module] for module, main in modules.items() if main)
    if main_works and subject.fingerprint.binaries:
        working = [module for module in modules if not failures[module]]
        yield from _compiled_code(subject, environment, described, working, known)


def _failed(module: str, failure: str, described: str, *, main: bool) -> Answer:
    if library := this_machine.lacking_library(failure):
        return Undecided(
            f"This machine lacks {library}, which {module} leaves to its users. "
            "Install it, or put its folder on LD_LIBRARY_PATH."
        )
    return Defect(
        "error" if main else "warning",
        f"With {described}, it installs but users cannot import it: {failure}",
        "Correct the code, or narrow Requires-Dist to the versions that it works with.",
    )


def _compiled_code(
    subject: Subject, environment: Environment, described: str, working: list[str], known: _Failures
) -> Iterator[Answer]:
    """Each extension module must import, and no import may change the floating-point mode."""
    assert subject.fingerprint.wheel
    modules, own = import_check.extension_modules(subject), subject.fingerprint.wheel.modules
    try:
        imported = import_check.import_each(environment, working, modules)
    except ToolFailed as error:
        yield Undecided(f"With {described}, the floating-point mode could not be watched: {error}")
        return
    broken: dict[tuple[Severity, str], dict[str, str]] = defaultdict(dict)
    for module, failure in _new(imported.failures, known).items():
        if not (library := this_machine.lacking_library(failure)):
            is_certain = _is_own_fault(module, failure, own, environment)
            broken["error" if is_certain else "warning", _reason(failure)][module] = failure
        elif len(imported.failures) < len(modules):
            yield Seen(f"left out {module}, which needs {library} from the machine")
        else:
            yield _failed(module, failure, described, main=True)
    harms = {
        "error": "so users fail when they reach that code",
        "warning": "which may be meant, as for a module that needs an extra or another CPU",
    }
    for (severity, _), failures in broken.items():
        yield Defect(
            severity,
            f"With {described}, the package imports but {listed(failures)} cannot be loaded, "
            f"{harms[severity]}: {next(iter(failures.values()))}",
            "Build the module against the libraries and the versions that the wheel asks for.",
        )
    for module in imported.changing_mode:
        is_own = module.partition(".")[0] in own
        yield Defect(
            "error" if is_own else "warning",
            f"With {described}, importing {module} changes the floating-point mode. That changes "
            "the results of all other code in the process, Python's own included.",
            "Link without -ffast-math or -Ofast, and restore the mode wherever the code sets it."
            if is_own
            else "Require a release of that dependency which leaves the mode alone.",
        )


def _is_own_fault(module: str, failure: str, own: Sequence[str], environment: Environment) -> bool:
    """Whether users are bound to meet this failure, and not only in a direct or optional import."""
    if code.is_cpu_variant(module.partition(".")[2] or module) and "undefined" not in failure:
        return False
    if _LOADER_FAULT.search(failure):
        return True
    lacking = _NO_MODULE.findall(failure)
    if (
        (lacking and lacking[-1] not in own)
        or _NOT_DIRECTLY.search(failure)
        or _TEST.search(module)
    ):
        return False
    package = module.rpartition(".")[0]
    return "." not in package or not import_check.failure(environment, package)


def _described(end: str, resolution: Resolution) -> str:
    versions = listed((f"{name} {version}" for name, version in resolution.direct.items()), 6)
    which = f"its {end} dependencies ({versions})" if end and versions else versions
    return " and ".join(filter(None, [f"Python {resolution.python}", which]))
