"""Causes: the differences whose swaps moved the gap, or else those that the profile blames."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wheelgap.causes import descriptions, reasons, remedies
from wheelgap.causes.difference import FILE_KINDS, Sides, contrast, title
from wheelgap.causes.model import (
    LEAST_SHARE,
    Cause,
    Estimate,
    Experiment,
    Spot,
    of_experiment,
    per_item,
)
from wheelgap.causes.profiles import Profiles, Slice
from wheelgap.causes.trials import Block, Trial

_TELL_APART = "Raise --budget, to tell these differences apart"


@dataclass(frozen=True)
class Evidence:
    """A gap's profiles: of all its processes together, and of each pair of them apart."""

    sides: Sides
    profiles: Profiles | None = None
    each: Sequence[Profiles] = ()


def from_swaps(known: Evidence, trials: Sequence[Trial]) -> Iterator[Cause]:
    """What a group moved beyond its parts' own shares is a cause of its other members."""
    for trial in trials:
        yield from (parts := list(from_swaps(known, trial.parts)))
        cleared = [each for each in trial.parts if each.outcome == "cleared" and not trial.is_whole]
        settled = {name for each in parts for name in each.differences}
        settled |= {d.id for each in cleared for d in each.differences}
        members = tuple(each for each in trial.differences if each.id not in settled)
        if not (trial.share and trial.moved and members):
            continue
        share = beyond(trial.moved.share, parts)
        # Parts that overlap move more than their group, which is not the other members' doing.
        if not parts or (share.leaves_out_zero and share.value * trial.share > 0):
            cause = _cause(known, members, share.value)
            yield replace(
                cause,
                status=cause.status if trial.is_whole else "likely",
                remedy=cause.remedy if trial.is_whole or not members[1:] else _TELL_APART,
                interval=(share.low, share.high),
                evidence=(of_experiment(experiment(trial)), *cause.evidence),
            )


def from_profiles(known: Evidence, blocks: Sequence[Block], left: float) -> Iterator[Cause]:
    """The blocks that were not swapped, where every profile places some of what is `left`."""
    if not known.profiles:
        return
    unclaimed = Slice.of(known.profiles, bool)
    for block in blocks:
        owns = functools.partial(_owns, block)
        own, rest = unclaimed.split(owns)
        parts = [Slice.of(each, owns) for each in known.each]
        if not all(each.stands_out and each.share > 0 for each in (own, *parts)):
            continue
        if (share := min(own.share, left)) >= LEAST_SHARE:
            unclaimed, left = rest, left - share
            cause = _cause(known, block, share)
            slow = known.sides.case.slow
            # No swap has shown that the slower side can do without it.
            if all(remedies.is_removal(each, slow) for each in block):
                cause = replace(cause, remedy=f"Find out what calls {title(block)} in {'AB'[slow]}")
            yield replace(cause, status="likely")


def along_path(causes: Sequence[Cause], path: Sequence[Trial]) -> list[Cause]:
    """The causes, each with the share that it adds to those before it, if all that was timed."""
    by_ids = {frozenset(each.differences): each for each in causes}
    for trial in path:
        ids = frozenset(each.id for each in trial.differences)
        if trial.failure or not trial.moved or not (cause := by_ids.get(ids)):
            return list(causes)
        share, earlier = trial.moved.share, title([each.differences[0] for each in trial.upon])
        order = f"(measured after {earlier}; alone it moves {cause.share:.0%})"
        by_ids[ids] = replace(
            cause.worded(cause.subject, f"{cause.detail} {order}"),
            share=share.value,
            interval=(share.low, share.high),
            evidence=(of_experiment(experiment(trial)), *cause.evidence),
        )
    return list(by_ids.values())


def beyond(whole: Estimate, causes: Sequence[Cause]) -> Estimate:
    """A share less those that swaps gave to some causes."""
    parts = [(each.share, each.interval[1]) for each in causes if each.share and each.interval]
    value = whole.value - sum(share for share, _ in parts)
    half = math.hypot(whole.error, *(high - share for share, high in parts))
    return Estimate(value, value - half, value + half)


def experiment(trial: Trial) -> Experiment:
    component, subject = trial.differences[0].component, title(trial.differences)
    changed = sorted({"AB"[swap.side] for swap in trial.swaps})
    change = f"{subject} swapped" + (f" on {' and '.join(changed)}" if changed else "")
    if trial.upon:
        change += f" after {title([each.differences[0] for each in trial.upon])}"
    if trial.failure or not (moved := trial.moved):
        detail = trial.failure or "the time ran out; raise --budget"
        return Experiment(component, subject, change, trial.outcome, detail)
    a, b, changed_a, changed_b = (sum(each) / len(each) for each in moved.samples)
    before, after = (per_item(gap, signed=True, like=a) for gap in (b - a, changed_b - changed_a))
    detail = f"the gap went from {before} to {after} ({moved.rounds} rounds)"
    if trial.outcome == "no effect":
        change += f" ({trial.doubt})"
    share = moved.share if moved.gap_is_clear else None
    return Experiment(component, subject, change, trial.outcome, detail, share, moved.samples)


def _cause(known: Evidence, members: Block, share: float) -> Cause:
    """`share` is negative where the difference favours the side that is slower on the whole."""
    worse = known.sides.case.slow if share > 0 else 1 - known.sides.case.slow
    own = part = None
    if known.profiles:
        own = part = Slice.of(known.profiles, functools.partial(_owns, members))
        if own.share / share < 0.5:
            # The time goes in code that they call, or in waiting. But where only a small part of
            # the gap is theirs, the rest of the profile is not.
            own, part = None, Slice.of(known.profiles, bool) if share >= 0.5 else None
    alike = {each.values: [m for m in members if m.values == each.values] for each in members}
    (values, first), *rest = alike.items()
    details = [contrast(*values), *(f"{title(same)}: {contrast(*v)}" for v, same in rest)]
    cause = Cause(
        members[0].component,
        "confirmed",
        share,
        "",
        tuple(reasons.evidence(part, worse)) if part else (),
        ". ".join(dict.fromkeys(each.remedies[1 - worse] for each in members)),
        differences=tuple(each.id for each in members),
    ).worded(title(first), "; ".join(details))
    if files := any(each.kind in FILE_KINDS for each in members):
        cause = descriptions.describe(known.sides, cause, members, own, worse)
    # A function, a patch or a feature says by its name where the time goes.
    says_place = part and (files or members[0].kind in ("setting", "version", "input"))
    place = reasons.from_profile(part, worse) if part and says_place else None
    return cause.worded(cause.subject, f"{cause.detail}; {place}") if place else cause


def _owns(members: Block, spot: Spot) -> bool:
    return any(each.owns and each.owns(spot) for each in members)
