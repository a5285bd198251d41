"""The packages that a side ran on, and the versions in which two sides differ."""

import os
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from wheelgap.environments import dependency_search
from wheelgap.environments.creating import Environment
from wheelgap.measure.model import Observed
from wheelgap.measure.workers.imports import Imported
from wheelgap.wheelfile import dist_info


def packages(environment: Environment, imported: Imported) -> dict[str, str]:
    """The version of each dependency of the wheel, and of each distribution that was loaded."""
    table = environment.table.versions if environment.table else {}
    # What is there only for scripts counts if it was used.
    found = {name: table[name] for name in table.keys() - dependency_search.FOR_SCRIPTS}
    files = {*imported.modules.values(), *imported.libraries}
    for folder in imported.path:
        roots = {f"{root}/" for root in (folder, os.path.realpath(folder))}
        used = {f.removeprefix(root) for f in files for root in roots if f.startswith(root)}
        for record in Path(folder).glob("*.dist-info/RECORD") if used else ():
            if used & dist_info.parse_record(record.read_text(errors="replace")).rows.keys():
                name, _, version = record.parent.stem.partition("-")
                found.setdefault(canonicalize_name(name), version)
    return dict(sorted(found.items()))


def differences(a: Observed, b: Observed) -> tuple[str, ...]:
    """Sentences such as "A ran on NumPy 1.23.5 and B on 2.1.3."

    A project that both sides' wheels are releases of is left out.
    """
    ours, theirs = _versions(a), _versions(b)
    return tuple(
        f"A ran on {dependency_search.spelled(name)} {version} and B on {theirs[name]}."
        for name, version in ours.items()
        if canonicalize_version(theirs.get(name, version)) != canonicalize_version(version)
        and not name == a.project == b.project
    )


def _versions(observed: Observed) -> dict[str, str]:
    numpy = {"numpy": observed.numpy} if observed.numpy else {}
    return {"Python": observed.python, **numpy, **observed.packages}
