"""The packages that sides ran on, and a second try on older ones for sides that fail."""

import os
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from wheelgap.environments import dependency_search
from wheelgap.environments.creating import Environment
from wheelgap.measure.model import Observed
from wheelgap.measure.variants import VariantSet
from wheelgap.measure.workers.imports import Imported
from wheelgap.wheelfile import dist_info

ON_OLDER = (
    "The workload failed on the newest dependencies, so both sides ran on those of their own "
    "time. To choose others, use --with."
)
OLDER_FAILED_TOO = (
    "It did not run on the dependencies of their own time either. Try pins with --with."
)
_MOST_SENTENCES = 2


def packages(environment: Environment, imported: Imported) -> dict[str, str]:
    """The version of each dependency of the wheel, and of each distribution that was loaded."""
    table = environment.table.versions if environment.table else {}
    # What is there only for scripts counts if it was used.
    found = {name: table[name] for name in table.keys() - dependency_search.for_scripts()}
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

    Many become one sentence. A project that both sides' wheels are releases of is left out.
    """
    ours, theirs = _versions(a), _versions(b)
    changed = [
        (dependency_search.spelled(name), version, theirs[name])
        for name, version in ours.items()
        if canonicalize_version(theirs.get(name, version)) != canonicalize_version(version)
        and not name == a.project == b.project
    ]
    if len(changed) <= _MOST_SENTENCES:
        return tuple(f"A ran on {name} {old} and B on {new}." for name, old, new in changed)
    listed = ", ".join(f"{name} {old} → {new}" for name, old, new in changed)
    return (f"The sides ran on different releases: {listed}.",)


def older_variants(
    variant_set: VariantSet, pair: tuple[int, int], *, b_must_run_today: bool
) -> tuple[int, int] | None:
    """A failed pair again, on the dependencies of their own time; None if those cannot help."""
    failed = [at for at in pair if at in variant_set.failures]
    if not failed or not variant_set.may_need_older.issuperset(failed):
        return None
    sides = [variant_set.sides[at] for at in pair]
    if (b_must_run_today and pair[1] in failed) or sides[0].dependencies.of_its_time:
        return None
    a, b = variant_set.join(
        [replace(each, dependencies=replace(each.dependencies, of_its_time=True)) for each in sides]
    )
    tables = {at: each.table for at, each in variant_set.environments.items()}
    is_new = all(
        new in tables and (old not in failed or tables[new] != tables[old])
        for old, new in zip(pair, (a, b), strict=True)
    )
    return (a, b) if is_new else None


def _versions(observed: Observed) -> dict[str, str]:
    numpy = {"numpy": observed.numpy} if observed.numpy else {}
    return {"Python": observed.python, **numpy, **observed.packages}
