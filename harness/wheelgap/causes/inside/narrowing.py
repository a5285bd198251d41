"""Which parts of a confirmed difference to swap next, until the fewest that hold its gap are known.

Like the search above it, it starts no process and reads no clock: each update follows these steps
afresh, as far as the samples so far allow.

1. Follow each lead to a set of parts that runs when swapped, on either side.
2. Shrink a set that moves the gap: to some of its pieces, or to what is left without one.
3. Prove what remains by more rounds, and by the same swap in the other direction.

One round is mostly enough to pass over a set. Only the last step confirms anything.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from wheelgap.causes.difference import Edit, Step
from wheelgap.causes.inside.parts import Lead, Part, Parts, Wave, ranked
from wheelgap.causes.search import Timings
from wheelgap.causes.shares import FEWEST_ROUNDS, Variants
from wheelgap.causes.trials import Trial
from wheelgap.errors import WheelgapError
from wheelgap.measure.schedule import Wanted
from wheelgap.system.text import some

# Of the share of what they lie in: parts count from the first, and explain it from the second.
_LEAST, _ENOUGH = 0.15, 0.7
# A swap must move this much of a share to bear it out. Causes that multiply move the gap far less
# when given to the faster side than when taken from the slower.
_BEARING_OUT = 0.25
# A swap that moves this much more than the whole gap may have left some of the work undone.
_TOO_MUCH = 1.25
# A lead that holds this much in the profile is swapped both ways at once, which saves a round.
_PROMISING = 0.5
# A set of parts that may run apart is cut into this many pieces.
_PIECES = 4
# Each trial costs a process, so a round has only this many besides the proofs.
_MOST_AT_ONCE = 8
_MOST_ROUNDS = 8
# A round costs more than a hybrid that fails, so after a failure this many are tried at once.
_AFTER_FAILURE = 3

# Why parts that moved the gap are not confirmed:
# - `unproven`: their rounds are too few, or too noisy.
# - `one way`: they are needed for the gap, but the other direction does not show it.
# - `unchecked`: the other direction does not run, and nothing else bears this one out.
# - `caller`: they lead to another change, which their swap may merely pass by.
Doubt = Literal["unproven", "one way", "unchecked", "caller"]


@dataclass(frozen=True)
class Found:
    """Parts whose `trial` on one `side` moved the gap. With no `doubt`, they are confirmed.

    `is_final` says that nothing narrower is left to try, and `is_fewest` that no part can be left
    out. Without one of those in `acting`, the rest run but no longer move the gap.
    `reverse` is the swap in the other direction.
    """

    parts: Parts
    side: int
    trial: Trial
    is_final: bool = True
    is_fewest: bool = True
    acting: Parts = frozenset()
    reverse: Trial | None = None
    doubt: Doubt | None = "unproven"

    @property
    def share(self) -> float:
        return _value(self.trial)


class Narrowing:
    """Ask for the `wanted` variants, time them, `update`, and so on. `found` is the result so far.

    `whole` is the confirmed trial, and `before` are the steps that it was measured after.
    `checks_output` says that a hybrid with another output fails.
    """

    def __init__(
        self,
        timings: Timings,
        whole: Trial,
        before: Sequence[Step],
        waves: Sequence[Wave],
        slow_first: tuple[int, int],
        *,
        checks_output: bool = False,
    ) -> None:
        self._timings, self._whole, self._before = timings, whole, tuple(before)
        self._waves, self._slow_first, self._checks_output = waves, slow_first, checks_output
        self._sides = timings.variants(())
        self._variants: dict[Trial, tuple[Variants, Variants]] = {}  # without its swap, and with
        self.trials: dict[tuple[Parts, int], Trial] = {}
        self.found: list[Found] = []
        self.update()

    def update(self) -> None:
        """Take in the samples so far, and plan the trials that follow from them."""
        for trial in self._variants:
            self._read(trial)
        self.found = []
        self._seeking, self._shrinking, self._proving = list[Trial](), list[Trial](), list[Trial]()
        for wave in self._waves:
            self._follow(wave(frozenset().union(*(each.parts for each in self.found))))
            if self._is_covered():
                self._seeking.clear()
            self._follow(list(self._passed_by()))
            if self._seeking or self._shrinking or self._is_covered():
                break
        self.found = sorted(map(self._judged, self.found), key=_by_weight)

    def wanted(self, *, explores: bool = True) -> list[Wanted]:
        """The proofs that are due, and the next sets to try.

        Unless it `explores`, the sets found so far are proven as they are.
        """
        due = [each for each in self.found if each.is_final or not explores]
        proofs = [t for each in due for t in (each.trial, each.reverse) if t in self._proving]
        further = list(dict.fromkeys([*self._shrinking, *self._seeking])) if explores else []
        return [
            Wanted(frozenset(self._sides).union(*self._variants[each]))
            for each in (*proofs, *further[:_MOST_AT_ONCE])
            if each
        ]

    def variants_of(self, trial: Trial) -> tuple[Variants, Variants]:
        """A trial's variants without its swap, and with it."""
        return self._variants[trial]

    def is_cleared(self, part: Part) -> bool:
        """Whether it was swapped, alone or with others, and moved little."""
        own = [each for (parts, _), each in self.trials.items() if part in parts and each.moved]
        return any(self._moves(each, self._least) is False for each in own)

    # Step 1: follow the leads.

    def _follow(self, leads: Sequence[Lead]) -> None:
        """Add what these leads find. Of two sets that share a part, the smaller is the better."""
        moving = [found for each in leads for found in self._working(each)]
        for parts, side, is_loose in sorted(moving, key=lambda each: len(each[0])):
            is_new = all(parts.isdisjoint(each.parts) for each in self.found)
            if is_new and (len(parts) == 1 or not self._is_covered()):
                self.found += self._narrowest(parts, side, is_loose)

    def _working(self, lead: Lead) -> Iterator[tuple[Parts, int, bool]]:
        """The lead's first set that runs, and its side, if that moves the gap."""
        attempts = [(each, side) for each in dict.fromkeys(lead.sets) for side in self._slow_first]
        for at, (parts, side) in enumerate(attempts):
            if (trial := self._trial(parts, side)).failure:
                continue
            if moves := self._moves(trial, self._least):
                yield parts, side, lead.is_loose
            elif moves is None:
                self._seeking.append(trial)
                is_promising = len(parts) == 1 and _held(parts) >= _PROMISING * self._share
                if not trial.moved and (at or is_promising):
                    spare = (
                        self._trial(*each)
                        for each in attempts[at + 1 : at + (_AFTER_FAILURE if at else 2)]
                    )
                    self._seeking += [each for each in spare if not each.failure and not each.moved]
            return
        if lead.is_loose and len(lead.sets[0]) > 1:
            for piece in _divided(lead.sets[0], _PIECES):
                yield from self._working(Lead([piece], is_loose=True))

    def _passed_by(self) -> Iterator[Lead]:
        """The changes that a swap may only have stopped calling."""
        for found in self.found:
            if found.is_final and self._bears_out(found, found.parts) is False:
                below = {each for part in found.parts for each in part.leads_to()} - found.parts
                yield from (Lead([frozenset([each])]) for each in ranked(below)[:2])

    def _is_covered(self) -> bool:
        doubted = ("one way", "unchecked", "caller")
        kept = [each for each in self.found if self._judged(each).doubt not in doubted]
        return sum(each.share for each in kept) >= _ENOUGH * self._share

    # Step 2: shrink.

    def _narrowest(
        self, parts: Parts, side: int, is_loose: bool, kept: Mapping[Part, bool] | None = None
    ) -> list[Found]:
        """The narrowest sets within one that moves the gap.

        `kept` are parts that a wider set could not do without, each with whether it ran without.
        """
        whole = Found(parts, side, self._trial(parts, side), is_fewest=len(parts) == 1)
        enough, kept = _ENOUGH * min(whole.share, self._share), dict(kept or {})
        if len(parts) == 1:
            inner = frozenset(next(iter(parts)).parts())
            sets = [*self._shortcuts(inner), inner]
            return self._first_that_keeps(whole, sets, enough, None) or [whole]
        moving: list[Parts] = []
        if is_loose:
            pieces = {each: self._trial(each, side) for each in _divided(parts, _PIECES)}
            moving = [each for each in pieces if self._moves(pieces[each], self._least)]
            if sum(_value(pieces[each]) for each in moving) >= enough:
                return [found for each in moving for found in self._narrowest(each, side, True)]
            if self._waits(list(pieces.values()), self._least):
                return [replace(whole, is_final=False)]
        unknown = parts.difference(kept)
        rests = {each: self._trial(parts - each, side) for each in _divided(unknown, _MOST_AT_ONCE)}
        for piece, rest in rests.items():
            if len(piece) == 1 and self._moves(rest, enough) is False:
                kept |= dict.fromkeys(piece, not rest.failure)
        if spare := [each for each in rests if self._moves(rests[each], enough)]:
            smaller = [parts.difference(*spare), parts - spare[-1]]
            return self._first_that_keeps(whole, smaller, enough, kept)
        if self._waits(list(rests.values()), enough):
            return [replace(whole, is_final=False)]
        if kept.keys() >= parts:
            return [replace(whole, is_fewest=True, acting=frozenset(filter(kept.get, parts)))]
        return [found for each in moving for found in self._narrowest(each, side, True)] or [whole]

    def _shortcuts(self, parts: Parts) -> Iterator[Parts]:
        """Builds are slow and may fail, so the profile's choice goes first, from the narrowest."""
        for part in ranked(parts)[:1]:
            if part.is_built and part.held >= _PROMISING * self._share:
                yield from self._shortcuts(frozenset(part.parts()))
                yield frozenset([part])

    def _first_that_keeps(
        self, whole: Found, sets: Sequence[Parts], enough: float, kept: Mapping[Part, bool] | None
    ) -> list[Found]:
        """Go on with the first set that moves enough. Without `kept`, its parts are loose."""
        for parts in filter(None, sets):
            if self._waits([trial := self._trial(parts, whole.side)], enough):
                if kept and kept.keys() >= parts:  # It will be the last, so its proof can begin.
                    self._waits([self._trial(parts, 1 - whole.side)], _BEARING_OUT * whole.share)
                return [replace(whole, is_final=False)]
            if self._moves(trial, enough):
                return self._narrowest(parts, whole.side, kept is None, kept)
        return []

    def _waits(self, trials: Sequence[Trial], least: float) -> bool:
        undecided = [each for each in trials if self._moves(each, least) is None]
        self._shrinking += undecided
        return bool(undecided)

    # Step 3: prove.

    def _judged(self, found: Found) -> Found:
        """The same, with its swap in the other direction and what doubt there is left."""
        parts, both_ways = found.parts, self._bears_out(found, found.parts)
        needed = [each.parts for each in self.found if self._bears_out(each, each.parts) is False]
        others = frozenset[Part]().union(*needed) - parts
        doubt: Doubt | None = None
        if not both_ways and any(each in others for part in parts for each in part.leads_to()):
            doubt = "caller"
        elif both_ways is False and not self._trial(parts, 1 - found.side).failure:
            # Where several changes are all needed, only all of them together bring the gap.
            both_ways = self._bears_out(found, parts := parts | others)
            doubt = "one way" if both_ways is False else None
        elif both_ways is False and not self._stands_alone(found):
            doubt = "unchecked"
        reverse = self._trial(parts, 1 - found.side)
        is_shown = bool(reverse.moved and both_ways and reverse.moved.share.low > 0)
        is_shown = is_shown and _rounds(reverse) >= FEWEST_ROUNDS
        if found.trial.outcome != "confirmed" and _rounds(found.trial) < _MOST_ROUNDS:
            self._proving.append(found.trial)
        if both_ways is not False and not is_shown and _rounds(reverse) < _MOST_ROUNDS:
            self._proving.append(reverse)
        is_proven = found.trial.share > 0 and (is_shown or self._stands_alone(found))
        return replace(found, reverse=reverse, doubt=doubt or (None if is_proven else "unproven"))

    def _bears_out(self, found: Found, parts: Parts) -> bool | None:
        """Whether these parts move the gap when they are swapped in the other direction."""
        if not found.is_final:
            return None
        return self._moves(self._trial(parts, 1 - found.side), _BEARING_OUT * found.share)

    def _stands_alone(self, found: Found) -> bool:
        """Whether one direction is proof enough.

        The slower side must evidently still do the work. The faster one may be slowed by a mere
        misfit of old and new code, which only the profile tells from the change itself.
        """
        assert found.trial.moved
        if found.trial.moved.share.low > _TOO_MUCH * max(self._share, 1):
            return False
        is_spliced = any(each.kind in ("function", "code") for each in found.parts)
        does_work = found.side == self._slow_first[0] and (self._checks_output or not is_spliced)
        return does_work or _held(found.parts) >= _BEARING_OUT * found.share

    # From parts to their trial.

    @property
    def _share(self) -> float:
        return _value(self._whole)

    @property
    def _least(self) -> float:
        return _LEAST * self._share

    def _moves(self, trial: Trial, least: float) -> bool | None:
        """Whether it moves that much of the gap. None while another round may say otherwise."""
        if trial.failure or not trial.moved:
            return False if trial.failure else None
        share = trial.moved.share
        least = max(least, share.error / 2) if trial.moved.rounds >= FEWEST_ROUNDS else least
        is_close = abs(share.value - least) < share.error / 2
        return None if is_close and trial.moved.rounds < FEWEST_ROUNDS else share.value >= least

    def _trial(self, parts: Parts, side: int) -> Trial:
        if (parts, side) not in self.trials:
            members, outer = ranked(parts), self._whole.differences[0]
            named = replace(outer, subject=some([each.title for each in members], 4))
            trial = self.trials[parts, side] = Trial(((named,),))
            try:
                trial.edits = tuple(swap(own, side) for swap, own in _by_swap(members).items())
                controls = [swap((), side) for swap in {e.swap for e in members if e.is_built}]
                before, after = (
                    self._timings.variants([*self._before, *((outer, each) for each in edits)])
                    for edits in (controls, trial.edits)
                )
                self._variants[trial] = before, after
                self._read(trial)
            except WheelgapError as error:
                trial.failure = str(error)
        return self.trials[parts, side]

    def _read(self, trial: Trial) -> None:
        (before, after), rounds = self._variants[trial], self._timings.rounds
        trial.failure = self._timings.failure(*before, *after)
        trial.moved = None if trial.failure else rounds.moved(self._sides, before, after, fewest=1)


def _by_weight(found: Found) -> float:
    """The largest share first. An unproven one goes by the low end of its interval."""
    moved = found.trial.moved
    return -moved.share.low if moved and found.doubt == "unproven" else -found.share


def _value(trial: Trial) -> float:
    return trial.moved.share.value if trial.moved else 0.0


def _rounds(trial: Trial) -> int:
    return trial.moved.rounds if trial.moved else 0


def _held(parts: Parts) -> float:
    return sum(max(each.held, 0) for each in parts)


def _by_swap(parts: Sequence[Part]) -> dict[Callable[[Sequence[Part], int], Edit], list[Part]]:
    return {each.swap: [one for one in parts if one.swap == each.swap] for each in parts}


def _divided(parts: Parts, count: int) -> list[Parts]:
    """At most that many pieces, the most suspicious first."""
    members, size = ranked(parts), math.ceil(len(parts) / count) or 1
    return [frozenset(members[at : at + size]) for at in range(0, len(members), size)]
