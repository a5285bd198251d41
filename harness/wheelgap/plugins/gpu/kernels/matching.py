"""Which row of one profile goes with which row of the other."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from wheelgap.plugin import Usage
from wheelgap.plugins.gpu.kernels import Listing, names

_CALLS_TOLERANCE = 0.02


@dataclass
class Matches:
    """Names in A and in B. A name that is cut too short to tell is in `doubtful`."""

    a: Listing
    b: Listing
    same: dict[str, str] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)

    def left(self) -> tuple[list[str], list[str]]:
        taken = self.same | self.replaced
        in_b = set(taken.values())
        return [n for n in self.a.rows if n not in taken], [n for n in self.b.rows if n not in in_b]


def by_name(a: Listing, b: Listing) -> Matches:
    matches = Matches(a, b)
    for key in (str, names.spelled):
        matches.same |= _unique(*matches.left(), key)
    # A shortened name has lost the end of its function, and overloads differ only in parameters.
    whole = [[n for n in side.rows if not names.is_shortened(n)] for side in (a, b)]
    old, new = map(set, matches.left())
    found = _unique(whole[0], whole[1], names.function)
    matches.same |= {one: other for one, other in found.items() if one in old and other in new}
    _by_start(matches)
    return matches


def work_ratio(matches: Matches) -> float:
    """How many times as many steps B ran, if most kernels agree on it. Otherwise 1."""
    pairs = [(matches.a.rows[a], matches.b.rows[b]) for a, b in matches.same.items()]
    ratios = sorted(b.calls / a.calls for a, b in pairs if max(a.calls, b.calls) > 1)
    middle = ratios[len(ratios) // 2] if ratios else 1.0
    agreeing = sum(math.isclose(each, middle, rel_tol=_CALLS_TOLERANCE) for each in ratios)
    return middle if agreeing > len(ratios) / 2 else 1.0


def in_step(a: Usage, b: Usage, work: float) -> bool:
    return math.isclose(a.calls * work, b.calls, rel_tol=_CALLS_TOLERANCE)


def pair_replacements(matches: Matches, work: float) -> None:
    """A kernel replaces another if it does the same job as often, and no third one could.

    Of those left, so does another instance of the same template.
    """
    for key in (names.job, names.template):
        _pair_by(key, matches, work)


def _pair_by(key: Callable[[str], str], matches: Matches, work: float) -> None:
    a, b = matches.a, matches.b
    old, new = (
        _grouped((name for name in side if name not in matches.doubtful), key)
        for side in matches.left()
    )
    for job in old.keys() & new.keys():
        fits = [(x, y) for x in old[job] for y in new[job] if in_step(a.rows[x], b.rows[y], work)]
        for x, y in fits:
            is_alone = sum(x == one or y == other for one, other in fits) == 1
            # Otherwise both may be in both runs, below where the tables are cut.
            is_gone = a.rows[x].total_us > b.unlisted_us or b.rows[y].total_us > a.unlisted_us
            if is_alone and is_gone:
                matches.replaced[x] = y


def _by_start(matches: Matches) -> None:
    """A cut name goes with the one name that starts so."""
    for side, (own, other) in enumerate(((matches.a, matches.b), (matches.b, matches.a))):
        for name in matches.left()[side]:
            if not names.is_shortened(name) and name != own.last_name:
                continue
            found = names.starting_so(name, other.rows)
            if len(found) == 1 and found[0] in matches.left()[1 - side]:
                matches.same |= {found[0]: name} if side else {name: found[0]}
            elif found:
                matches.doubtful |= {name, *found}


def _unique(a: Collection[str], b: Collection[str], key: Callable[[str], str]) -> dict[str, str]:
    old, new = _grouped(a, key), _grouped(b, key)
    return {old[k][0]: new[k][0] for k in old if len(old[k]) == len(new.get(k, ())) == 1}


def _grouped(found: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in found:
        groups[key(name)].append(name)
    return groups
