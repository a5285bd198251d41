"""`lost-feature`: what the baseline has and the target lacks."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.utils import canonicalize_name, canonicalize_version

from wheelgap import registry
from wheelgap.errors import BadInput
from wheelgap.gate import scope
from wheelgap.gate.import_check import NOT_PACKAGES
from wheelgap.gate.rule import (
    FAILS,
    SLOWER,
    Answer,
    Defect,
    Harm,
    Inspected,
    Loss,
    Subject,
    Undecided,
    listed,
)
from wheelgap.gate.rules.lost_files import Files
from wheelgap.index import requirements
from wheelgap.introspect.model import Fingerprint
from wheelgap.introspect.signatures import families, feature_sets

_STEM = re.compile(r"^[^/]+\.data/\w+/|\.[^/]*$")
_FAILS_OR_SLOWER = Harm("warning", "What used that may now fail or run slower.")
_IMPORT_FAILS = Harm("warning", "Code that imports that now fails.")
_REBUILD_LOST = Harm("error", "Both are the same version, so the build left that out.")
_OWN_PACKAGE = Harm("error", "That is the project's own package, so users cannot use it at all.")
_STILL_NAMED = Harm("error", "Its Python code still names that, and fails where it opens it.")
_DATA_GONE = Harm("warning", "Whatever reads that now fails.")
_FIX = (
    "Restore the build option or the packaging setting, or waive the rule if the change is meant."
)


def lost_features(subject: Subject) -> Iterator[Answer]:
    assert isinstance(subject.baseline, Inspected)
    old, new, label = (
        subject.baseline.fingerprint,
        subject.fingerprint,
        subject.baseline.target.label,
    )
    if (
        old.wheel
        and new.wheel
        and canonicalize_name(old.wheel.name) != canonicalize_name(new.wheel.name)
    ):
        message = f"The baseline is another project: {old.wheel.name}, not {new.wheel.name}."
        yield Defect(
            "note", message, "If that is a mistake, give a folder or `latest` as baseline."
        )
    if scope.hidden(old):
        hidden = listed(opaque.file for opaque in scope.hidden(old))
        yield Undecided(f"The baseline's {hidden} cannot be read, so what it holds is unknown.")
    if scope.hidden(new):
        return  # what seems lost may lie in the file that cannot be read
    had, has = feature_sets.current(old), feature_sets.current(new)
    if unknown := [name for name, enabled in had.items() if enabled and name not in has]:
        yield Undecided(f"{label} has {listed(unknown)}; the bytes do not show whether this does.")
    before, after = _release(old), _release(new)
    is_same_project = before is not None and after is not None and before[0] == after[0]
    is_rebuild = is_same_project and before == after
    own = _own_package(subject.baseline, subject) if is_same_project else None
    general = [
        Loss(_FAILS_OR_SLOWER, _components, 0),
        Loss(_REBUILD_LOST if is_rebuild else _FAILS_OR_SLOWER, _extensions, 0),
    ]
    lost: dict[Harm, list[str]] = defaultdict(list, {FAILS: [], SLOWER: []})
    for loss in sorted([*general, *registry.collect("losses", Loss)], key=lambda loss: loss.rank):
        lost[loss.harm] += loss.find(old, new)
    for module in _modules(old, new):
        if module == own:
            lost[_OWN_PACKAGE].append(f"the module {module}")
        elif not module.startswith("_"):
            lost[_REBUILD_LOST if is_rebuild else _IMPORT_FAILS].append(f"the module {module}")
    if is_same_project:
        files = Files(subject.baseline.target.path, subject.target.path)
        if own and files.lost_all_python(own):
            lost[_OWN_PACKAGE].append(f"all the Python files of the module {own}")
        if is_rebuild:
            lost[_REBUILD_LOST] += files.lost_modules()
        else:
            lost[_IMPORT_FAILS] += files.lost_subpackages()
        lost[_STILL_NAMED] += files.lost_data_in_use()
        lost[_DATA_GONE] += files.lost_kinds_of_data()
    for harm, names in lost.items():
        if names:
            message = f"Lost since {label}: {'; '.join(names)}. {harm.sentence}"
            yield Defect(harm.severity, message, _FIX)


def _release(fingerprint: Fingerprint) -> tuple[str, str] | None:
    """The project and its version, without the local label that tells builds apart."""
    if not (wheel := fingerprint.wheel):
        return None
    return canonicalize_name(wheel.name), canonicalize_version(wheel.version.partition("+")[0])


def _components(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    for name in dict.fromkeys(copy.name for copy in old.active()):
        if not new.active(*families.of(name).members):
            yield name


def _extensions(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    before, after = (
        {_STEM.sub("", each.file) for each in side.binaries if each.role == "extension"}
        for side in (old, new)
    )
    if old.wheel and new.wheel and (lost := sorted(before - after)):
        yield f"the compiled {listed(name.replace('/', '.') for name in lost)}"


def _modules(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    if old.wheel and new.wheel:
        yield from (name for name in old.wheel.modules if name not in new.wheel.modules)


def _own_package(baseline: Inspected, subject: Subject) -> str | None:
    """The module that the baseline exists for, unless a new dependency may now supply it."""
    with contextlib.suppress(BadInput):  # the rule `record` reports such a wheel
        old, new = (requirements.read(each.target.path) for each in (baseline, subject))
        had = {canonicalize_name(each.name) for each in old.requirements}
        # A project that splits names its parts after itself, as in NAME-core and NAME-slim.
        added = {canonicalize_name(each.name) for each in new.requirements} - had
        is_split = any(old.project in name for name in added)
        return None if is_split or old.module in NOT_PACKAGES else old.module
    return None
