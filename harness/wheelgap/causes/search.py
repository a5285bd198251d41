"""Which swaps to time next, until the gap is explained or nothing is left to try.

A trial swaps some differences, and times the sides with and without that swap. A block is a set of
differences that load only together, and a group is several blocks in one trial.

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

from wheelgap.causes.difference import Difference, Step, Swap
from wheelgap.causes.model import LEAST_SHARE
from wheelgap.causes.ranking import SUSPICIOUS, Ranking
from wheelgap.causes.shares import FEWEST_ROUNDS, Rounds, Variants
from wheelgap.causes.trials import LEAST_MOVED, Block, Trial
from wheelgap.errors import WheelgapError
from wheelgap.measure.schedule import Wanted

# Each trial costs a process in every round, so only this many differences get one of their own.
_MOST_SINGLES = 8
# A group has about this many members, and is split into this many parts.
_MOST_IN_GROUP = 4
# A library's functions are one cause, and their small gains show far sooner together. So one is
# swapped alone only with this much of the gap in the profile, and a group split with twice that.
_LARGE_FUNCTION = 0.25
# The gap is explained once confirmed shares cover this much of it.
_COVERED = 0.85
# Of a gap below this ratio, half is enough. The rest is then under a tenth of the time, and its
# parts are seldom large enough to be confirmed, however long they are timed.
_SMALL_RATIO, _COVERED_OF_SMALL = 1.2, 0.5
# Shares that add up to more than this, and beyond their error, overlap.
_OVERLAPPING = 1.08
# A share that is known to within this much needs no further round.
_NARROW_SHARE = 0.1
# The rounds for a trial that only sharpens the answer; for one that may add a cause to an
# explained gap; and for any trial at all.
_SHARPENING_ROUNDS, _ADDING_ROUNDS, MOST_ROUNDS = 4, 6, 16


class Timings(Protocol):
    """What the search may ask about one gap's variants, which are its sides and their hybrids."""

    @property
    def rounds(self) -> Rounds:
        """The times so far."""

    def variants(self, steps: Sequence[Step]) -> Variants:
        """The variants that run A and B after these steps. With none, those of the sides."""

    def failure(self, *variants: int) -> str | None:
        """Why one of these variants does not count."""


class Search:
    """One gap's trials. Ask for the `wanted` variants, time them, `update`, and so on to the end.

    - `trials` hold each difference once at most.
    - `together` swaps all the differences whose swaps work, at once.
    - `path` swaps the causes one after another, each with those before it left in place.
    """

    def __init__(
        self, timings: Timings, differences: Sequence[Difference], ranking: Ranking
    ) -> None:
        self._timings, self._ranking = timings, ranking
        self._by_id = {each.id: each for each in differences}
        self._swaps = functools.cache(self._find_swaps)
        self._variants = functools.cache(timings.variants)
        self._refusals: dict[Difference, str] = {}
        self._failed: set[Difference] = set()
        held = {d: ranking.held.get(d, SUSPICIOUS) for d in differences if d not in ranking.idle}
        ranked = sorted(held, key=held.__getitem__, reverse=True)
        least = {each: _LARGE_FUNCTION if each.kind == "function" else SUSPICIOUS for each in held}
        alone = [each for each in ranked if held[each] >= least[each]][:_MOST_SINGLES]
        self.trials = [Trial(((each,),)) for each in alone]
        self.trials += map(Trial, _groups([each for each in ranked if each not in alone]))
        self.together: Trial | None = None
        self.path: list[Trial] = []
        self.update()

    @property
    def is_covered(self) -> bool:
        """Whether the confirmed causes explain enough of the gap."""
        return sum(each.proven for each in self.trials) >= self._enough

    @property
    def _enough(self) -> float:
        """The share that confirmed causes must cover."""
        ratio = self._timings.rounds.ratio(self._variants(()))
        return _COVERED_OF_SMALL if ratio and ratio < _SMALL_RATIO else _COVERED

    def all(self) -> list[Trial]:
        """Every trial so far, with the parts of each."""
        roots = [*self.trials, *filter(None, [self.together]), *self.path]
        return [each for trial in roots for each in trial.with_parts()]

    def wanted(self) -> list[Wanted]:
        """The trials that are still open, the one that may settle most of the gap first."""
        found: list[Wanted] = []
        for trial in sorted(self._open(), key=self._expected_share, reverse=True):
            needed = FEWEST_ROUNDS - self._rounds(trial)
            is_under_way = 0 < needed < FEWEST_ROUNDS
            found.append(
                Wanted(self._needed_variants(trial), max(needed, 1), is_under_way=is_under_way)
            )
        return found

    def update(self) -> None:
        """Take in the samples so far, and plan the trials that follow from them."""
        steps = (
            self._split_groups,
            self._add_idle,
            self._add_together,
            self._add_other_side,
            self._add_path,
        )
        self._read_results()
        while any(step() for step in steps):
            self._read_results()

    def _read_results(self) -> None:
        """Replace the trials whose hybrids failed, and give each of the others its result."""
        while failed := self._next_failed():
            self._retry(*failed)
        for trial in (each for each in self.all() if not each.failure):
            trial.moved = self._timings.rounds.moved(
                self._variants(()), *self.before_and_after(trial)
            )

    # When a trial has had enough rounds.

    def _open(self) -> Iterator[Trial]:
        is_covered = self.is_covered
        return (each for each in self.all() if self._is_open(each, is_covered))

    def _is_open(self, trial: Trial, is_covered: bool) -> bool:
        """Whether a trial needs another round."""
        if trial.failure or (trial.parts and trial.share):
            return False
        rounds = self._rounds(trial)
        if not trial.moved:
            is_spare = (
                trial.is_optional and not rounds and self._expected_share(trial) < LEAST_SHARE
            )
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

    def _expected_share(self, trial: Trial) -> float:
        """How much more of the gap it may explain, by its samples or else by the profile."""
        if trial.moved:
            return 0.0 if trial.share else abs(trial.moved.share.value)
        return sum(self._ranking.claims.get(each, SUSPICIOUS) for each in trial.differences)

    def _needed_variants(self, trial: Trial) -> frozenset[int]:
        return frozenset(itertools.chain(self._variants(()), *self.before_and_after(trial)))

    def _rounds(self, trial: Trial) -> int:
        return self._timings.rounds.count(*self._needed_variants(trial))

    def _is_settled(self) -> bool:
        return not any(self._open())

    def _needs_more_causes(self) -> bool:
        """Whether much of the gap is open, and it stands out enough for more swaps to help."""
        timed = [each.moved for each in self.trials if each.moved]
        return not self.is_covered and (not timed or any(each.gap_is_clear for each in timed))

    # The steps. Each says whether it added a trial.

    def _split_groups(self) -> bool:
        """Split each group that moved the gap, to find which of its members did."""
        groups = (each for root in self.trials for each in root.with_parts() if each.blocks[1:])
        due = [
            each
            for each in groups
            if abs(each.share) >= (2 * _LARGE_FUNCTION if each.is_one_cause else SUSPICIOUS)
            if not each.parts
        ]
        for trial in due:
            trial.parts = [Trial(blocks, trial.choice) for blocks in _divided(trial.blocks)]
        return bool(due)

    def _add_idle(self) -> bool:
        """Swap the differences that look idle, if the others do not explain the gap."""
        tried = {each for trial in self.trials for each in trial.differences}
        idle = [each for each in self._by_id.values() if each not in tried]
        if not idle or not self._needs_more_causes():
            return False
        # Trials that are still open need not be waited for, if they will not cover the gap.
        running = [each for each in self.trials if not each.failure]
        expected = sum(each.moved.share.value if each.moved else math.inf for each in running)
        if expected >= self._enough and not self._is_settled():
            return False
        self.trials += [Trial(blocks, is_optional=True) for blocks in _groups(idle, len(idle))]
        return True

    def _add_together(self) -> bool:
        """Swap all the differences at once, in case they matter only in combination."""
        if self.together or not self._needs_more_causes() or not self._is_settled():
            return False
        if len(working := self._narrowest_working()) > 1 and _can_combine(working):
            self.together = Trial(tuple(block for trial in working for block in trial.blocks))
        return bool(self.together)

    def _add_other_side(self) -> bool:
        """Retry the swaps that moved nothing on the other side, if together they moved the gap.

        Where either of two causes is enough to slow a side, taking one away from the slower side
        changes nothing. Giving it to the faster side does.
        """
        if not self.together or not self._needs_more_causes() or not self._is_settled():
            return False
        beyond = self.together.share - sum(each.proven for each in self.trials)
        if beyond < LEAST_SHARE and not self.together.failure:
            return False
        blameless = (
            each for each in self._narrowest_working() if not each.share and not each.parts
        )
        due = [
            t for t in blameless if any(self._swaps(block)[t.choice + 1 :] for block in t.blocks)
        ]
        for trial in due:
            trial.parts = [Trial(trial.blocks, trial.choice + 1, is_optional=True)]
        return bool(due)

    def _add_path(self) -> bool:
        """Swap the causes one after another, if their shares add up to more than the gap."""
        causes = [each for trial in self.trials for each in trial.causes()]
        total = sum(each.share for each in causes)
        error = math.hypot(*(each.moved.share.error for each in causes if each.moved))
        if self.path or not causes[1:] or total <= max(_OVERLAPPING, 1 + error):
            return False
        if not self._is_settled() or not _can_combine(causes):
            return False
        # What others are measured after comes first, and otherwise the largest.
        causes.sort(key=lambda each: (len(self._earlier(each.differences)), -each.share))
        for at, each in enumerate(causes[1:], 1):
            self.path.append(Trial(each.blocks, each.choice, upon=tuple(causes[:at])))
        return True

    def _narrowest_working(self) -> list[Trial]:
        """The narrowest trials that did not fail, with each difference once at most."""

        def narrowest(trial: Trial) -> list[Trial]:
            if trial.is_one_cause or not trial.parts[1:]:
                return [trial]
            return [each for part in trial.parts for each in narrowest(part)]

        return [each for trial in self.trials for each in narrowest(trial) if not each.failure]

    # What to do about a hybrid that fails.

    def _next_failed(self) -> tuple[Trial, str] | None:
        """A trial whose hybrid cannot be made or did not run, with the reason.

        One that failed even without its own swap comes last, since the fault is another trial's.
        """
        found = []
        for trial in (each for each in self.all() if not each.failure):
            if unswappable := next((b for b in trial.blocks if not self._swaps(b)), None):
                return trial, self._refusals.get(unswappable[0], "The other side has no such file.")
            before, after = (
                self._timings.failure(*variants) for variants in self.before_and_after(trial)
            )
            found += [(bool(before), trial, reason) for reason in [before or after] if reason]
        return min(found, key=lambda each: each[0])[1:] if found else None

    def _retry(self, trial: Trial, reason: str) -> None:
        """Replace a trial that failed with the next thing to try, or record its failure.

        A group is split. A block gets its next swap, and when none is left, it is swapped together
        with the differences that it is tied to.
        """
        (block, *others), is_root = trial.blocks, trial in self.trials
        if others and is_root:
            self.trials.remove(trial)
            self.trials += [Trial(each, is_optional=True) for each in _divided(trial.blocks)]
        elif not others and not trial.upon and self._swaps(block)[trial.choice + 1 :]:
            trial.choice, trial.is_optional = trial.choice + 1, is_root
        elif is_root and (tied := self._tied_to(block)):
            self._merge({*block, *tied})
        else:
            trial.failure = reason
            self._failed.update(block if is_root else ())

    def _tied_to(self, block: Block) -> set[Difference] | None:
        """The fewest other differences that may let a block load, if swapped with it.

        Those whose own swaps have run are left out, since they are known to load without it.
        """
        apart = {d for each in self.trials if self._has_run(each) for d in each.differences}
        widening = itertools.zip_longest(*(each.ties for each in block), fillvalue=frozenset[str]())
        tied = ({self._by_id[name] for ids in ties for name in ids} for ties in widening)
        return next(filter(None, (each - apart - {*block} for each in tied)), None)

    def _has_run(self, trial: Trial) -> bool:
        works = not trial.failure and all(map(self._swaps, trial.blocks))
        return works and self._timings.rounds.count(*self.before_and_after(trial)[1]) > 0

    def _merge(self, members: set[Difference]) -> None:
        """Take these differences and their blocks out of their trials, and into one new block."""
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

    # From a trial to its variants.

    def steps_before(self, trial: Trial) -> list[Step]:
        """The swaps that are in place while a trial is measured."""
        swapped = [each for one in (*trial.upon, trial) for each in one.differences]
        steps = [(d, edit) for d in self._earlier(swapped) for edit in self._swaps((d,))[0]]
        return steps + [step for each in trial.upon for step in self._steps(each)]

    def before_and_after(self, trial: Trial) -> tuple[Variants, Variants]:
        """A trial's variants without its swap, and with it."""
        steps, own = self.steps_before(trial), self._steps(trial)
        trial.edits = tuple(edit for _, edit in own)
        trial.doubt = self._doubt(trial.edits)
        return self._variants(tuple(steps)), self._variants((*steps, *own))

    def _steps(self, trial: Trial) -> list[Step]:
        """The edits of a trial's present swap, each with the difference that it is for."""
        return [
            (each, edit)
            for block in trial.blocks
            for swap in [self._swaps(block)[min(trial.choice, len(self._swaps(block)) - 1)]]
            for each in block
            for edit in swap
            if any(edit in one for one in self._swaps((each,)))
        ]

    def _doubt(self, edits: Swap) -> str | None:
        """Why these edits would rule nothing out, even if they moved nothing."""
        if self._ranking.has_children and any(each.is_in_memory for each in edits):
            return "it is made in memory, which child processes do not see"
        return "a build may ignore it" if any(each.may_be_ignored for each in edits) else None

    def _earlier(self, differences: Sequence[Difference]) -> list[Difference]:
        """The other differences that are swapped before these are measured."""
        found = dict.fromkeys(each for one in differences for each in self._prerequisites(one))
        return [each for each in found if each not in differences]

    def _prerequisites(self, difference: Difference) -> Iterator[Difference]:
        for each in filter(None, map(self._by_id.get, difference.after)):
            if each not in self._ranking.idle and each not in self._failed and self._swaps((each,)):
                yield from (*self._prerequisites(each), each)

    def _find_swaps(self, block: Block) -> Sequence[Swap]:
        """A block's swaps, the best first. Several differences are all swapped on one side."""
        if not block[1:]:
            try:
                return block[0].swaps()
            except WheelgapError as error:
                self._refusals[block[0]] = str(error)
                return ()
        own = list(filter(None, (self._swaps((each,)) for each in block)))
        return [
            tuple(edit for swaps in own for edit in _on_side(at, swaps))
            for at in (self._ranking.slow_first if own else ())
        ]


def _on_side(side: int, swaps: Sequence[Swap]) -> Swap:
    """The best of a difference's swaps that edits this side, or else its best of all."""
    return next((each for each in swaps if each[0].side == side), swaps[0])


def _can_combine(trials: Sequence[Trial]) -> bool:
    """Whether their swaps can be made at once. That of a build's input replaces the whole wheel."""
    return sum(each.kind == "input" for trial in trials for each in trial.differences) < 2


def _groups(differences: Sequence[Difference], size: int = 0) -> Iterator[tuple[Block, ...]]:
    """Differences of one kind that are measured after the same others can share a trial.

    Without a `size`, groups are small, but grow so that there are only a few of each kind.
    Functions are always one group.
    """

    def group_key(difference: Difference) -> tuple[str, tuple[str, ...]]:
        return difference.kind, difference.after

    for (kind, _), alike in itertools.groupby(sorted(differences, key=group_key), group_key):
        blocks = tuple((each,) for each in alike)
        small = max(_MOST_IN_GROUP, math.ceil(len(blocks) / _MOST_IN_GROUP))
        step = size or (len(blocks) if kind == "function" else small)
        yield from (blocks[at : at + step] for at in range(0, len(blocks), step))


def _divided(blocks: tuple[Block, ...]) -> list[tuple[Block, ...]]:
    """A group in a few parts. Halving it would take more rounds, which cost more than variants."""
    step = math.ceil(len(blocks) / _MOST_IN_GROUP)
    return [blocks[at : at + step] for at in range(0, len(blocks), step)]
