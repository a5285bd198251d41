"""Picks the causes: the differences whose swaps moved the gap, or else those a profile blames."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wheelgap.causes.descriptions import Draft, describe, owns
from wheelgap.causes.difference import Sides, title
from wheelgap.causes.model import LEAST_SHARE, Estimate, Experiment, of_experiment, of_gap
from wheelgap.causes.profiles import Profiles, Slice
from wheelgap.causes.trials import Block, Trial

_TELL_APART = "Raise --budget, to tell these differences apart"


@dataclass(frozen=True)
class Evidence:
    """A gap's sides and profiles: of all its processes together, and of `each` pair of them."""

    sides: Sides
    profiles: Profiles | None = None
    each: Sequence[Profiles] = ()


def from_swaps(known: Evidence, trials: Sequence[Trial]) -> Iterator[Draft]:
    """A cause for each trial that moved the gap, the narrowest first.

    What a group moved beyond the shares of its parts is a likely cause of its other members.
    """
    for trial in trials:
        yield from (parts := list(from_swaps(known, trial.parts)))
        cleared = [t for t in trial.parts if t.outcome == "cleared" and not trial.is_one_cause]
        settled = {one for each in parts for one in each.differences}
        settled |= {one for each in cleared for one in each.differences}
        members = tuple(each for each in trial.differences if each not in settled)
        if not (trial.share and trial.moved and members):
            continue
        share = beyond(trial.moved.share, parts)
        # Parts that overlap move more than their group, which is not the other members' doing.
        if not parts or (share.leaves_out_zero and share.value * trial.share > 0):
            cause = describe(known.sides, known.profiles, members, share.value)
            if not trial.is_one_cause:
                cause = replace(cause, status="likely")
                cause = replace(cause, remedy=_TELL_APART, advice=None) if members[1:] else cause
            yield _measured(cause, share, trial)


def from_profiles(known: Evidence, blocks: Sequence[Block], left: float) -> Iterator[Draft]:
    """A likely cause for each block whose code holds some of the gap in every profile.

    Earlier blocks claim their code first. Together they get no more than the share that is `left`.
    """
    if not known.profiles:
        return
    unclaimed, slow = Slice.of(known.profiles), known.sides.slow
    for block in blocks:
        is_own = functools.partial(owns, block)
        own, rest = unclaimed.split(is_own)
        parts = [Slice.of(each, is_own) for each in known.each]
        if not all(each.stands_out and each.share > 0 for each in (own, *parts)):
            continue
        if (share := min(own.share, left)) >= LEAST_SHARE:
            unclaimed, left = rest, left - share
            cause = describe(known.sides, known.profiles, block, share)
            # No swap has shown that the slower side can do without it.
            if all(each.is_only_on(slow) for each in block):
                remedy = f"Find out what calls {title(block)} in {'AB'[slow]}"
                cause = replace(cause, remedy=remedy, advice=None)
            yield replace(cause, status="likely")


def along_path(causes: Sequence[Draft], path: Sequence[Trial]) -> list[Draft]:
    """The causes, each with the share that it adds to those before it on the search's path.

    They stay as they are unless the whole path was timed.
    """
    by_members = {frozenset(each.differences): each for each in causes}
    for trial in path:
        members = frozenset(trial.differences)
        if trial.failure or not trial.moved or not (cause := by_members.get(members)):
            return list(causes)
        earlier = title([each.differences[0] for each in trial.upon])
        cause = cause.remarking(f"measured after {earlier}; alone it moves {cause.share:.0%}")
        by_members[members] = _measured(cause, trial.moved.share, trial)
    return list(by_members.values())


def beyond(whole: Estimate, causes: Sequence[Draft]) -> Estimate:
    """A share, less those that swaps gave to some causes."""
    parts = [(each.share, each.interval[1]) for each in causes if each.share and each.interval]
    value = whole.value - sum(share for share, _ in parts)
    half = math.hypot(whole.error, *(high - share for share, high in parts))
    return Estimate(value, value - half, value + half)


def experiment(trial: Trial) -> Experiment:
    """A trial as the record that is stored and shown."""
    component, subject = trial.differences[0].component, title(trial.differences)
    changed = sorted({"AB"[edit.side] for edit in trial.edits})
    change = f"{subject} swapped" + (f" on {' and '.join(changed)}" if changed else "")
    if trial.upon:
        change += f" after {title([each.differences[0] for each in trial.upon])}"
    if trial.failure or not (moved := trial.moved):
        detail = trial.failure or "the time ran out; raise --budget"
        return Experiment(component, subject, change, trial.outcome, detail)
    a, b, changed_a, changed_b = (sum(each) / len(each) for each in moved.samples)
    before, after = (of_gap(gap, moved.measure, a) for gap in (b - a, changed_b - changed_a))
    detail = f"the gap went from {before} to {after} ({moved.rounds} rounds)"
    if trial.outcome == "no effect":
        change += f" ({trial.doubt})"
    share = moved.share if moved.gap_is_clear else None
    return Experiment(component, subject, change, trial.outcome, detail, share, moved.samples)


def _measured(cause: Draft, share: Estimate, trial: Trial) -> Draft:
    evidence = of_experiment(experiment(trial)), *cause.evidence
    return replace(cause, share=share.value, interval=(share.low, share.high), evidence=evidence)
