"""Fills the fields that an earlier release did not store, from the sentences that it did."""

from dataclasses import replace
from typing import TypeVar

from wheelgap.causes.bisection.model import Bisected
from wheelgap.causes.model import Cause, Gap
from wheelgap.gate.model import Result
from wheelgap.measure.model import Comparison, Observed
from wheelgap.report.run_record import Measurements, Run
from wheelgap.system.secrets import redact

AnyGap = TypeVar("AnyGap", bound=Gap)

# As releases 0.1 and 0.2 worded them.
_LEFT_OUT = "Left out of the data"
_OUT_OF_TIME = ("the run's time was used up.", "timing took all the time. Raise --budget.")


def upgrade(
    stored: Run | Measurements | Result | Bisected,
) -> Run | Measurements | Result | Bisected:
    """The same record. One that this release stored comes back unchanged."""
    comparisons = tuple(map(_comparison, stored.comparisons))
    if isinstance(stored, Result):
        return replace(stored, comparisons=comparisons)
    if isinstance(stored, Bisected):
        return replace(stored, comparisons=comparisons, steps=tuple(map(_gap, stored.steps)))
    new = replace(stored, comparisons=comparisons, gaps=tuple(map(_gap, stored.gaps)))
    return _with_cells(new) if isinstance(new, Run) else new


def _with_cells(run: Run) -> Run:
    """Up to 0.2, only a side's label told its cell: `ID@name=value`."""

    def cell_of(label: str) -> str:
        # Masked first: cut at its @, an address would no longer be known to hold a password.
        return redact(label).partition("@")[0]

    def observed(old: Observed) -> Observed:
        cell = old.side.cell or cell_of(old.side.label)
        return replace(old, side=replace(old.side, cell=cell))

    def comparison(old: Comparison) -> Comparison:
        a, b = observed(old.a_observed), observed(old.b_observed)
        return replace(old, a_observed=a, b_observed=b)

    return replace(
        run,
        comparisons=tuple(map(comparison, run.comparisons)),
        gaps=tuple(replace(gap, comparison=comparison(gap.comparison)) for gap in run.gaps),
        skipped=tuple(replace(old, cell=old.cell or cell_of(old.target)) for old in run.skipped),
    )


def _comparison(old: Comparison) -> Comparison:
    said = tuple(note for note in old.notes if note.startswith(_LEFT_OUT))
    return replace(old, left_out=old.left_out or said)


def _gap(old: AnyGap) -> AnyGap:
    said = any(note.endswith(_OUT_OF_TIME) for note in old.notes)
    return replace(
        old,
        comparison=_comparison(old.comparison),
        causes=tuple(map(_cause, old.causes)),
        out_of_time=old.out_of_time or said,
    )


def _cause(old: Cause) -> Cause:
    if old.detail:
        return old
    subject, colon, detail = old.summary.partition(": ")
    return replace(old, subject=subject, detail=detail) if colon else replace(old, detail=subject)
