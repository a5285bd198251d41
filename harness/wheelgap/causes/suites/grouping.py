"""Whether the swaps that explain one benchmark explain others too, by timing those under them."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import monotonic

from wheelgap.causes.explaining import unexplained
from wheelgap.causes.model import Cause, Gap
from wheelgap.causes.proofs import Proof, Recipe
from wheelgap.causes.shares import FEWEST_ROUNDS, Moved, Rounds, Variants
from wheelgap.causes.trials import Trial
from wheelgap.causes.usage.excesses import without_leaking_remedies
from wheelgap.measure.model import Comparison
from wheelgap.measure.session import Ask
from wheelgap.measure.suites.runner import SuiteRunner
from wheelgap.system import progress
from wheelgap.system.text import counted

# A benchmark needs no search of its own once the swaps move this much of its gap.
ENOUGH = 0.7
# Each variant's turns at a benchmark in one round, and the most rounds that one gets.
_SECONDS, _MOST_ROUNDS = 0.06, 8

# For each round, the seconds per call of each variant.
_Times = list[dict[int, float]]


def explained_by(
    lead: Gap, proofs: Sequence[Proof], suite: Ask, others: Sequence[Comparison], seconds: float
) -> dict[str, Gap]:
    """The gaps of those other benchmarks that the lead's swaps explain, by name."""
    deadline = monotonic() + seconds
    title = f"Trying the cause of {lead.workload} on {counted(len(others), 'other benchmark')}"
    with contextlib.closing(SuiteRunner((), suite.job)) as runner, progress.step(title):
        a, b = sides = runner.join([suite.a, suite.b])
        made: dict[str, int] = {}

        def variants(recipes: tuple[Recipe, Recipe]) -> Variants:
            for each in (each for each in recipes if repr(each) not in made):
                made[repr(each)] = each.variant(runner, sides)
            return made[repr(recipes[0])], made[repr(recipes[1])]

        swaps = {each: (variants(each.before), variants(each.after)) for each in proofs}
        wanted = {a, b, *made.values()}
        times: dict[str, _Times] = {runner.suite.id_of(each.workload): [] for each in others}
        while due := [name for name in times if _is_open(times[name], (a, b), swaps)]:
            due = [name for name in due if not any(runner.obstacle(at, name) for at in wanted)]
            if not due or runner.failures or monotonic() > deadline:
                break
            with runner.collected(wanted, due) as running:
                for name, inner in runner.go_through(running, dict.fromkeys(due, wanted)):
                    inner.take_turns(wanted, _SECONDS)
                    times[name].append(inner.row.per_item(wanted))
        # A benchmark's own assertions are all that shows a hybrid to do the same work.
        found = (
            _gap(each, lead, _moved(times[name], (a, b), swaps))
            for each, name in zip(others, times, strict=True)
            if not runner.failures and not any(runner.obstacle(at, name) for at in wanted)
        )
        return {each.workload: each for each in found if each}


def _moved(
    times: _Times, sides: Variants, swaps: Mapping[Proof, tuple[Variants, Variants]]
) -> dict[Proof, Moved]:
    rounds = Rounds(times)
    return {proof: moved for proof in swaps if (moved := rounds.moved(sides, *swaps[proof]))}


def _confirmed(moved: Mapping[Proof, Moved]) -> dict[Proof, Moved]:
    return {proof: each for proof, each in moved.items() if Trial((), moved=each).share > 0}


def _is_open(
    times: _Times, sides: Variants, swaps: Mapping[Proof, tuple[Variants, Variants]]
) -> bool:
    """Whether the swaps may be enough, and are not yet confirmed to be."""
    if not FEWEST_ROUNDS <= len(times) < _MOST_ROUNDS:
        return len(times) < FEWEST_ROUNDS
    moved = _moved(times, sides, swaps)
    proven = sum(each.share.value for each in _confirmed(moved).values())
    return proven < ENOUGH <= sum(max(each.share.high, 0) for each in moved.values())


def _gap(measured: Comparison, lead: Gap, moved: Mapping[Proof, Moved]) -> Gap | None:
    confirmed = _confirmed(moved)
    if (total := sum(each.share.value for each in confirmed.values())) < ENOUGH:
        return None
    # The lead's remedy leads to its faster side, and was tested as a whole.
    is_alike = (measured.ratio > 1) == (lead.ratio > 1) and len(confirmed) == len(moved)
    causes = (_cause(proof, each, lead.workload, is_alike) for proof, each in confirmed.items())
    gap = replace(
        unexplained(measured),
        causes=tuple(sorted(causes, key=lambda each: -(each.share or 0))),
        remedy=lead.remedy if is_alike else None,
        unexplained=1 - total,
        same_cause_as=lead.workload,
    )
    return without_leaking_remedies(gap)


def _cause(proof: Proof, moved: Moved, lead: str, has_remedy: bool) -> Cause:
    """Only what was swapped carries over. What the lead's profile pointed to does not."""
    share, detail = moved.share, f"as in {lead}"
    said = (
        f"With the swap that confirmed it there: {share.value:z.0%} of this gap "
        f"[{share.low:z.0%}, {share.high:z.0%}], in {counted(moved.rounds, 'round')}."
    )
    return replace(
        proof.cause,
        share=share.value,
        interval=(share.low, share.high),
        detail=detail,
        summary=f"{proof.cause.subject}: {detail}",
        evidence=(said,),
        remedy=proof.cause.remedy if has_remedy else f"See {lead}",
        changes=tuple(replace(each, share=share.value) for each in proof.cause.changes),
    )
