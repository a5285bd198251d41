"""Which swaps to time next, until each difference is known to move the gap or not to.

Differences that cannot load apart form a block. A trial swaps one block, or a group of those that
the profile makes unlikely. A group that moves the gap is split.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wheelgap.bench.schedule import Wanted
from wheelgap.errors import WheelgapError
from wheelgap.explain import hybrids
from wheelgap.explain.case import A, B
from wheelgap.explain.difference import Difference, Sides, Way
from wheelgap.explain.lab import Lab
from wheelgap.explain.model import KERNEL, LEAST_SHARE, WAITING, Outcome
from wheelgap.explain.profiles import Profiles, Slice
from wheelgap.explain.shares import FEWEST_ROUNDS, Lanes, Moved

Block = tuple[Difference, ...]

MOST_SINGLES, MOST_IN_GROUP = 8, 4
# A difference whose code holds this much of the gap in the profile gets a trial of its own.
_SUSPICIOUS = 0.05
# A swap must move this much of the gap to count as having moved it. It must also move half the gap
# or this much of its side's time, which the mere layout of two builds' code can be worth.
_LEAST_MOVED, _LEAST_OF_TIME = 0.02, 0.05
_CLEARING_SHARE = 0.2
_NARROW_SHARE = 0.1
# Single swaps that add up to this much need no further trial.
_ADDS_UP = (0.85, 1.08)
# After this many rounds, a trial goes on only while much of the gap is open.
_ENOUGH_ROUNDS = 6


@dataclass(eq=False)
class Trial:
    """`way` counts through its blocks' ways. `parts` are the trials that it gave rise to."""

    blocks: tuple[Block, ...]
    way: int = 0
    parts: list["Trial"] = field(default_factory=list)
    failure: str | None = None
    moved: Moved | None = None
    swaps: Way = ()

    @property
    def differences(self) -> Block:
        return tuple(each for block in self.blocks for each in block)

    @property
    def is_whole(self) -> bool:
        """One library's functions are one cause. Any other member of a group may be innocent."""
        return not self.blocks[1:] or {each.kind for each in self.differences} == {"function"}

    @property
    def outcome(self) -> Outcome:
        if self.failure or not (moved := self.moved):
            return "not swappable" if self.failure else "not run"
        size = abs(moved.share.value)
        changed = zip(moved.samples[:2], moved.samples[2:], strict=True)
        time = min((min(before + after) for before, after in changed if before != after), default=0)
        is_large = size >= 0.5 or abs(moved.seconds) >= _LEAST_OF_TIME * time
        if moved.gap_is_clear and moved.is_real and size >= _LEAST_MOVED and is_large:
            return "confirmed"
        is_small = size < LEAST_SHARE and moved.most < _CLEARING_SHARE
        if moved.gap_is_clear and is_small and not (is_large and moved.share.leaves_out_zero):
            return "no effect" if any(swap.may_be_ignored for swap in self.swaps) else "cleared"
        return "inconclusive"

    @property
    def share(self) -> float:
        """What it is confirmed to have moved."""
        return self.moved.share.value if self.moved and self.outcome == "confirmed" else 0.0

    def with_parts(self) -> Iterator["Trial"]:
        yield self
        for part in self.parts:
            yield from part.with_parts()


class Search:
    """One gap's trials. Ask for the `wanted` lanes, time them, `update`, and so on to the end."""

    def __init__(
        self, lab: Lab, sides: Sides, differences: Sequence[Difference], profiles: Profiles | None
    ) -> None:
        self._lab, self._sides, self._profiles = lab, sides, profiles
        self._by_id = {each.id: each for each in differences}
        self.tested = [each for each in differences if not is_idle(each, profiles)]
        self._ways = functools.cache(self._find_ways)
        self._lanes = functools.cache(self._find_lanes)
        self._claims = dict(_claims(self.tested, profiles))
        self._refusals: dict[Difference, str] = {}
        self._failed: set[Difference] = set()
        ranked = sorted(self.tested, key=self._suspicion, reverse=True)
        alone = [each for each in ranked if self._suspicion(each) >= _SUSPICIOUS][:MOST_SINGLES]
        self.trials = [Trial(((each,),)) for each in alone]
        rest = sorted((each for each in ranked if each not in alone), key=_kinship)
        for _, alike in itertools.groupby(rest, _kinship):
            blocks = [(each,) for each in alike]
            starts = range(0, len(blocks), MOST_IN_GROUP)
            self.trials += [Trial(tuple(blocks[at : at + MOST_IN_GROUP])) for at in starts]
        self.together: Trial | None = None
        self.update()

    def wanted(self) -> list[Wanted]:
        """The trials that are still open, the one that may settle most of the gap first."""
        found: list[Wanted] = []
        for trial in sorted(filter(self._is_open, self.all()), key=self._promise, reverse=True):
            lanes = {*self._lab.lanes[self._sides.case], *itertools.chain(*self._of(trial))}
            needed = FEWEST_ROUNDS - self._lab.rounds.count(*lanes)
            is_under_way = 0 < needed < FEWEST_ROUNDS
            found.append(Wanted(frozenset(lanes), max(needed, 1), is_under_way=is_under_way))
        return found

    def _promise(self, trial: Trial) -> float:
        if trial.moved:
            return 0.0 if trial.share else abs(trial.moved.share.value)
        return sum(self._claims.get(each, _SUSPICIOUS) for each in trial.differences)

    def all(self) -> list[Trial]:
        roots = [*self.trials, *filter(None, [self.together])]
        return [each for trial in roots for each in trial.with_parts()]

    def update(self) -> None:
        """Take in the latest round, and plan the trials that follow from it."""
        while broken := self._broken():
            self._mend(*broken)
        for trial in self.all():
            if not trial.failure:
                trial.moved = self._lab.rounds.moved(
                    self._lab.lanes[self._sides.case], *self._of(trial)
                )
            if trial.blocks[1:] and abs(trial.share) >= _SUSPICIOUS and not trial.parts:
                self._split(trial)
        if not self.together and not any(map(self._is_open, self.all())):
            self._look_for_interaction()
        while broken := self._broken():
            self._mend(*broken)

    def _is_open(self, trial: Trial) -> bool:
        if trial.failure or (trial.parts and trial.outcome == "confirmed"):
            return False
        if not (moved := trial.moved):
            return True
        width = moved.share.high - moved.share.value
        if trial.outcome == "confirmed":
            return width > _NARROW_SHARE and moved.rounds < _ENOUGH_ROUNDS
        is_covered = sum(each.share for each in self.trials) >= _ADDS_UP[0]
        if trial.outcome == "inconclusive":
            return not is_covered or moved.rounds < _ENOUGH_ROUNDS
        # It may yet turn out to be a small cause.
        may_count = abs(moved.share.value) > max(width / 2, _LEAST_MOVED)
        return may_count and moved.rounds < _ENOUGH_ROUNDS * (1 if is_covered else 2)

    def _split(self, trial: Trial) -> None:
        if trial is not self.together:
            trial.parts = [Trial((block,), trial.way) for block in trial.blocks]

    def _look_for_interaction(self) -> None:
        """Either of two causes may be enough, and then undoing one on the slower side is not."""
        told = (p for t in self.trials for p in ([t] if t.is_whole or not t.parts else t.parts))
        sound = [each for each in told if not each.failure]
        total = sum(each.share for each in sound)
        blocks = tuple(block for trial in sound for block in trial.blocks)
        if _ADDS_UP[0] <= total <= _ADDS_UP[1] or len(sound) < 2:
            return
        self.together = Trial(blocks)
        for trial in sound if total < _ADDS_UP[0] else ():
            if not trial.share and any(
                self._ways(block)[trial.way + 1 :] for block in trial.blocks
            ):
                trial.parts = [Trial(trial.blocks, trial.way + 1)]

    def _broken(self) -> tuple[Trial, str] | None:
        """A trial whose hybrid failed. One that fails only for what comes before it goes last."""
        found = []
        for trial in (each for each in self.all() if not each.failure):
            if unswappable := next((b for b in trial.blocks if not self._ways(b)), None):
                return trial, self._refusals.get(unswappable[0], "The other side has no such file.")
            before, after = (self._lab.failure(*lanes) for lanes in self._of(trial))
            found += [(bool(before), trial, reason) for reason in [before or after] if reason]
        return min(found, key=lambda each: each[0])[1:] if found else None

    def _mend(self, trial: Trial, reason: str) -> None:
        """Try its blocks apart, another way, or along with what it is tied to. Or else give up."""
        (block, *others), is_root = trial.blocks, trial in self.trials
        # What has run apart needs no company.
        apart = {d for each in self.trials if self._has_run(each) for d in each.differences}
        circles = itertools.zip_longest(*(each.ties for each in block), fillvalue=frozenset[str]())
        tied = ({self._by_id[name] for ids in circle for name in ids} - apart for circle in circles)
        if others and is_root:
            self.trials.remove(trial)
            self.trials += [Trial((each,)) for each in trial.blocks]
        elif not others and self._ways(block)[trial.way + 1 :]:
            trial.way += 1
        elif is_root and (wider := next((each for each in tied if each - {*block}), None)):
            self._merge({*block, *wider})
        else:
            trial.failure = reason
            self._failed.update(block if is_root else ())

    def _has_run(self, trial: Trial) -> bool:
        is_sound = not trial.failure and all(map(self._ways, trial.blocks))
        return is_sound and self._lab.rounds.count(*self._of(trial)[1]) > 0

    def _merge(self, members: set[Difference]) -> None:
        touched = [each for each in self.trials if not members.isdisjoint(each.differences)]
        for block in (block for trial in touched for block in trial.blocks):
            members |= {*block} if members & {*block} else set()
        self._failed -= members
        self.trials = [each for each in self.trials if each not in touched]
        for trial in touched:
            rest = tuple(block for block in trial.blocks if members.isdisjoint(block))
            self.trials += [Trial(rest)] if rest else []
        self.trials.append(
            Trial((tuple(each for each in self._by_id.values() if each in members),))
        )

    def _of(self, trial: Trial) -> tuple[Lanes, Lanes]:
        """A trial's lanes without its swap, and with it."""
        earlier = dict.fromkeys(e for each in trial.differences for e in self._before(each))
        steps = [
            (each, swap)
            for each in earlier
            if each not in trial.differences
            for swap in self._ways((each,))[0]
        ]
        own = [
            (each, swap)
            for block in trial.blocks
            for way in [self._ways(block)[min(trial.way, len(self._ways(block)) - 1)]]
            for each in block
            for swap in way
            if any(swap in one for one in self._ways((each,)))
        ]
        trial.swaps = tuple(swap for _, swap in own)
        return self._lanes(tuple(steps)), self._lanes((*steps, *own))

    def _before(self, difference: Difference) -> Iterator[Difference]:
        for each in filter(None, map(self._by_id.get, difference.after)):
            if each in self.tested and each not in self._failed and self._ways((each,)):
                yield from (*self._before(each), each)

    def _find_lanes(self, steps: tuple[hybrids.Step, ...]) -> Lanes:
        case = self._sides.case
        a, b = (hybrids.make(self._sides, at, steps, self.tested) for at in (A, B))
        return self._lab.lane(case, A, a), self._lab.lane(case, B, b)

    def _find_ways(self, block: Block) -> Sequence[Way]:
        """A block moves as one, to one side or to the other."""
        if not block[1:]:
            try:
                return block[0].ways()
            except WheelgapError as error:
                self._refusals[block[0]] = str(error)
                return ()
        own = list(filter(None, (self._ways((each,)) for each in block)))
        return [
            tuple(
                swap for ways in own for swap in next((w for w in ways if w[0].side == at), ways[0])
            )
            for at in (self._sides.slow_first if own else ())
        ]

    def _suspicion(self, difference: Difference) -> float:
        """The part of the gap that the profile finds in its code."""
        profiles, project = self._profiles, self._sides.case.observed[A].project
        # A package can cost time in the libraries that it calls, where no profile ties it back.
        is_caller = difference.kind in ("release", "sources") and difference.component == project
        if not difference.owns or not profiles or not all(each.samples for each in profiles):
            return _SUSPICIOUS
        return max(abs(Slice.of(profiles, difference.owns).share), _SUSPICIOUS * is_caller)


def is_idle(difference: Difference, profiles: Profiles | None) -> bool:
    """Whether it is code in which neither side's profile has a sample."""
    if not (difference.must_run and difference.owns and profiles):
        return False
    # perf does not see whose code it is that waits, or that calls the kernel.
    unseen = Slice.of(profiles, lambda spot: spot.component in (WAITING, KERNEL))
    is_blind = unseen.stands_out and unseen.share >= _CLEARING_SHARE
    is_seen = all(each.samples for each in profiles) and not is_blind
    return is_seen and not any(Slice.of(profiles, difference.owns).spots)


def _claims(
    differences: Sequence[Difference], profiles: Profiles | None
) -> Iterator[tuple[Difference, float]]:
    """The part of the gap in each one's code, less what the narrower ones before it hold."""
    if not profiles or not all(each.samples for each in profiles):
        return
    left = Slice.of(profiles, bool)
    for each in differences:
        if owns := each.owns:
            own, left = left.split(owns)
            yield each, abs(own.share)


def _kinship(difference: Difference) -> tuple[str, tuple[str, ...]]:
    return difference.kind, difference.after
