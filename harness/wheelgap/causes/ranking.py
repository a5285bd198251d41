"""What the profiles say of each difference before any swap: which to try first, and which last."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from wheelgap.causes.difference import A, B, Difference, Sides
from wheelgap.causes.model import KERNEL, WAITING
from wheelgap.causes.profiles import Profiles, Slice

# A difference whose code holds this much of the gap in the profile gets a trial of its own.
SUSPICIOUS = 0.05
# perf does not see whose code it is that waits, or that calls the kernel. Where those hold this
# much of the gap, code without samples may be to blame.
_BLINDING_SHARE = 0.2


@dataclass(frozen=True)
class Ranking:
    """How suspicious each difference is. One whose code no profile can show is in neither table.

    - `held` is the part of the gap that lies in each one's code.
    - `claims` is the same, less what the narrower differences before it hold.
    - `idle` ones were not loaded, or neither side spends time in them.
    - `slow_first` has the index of the slower side, and then that of the faster.
    - `has_children` says that other processes may do some of the work.
    """

    held: Mapping[Difference, float] = field(default_factory=dict)
    claims: Mapping[Difference, float] = field(default_factory=dict)
    idle: frozenset[Difference] = frozenset()
    slow_first: tuple[int, int] = (B, A)
    has_children: bool = False


def rank(sides: Sides, differences: Sequence[Difference], profiles: Profiles | None) -> Ranking:
    """Without profiles that have samples, only the differences that no side loaded are idle."""
    has_children = any(each.imported.has_children for each in sides.footprints)
    unloaded = frozenset(each for each in differences if each.is_unloaded)
    if not profiles or not all(each.samples for each in profiles):
        return Ranking(idle=unloaded, slow_first=sides.slow_first, has_children=has_children)
    own = {each: Slice.of(profiles, each.owns) for each in differences if each.owns}
    unseen = Slice.of(profiles, lambda spot: spot.component in (WAITING, KERNEL))
    is_blind = has_children or (unseen.stands_out and unseen.share >= _BLINDING_SHARE)
    quiet = {each for each, part in own.items() if each.must_run and not any(part.spots)}
    project = sides.observed[A].project
    # A package can cost time in the libraries that it calls, where no profile ties it back.
    callers = {d for d in own if d.kind in ("release", "sources") and d.component == project}
    return Ranking(
        {each: max(abs(part.share), SUSPICIOUS * (each in callers)) for each, part in own.items()},
        dict(_claims(differences, profiles)),
        unloaded if is_blind else unloaded | quiet,
        sides.slow_first,
        has_children,
    )


def _claims(
    differences: Sequence[Difference], profiles: Profiles
) -> Iterator[tuple[Difference, float]]:
    left = Slice.of(profiles)
    for each in differences:
        if each.owns:
            own, left = left.split(each.owns)
            yield each, abs(own.share)
