"""The oldest and the newest dependencies that a wheel declares, with a Python that has them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelgap.environments import dependency_search
from wheelgap.index import resolution
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.index.requirements import Needs, applying
from wheelgap.index.resolution import Request, Table, Unsatisfiable

_FLOORS = (">=", ">", "~=", "==")


@dataclass(frozen=True)
class Resolution:
    """`direct` has the versions that make `table` the oldest or the newest end."""

    table: Table
    direct: dict[str, Version]

    @property
    def python(self) -> str:
        return self.table.python


def resolve(needs: Needs, pythons: Sequence[str], *, oldest: bool) -> Resolution:
    """The furthest versions at one end. Another Python is used only if it reaches further."""
    usual = OWN_PYTHON if OWN_PYTHON in pythons else pythons[-1]
    furthest = _first_with_wheels(needs, pythons if oldest else pythons[::-1], oldest)
    if not furthest:
        return _resolve(needs, usual, oldest, wheels_only=False)
    near = furthest if furthest.python == usual else _first_with_wheels(needs, [usual], oldest)
    if not near:
        return furthest
    low, high = (furthest.direct, near.direct) if oldest else (near.direct, furthest.direct)
    return furthest if any(low[name] < high[name] for name in low.keys() & high.keys()) else near


def earlier_series(
    needs: Needs, pythons: Sequence[str], failed: Resolution, failure: str
) -> Iterator[tuple[Requirement, Resolution]]:
    """For each dependency that a failure names, the newest versions with its previous series.

    Each comes with the bound that was added, such as "numpy<2". Those that the wheel's own
    requirements exclude are left out.
    """
    usual_first = sorted(pythons, key=lambda python: python == OWN_PYTHON)[::-1]
    for name in dependency_search.suspects(failed.table, failure):
        bound = Requirement(dependency_search.before_last_break(name, failed.table.versions[name]))
        bounded = replace(needs, requirements=(*needs.requirements, bound))
        if found := _first_with_wheels(bounded, usual_first, oldest=False):
            yield bound, found


def _first_with_wheels(needs: Needs, pythons: Sequence[str], oldest: bool) -> Resolution | None:
    for python in pythons:
        try:
            return _resolve(needs, python, oldest, wheels_only=True)
        except Unsatisfiable:
            continue
    return None


def _resolve(needs: Needs, python: str, oldest: bool, *, wheels_only: bool) -> Resolution:
    wanted = applying(needs.requirements, python)
    floors = [each for each in wanted if any(s.operator in _FLOORS for s in each.specifier)]
    # A dependency that needs this very project must not bring in a published release of it.
    request = Request(python, tuple(map(str, wanted)), (), (needs.project,), wheels_only)
    table = _oldest(request, floors) if oldest else resolution.resolve(request)
    return Resolution(table, _versions(table, floors if oldest else wanted))


def _oldest(request: Request, floors: list[Requirement]) -> Table:
    """A requirement with no lower bound declares no oldest version, so it stays new if it can."""
    table = resolution.resolve(replace(request, requirements=tuple(map(str, floors)), oldest=True))
    if len(floors) == len(request.requirements):
        return table
    held = tuple(f"{name}=={version}" for name, version in _versions(table, floors).items())
    try:
        return resolution.resolve(replace(request, constraints=held))
    except Unsatisfiable:
        return resolution.resolve(replace(request, oldest=True))


def _versions(table: Table, wanted: list[Requirement]) -> dict[str, Version]:
    names = {canonicalize_name(each.name) for each in wanted}
    return {name: Version(version) for name, version in table.versions.items() if name in names}
