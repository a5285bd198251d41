"""Which swaps to time next, until the gap is explained or nothing is left to try.

The search starts no process and reads no clock: its plan follows from the samples so far. It takes
these steps, each once at most:

1. Swap the suspicious differences alone and the others in groups. Split a group that moves the gap.
2. While much of the gap is open, swap the idle differences, and then all differences together.
3. If together they move more than apart, swap each one on the other side too.
4. If the causes' shares overlap, swap them one upon another, so that their shares add up.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from wheelgap.causes.difference import Difference, Step, Way
from wheelgap.causes.model import LEAST_SHARE
from wheelgap.causes.ranking import SUSPICIOUS, Leads
from wheelgap.causes.shares import FEWEST_ROUNDS, Lanes, Rounds
from wheelgap.causes.trials import LEAST_MOVED, Block, Trial
from wheelgap.errors import WheelgapError
from wheelgap.measure.schedule import Wanted

MOST_SINGLES, MOST_IN_GROUP = 8, 4
# A library's functions are one cause, and their small gains show far sooner together. So one is
# swapped alone only with this much of the gap in the profile, and a group split with twice that.
_LARGE_FUNCTION = 0.25
# The gap is explained once confirmed shares cover this much of it.
_COVERED = 0.85
# Shares that add up to more than this, and beyond their error, overlap.
_OVERLAPPING = 1.08
# A share that is known to within this much needs no further round.
_NARROW_SHARE = 0.1
# The rounds for a trial that only sharpens the answer; for one that may add a cause to an
# explained gap; and for any trial at all.
_SHARPENING_ROUNDS, _ADDING_ROUNDS, MOST_ROUNDS = 4, 6, 16


class Timings(Protocol):
    """The lanes of one gap, and their samples."""

    @property
    def rounds(self) -> Rounds: ...

    def lanes(self, steps: Sequence[Step]) -> Lanes:
        """The lanes that run A and B after these steps. With none, those of the sides."""

    def failure(self, *lanes: int) -> str | None:
        """Why one of these lanes does not count."""


class Search:
    """One gap's trials. Ask for the `wanted` lanes, time them, `update`, and so on to the end.

    `trials` hold each difference once at most. `together` swaps all that ran. `path` swaps the
    causes one upon another.
    """

    def __init__(self, timings: Timings, differences: Sequence[Difference], leads: Leads) -> None:
        self._timings, self._leads = timings, leads
        self._by_id = {each.id: each for each in differences}
        self._ways = functools.cache(self._find_ways)
        self._lanes = functools.cache(timings.lanes)
        self._refusals: dict[Difference, str] = {}
        self._failed: set[Difference] = set()
        held = {d: leads.held.get(d, SUSPICIOUS) for d in differences if d not in leads.idle}
        ranked = sorted(held, key=held.__getitem__, reverse=True)
        least = {each: _LARGE_FUNCTION if each.kind == "function" else SUSPICIOUS for each in held}
        alone = [each for each in ranked if held[each] >= least[each]][:MOST_SINGLES]
        self.trials = [Trial(((each,),)) for each in alone]
        self.trials += map(Trial, _groups([each for each in ranked if each not in alone]))
        self.together: Trial | None = None
        self.path: list[Trial] = []
        self.update()

    @property
    def is_covered(self) -> bool:
        return sum(each.proven for each in self.trials) >= _COVERED

    def all(self) -> list[Trial]:
        roots = [*self.trials, *filter(None, [self.together]), *self.path]
        return [each for trial in roots for each in trial.with_parts()]

    def wanted(self) -> list[Wanted]:
        """The trials that are still open, the one that may settle most of the gap first."""
        found: list[Wanted] = []
        for trial in sorted(self._open(), key=self._promise, reverse=True):
            needed = FEWEST_ROUNDS - self._rounds(trial)
            is_under_way = 0 < needed < FEWEST_ROUNDS
            found.append(Wanted(self._needs(trial), max(needed, 1), is_under_way=is_under_way))
        return found

    def update(self) -> None:
        """Take in the samples so far, and plan the trials that follow from them."""
        steps = self._split, self._add_idle, self._add_together, self._add_ways, self._add_path
        self._read()
        while any(step() for step in steps):
            self._read()

    def _read(self) -> None:
        while broken := self._broken():
            self._mend(*broken)
        for trial in (each for each in self.all() if not each.failure):
            trial.moved = self._timings.rounds.moved(self._lanes(()), *self._of(trial))

    # When a trial has had enough rounds.

    def _open(self) -> Iterator[Trial]:
        is_covered = self.is_covered
        return (each for each in self.all() if self._is_open(each, is_covered))

    def _is_open(self, trial: Trial, is_covered: bool) -> bool:
        if trial.failure or (trial.parts and trial.share):
            return False
        rounds = self._rounds(trial)
        if not trial.moved:
            is_spare = trial.is_optional and not rounds and self._promise(trial) < LEAST_SHARE
            return not (is_spare and is_covered)
        size, error = abs(trial.moved.share.value), trial.moved.share.error
        if trial.share or trial.upon or (is_covered and size < LEAST_SHARE):
            return error > _NARROW_SHARE and rounds < _SHARPENING_ROUNDS
        if is_covered:
            return rounds < _ADDING_ROUNDS
        if trial.outcome == "inconclusive":
            return rounds < MOST_ROUNDS
        # It is as good as cleared, but small causes may be what the gap is made of.
        return size > max(error / 2, LEAST_MOVED) and rounds < _ADDING_ROUNDS

    def _promise(self, trial: Trial) -> float:
        if trial.moved:
            return 0.0 if trial.share else abs(trial.moved.share.value)
        return sum(self._leads.claims.get(each, SUSPICIOUS) for each in trial.differences)

    def _needs(self, trial: Trial) -> frozenset[int]:
        return frozenset(itertools.chain(self._lanes(()), *self._of(trial)))

    def _rounds(self, trial: Trial) -> int:
        return self._timings.rounds.count(*self._needs(trial))

    def _is_settled(self) -> bool:
        return not any(self._open())

    def _has_room(self) -> bool:
        """Whether much of the gap is open, and it stands out enough for more swaps to help."""
        timed = [each.moved for each in self.trials if each.moved]
        return not self.is_covered and (not timed or any(each.gap_is_clear for each in timed))

    # The steps. Each says whether it added a trial.

    def _split(self) -> bool:
        groups = (each for root in self.trials for each in root.with_parts() if each.blocks[1:])
        due = [
            each
            for each in groups
            if abs(each.share) >= (2 * _LARGE_FUNCTION if each.is_whole else SUSPICIOUS)
            if not each.parts
        ]
        for trial in due:
            trial.parts = [Trial(blocks, trial.way) for blocks in _divided(trial.blocks)]
        return bool(due)

    def _add_idle(self) -> bool:
        tried = {each for trial in self.trials for each in trial.differences}
        idle = [each for each in self._by_id.values() if each not in tried]
        if not idle or not self._has_room():
            return False
        # Trials that are still open need not be waited for, if they will not cover the gap.
        running = [each for each in self.trials if not each.failure]
        expected = sum(each.moved.share.value if each.moved else math.inf for each in running)
        if expected >= _COVERED and not self._is_settled():
            return False
        self.trials += [Trial(blocks, is_optional=True) for blocks in _groups(idle, len(idle))]
        return True

    def _add_together(self) -> bool:
        if self.together or not self._has_room() or not self._is_settled():
            return False
        if len(sound := self._sound()) > 1 and _combine(sound):
            self.together = Trial(tuple(block for trial in sound for block in trial.blocks))
        return bool(self.together)

    def _add_ways(self) -> bool:
        """Either of two causes may be enough, and then undoing one on the slower side is not."""
        if not self.together or not self._has_room() or not self._is_settled():
            return False
        beyond = self.together.share - sum(each.proven for each in self.trials)
        if beyond < LEAST_SHARE and not self.together.failure:
            return False
        blameless = (each for each in self._sound() if not each.share and not each.parts)
        due = [t for t in blameless if any(self._ways(block)[t.way + 1 :] for block in t.blocks)]
        for trial in due:
            trial.parts = [Trial(trial.blocks, trial.way + 1, is_optional=True)]
        return bool(due)

    def _add_path(self) -> bool:
        causes = [each for trial in self.trials for each in trial.causes()]
        total = sum(each.share for each in causes)
        error = math.hypot(*(each.moved.share.error for each in causes if each.moved))
        if self.path or not causes[1:] or total <= max(_OVERLAPPING, 1 + error):
            return False
        if not self._is_settled() or not _combine(causes):
            return False
        # What others are measured after comes first, and otherwise the largest.
        causes.sort(key=lambda each: (len(self._earlier(each.differences)), -each.share))
        for at, each in enumerate(causes[1:], 1):
            self.path.append(Trial(each.blocks, each.way, upon=tuple(causes[:at])))
        return True

    def _sound(self) -> list[Trial]:
        """The narrowest trials that ran, with each difference once at most."""

        def narrowest(trial: Trial) -> list[Trial]:
            if trial.is_whole or not trial.parts[1:]:
                return [trial]
            return [each for part in trial.parts for each in narrowest(part)]

        return [each for trial in self.trials for each in narrowest(trial) if not each.failure]

    # What to do about a hybrid that fails.

    def _broken(self) -> tuple[Trial, str] | None:
        """A trial whose hybrid failed. One that fails only for what comes before it goes last."""
        found = []
        for trial in (each for each in self.all() if not each.failure):
            if unswappable := next((b for b in trial.blocks if not self._ways(b)), None):
                return trial, self._refusals.get(unswappable[0], "The other side has no such file.")
            before, after = (self._timings.failure(*lanes) for lanes in self._of(trial))
            found += [(bool(before), trial, reason) for reason in [before or after] if reason]
        return min(found, key=lambda each: each[0])[1:] if found else None

    def _mend(self, trial: Trial, reason: str) -> None:
        """Replace a trial that failed with the next thing to try, or record its failure.

        A group is divided. A block is swapped in its next way, and then with what it is tied to.
        """
        (block, *others), is_root = trial.blocks, trial in self.trials
        if others and is_root:
            self.trials.remove(trial)
            self.trials += [Trial(each, is_optional=True) for each in _divided(trial.blocks)]
        elif not others and not trial.upon and self._ways(block)[trial.way + 1 :]:
            trial.way, trial.is_optional = trial.way + 1, is_root
        elif is_root and (tied := self._tied_to(block)):
            self._merge({*block, *tied})
        else:
            trial.failure = reason
            self._failed.update(block if is_root else ())

    def _tied_to(self, block: Block) -> set[Difference] | None:
        """The fewest further differences that it may load with. What has run apart is none."""
        apart = {d for each in self.trials if self._has_run(each) for d in each.differences}
        circles = itertools.zip_longest(*(each.ties for each in block), fillvalue=frozenset[str]())
        tied = ({self._by_id[name] for ids in circle for name in ids} for circle in circles)
        return next(filter(None, (each - apart - {*block} for each in tied)), None)

    def _has_run(self, trial: Trial) -> bool:
        is_sound = not trial.failure and all(map(self._ways, trial.blocks))
        return is_sound and self._timings.rounds.count(*self._of(trial)[1]) > 0

    def _merge(self, members: set[Difference]) -> None:
        touched = [each for each in self.trials if not members.isdisjoint(each.differences)]
        for block in (block for trial in touched for block in trial.blocks):
            members |= {*block} if members & {*block} else set()
        self._failed -= members
        self.trials = [each for each in self.trials if each not in touched]
        for trial in touched:
            rest = tuple(block for block in trial.blocks if members.isdisjoint(block))
            self.trials += [Trial(rest, is_optional=True)] if rest else []
        merged = tuple(each for each in self._by_id.values() if each in members)
        self.trials.append(Trial((merged,), is_optional=True))

    # From a trial to its lanes.

    def _of(self, trial: Trial) -> tuple[Lanes, Lanes]:
        """A trial's lanes without its swap, and with it."""
        swapped = [each for one in (*trial.upon, trial) for each in one.differences]
        steps = [(d, swap) for d in self._earlier(swapped) for swap in self._ways((d,))[0]]
        steps += [step for each in trial.upon for step in self._steps(each)]
        own = self._steps(trial)
        trial.swaps = tuple(swap for _, swap in own)
        trial.doubt = self._doubt(trial.swaps)
        return self._lanes(tuple(steps)), self._lanes((*steps, *own))

    def _steps(self, trial: Trial) -> list[Step]:
        return [
            (each, swap)
            for block in trial.blocks
            for way in [self._ways(block)[min(trial.way, len(self._ways(block)) - 1)]]
            for each in block
            for swap in way
            if any(swap in one for one in self._ways((each,)))
        ]

    def _doubt(self, swaps: Way) -> str | None:
        if self._leads.has_children and any(each.is_in_memory for each in swaps):
            return "it is made in memory, which child processes do not see"
        return "a build may ignore it" if any(each.may_be_ignored for each in swaps) else None

    def _earlier(self, differences: Sequence[Difference]) -> list[Difference]:
        """The other differences that are swapped before these are measured."""
        found = dict.fromkeys(each for one in differences for each in self._before(one))
        return [each for each in found if each not in differences]

    def _before(self, difference: Difference) -> Iterator[Difference]:
        for each in filter(None, map(self._by_id.get, difference.after)):
            if each not in self._leads.idle and each not in self._failed and self._ways((each,)):
                yield from (*self._before(each), each)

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
            for at in (self._leads.slow_first if own else ())
        ]


def _combine(trials: Sequence[Trial]) -> bool:
    """Whether their swaps can be made at once. That of a build's input replaces the whole wheel."""
    return sum(each.kind == "input" for trial in trials for each in trial.differences) < 2


def _groups(differences: Sequence[Difference], size: int = 0) -> Iterator[tuple[Block, ...]]:
    """Differences of one kind that are measured after the same others can share a trial.

    Without a `size`, groups are small, but grow so that there are only a few of each kind.
    Functions are always one group.
    """

    def kinship(difference: Difference) -> tuple[str, tuple[str, ...]]:
        return difference.kind, difference.after

    for (kind, _), alike in itertools.groupby(sorted(differences, key=kinship), kinship):
        blocks = tuple((each,) for each in alike)
        small = max(MOST_IN_GROUP, math.ceil(len(blocks) / MOST_IN_GROUP))
        step = size or (len(blocks) if kind == "function" else small)
        yield from (blocks[at : at + step] for at in range(0, len(blocks), step))


def _divided(blocks: tuple[Block, ...]) -> list[tuple[Block, ...]]:
    """A group in a few parts. Rounds cost more than lanes, so that beats halving."""
    step = math.ceil(len(blocks) / MOST_IN_GROUP)
    return [blocks[at : at + step] for at in range(0, len(blocks), step)]
