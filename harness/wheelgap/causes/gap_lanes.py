"""One gap's view of the lab, which is all that its search for causes gets to see."""

from collections.abc import Sequence

from wheelgap.causes import hybrids, leads
from wheelgap.causes.case import A, B
from wheelgap.causes.difference import Difference, Sides, Step
from wheelgap.causes.lab import Lab
from wheelgap.causes.profiles import Profiles
from wheelgap.causes.search import Search
from wheelgap.causes.shares import Lanes, Rounds


def begin_search(
    lab: Lab, sides: Sides, differences: Sequence[Difference], profiles: Profiles | None
) -> Search:
    """A search whose swaps are run as hybrids in the lab."""
    found = leads.find(sides, differences, profiles)
    active = [each for each in differences if each not in found.idle]
    return Search(_GapLanes(lab, sides, active), differences, found)


class _GapLanes:
    def __init__(self, lab: Lab, sides: Sides, active: Sequence[Difference]) -> None:
        self._lab, self._sides, self._active = lab, sides, active
        self.failure = lab.failure

    @property
    def rounds(self) -> Rounds:
        return self._lab.rounds

    def lanes(self, steps: Sequence[Step]) -> Lanes:
        a, b = (hybrids.make(self._sides, at, steps, self._active) for at in (A, B))
        return self._lab.lane(self._sides.case, A, a), self._lab.lane(self._sides.case, B, b)
