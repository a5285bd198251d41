"""One measured gap, seen as two sides."""

from dataclasses import dataclass

from wheelgap.measure.model import Comparison, Job, Observed, Side

A, B = 0, 1


@dataclass(eq=False)
class Case:
    """`comparison` is replaced as more rounds sharpen it. Its slower side stays the same."""

    comparison: Comparison

    @property
    def job(self) -> Job:
        return self.comparison.job

    @property
    def observed(self) -> tuple[Observed, Observed]:
        return self.comparison.a_observed, self.comparison.b_observed

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.observed[A].side, self.observed[B].side

    @property
    def slow(self) -> int:
        return B if self.comparison.ratio < 1 else A

    @property
    def seconds(self) -> tuple[float, float]:
        return self.comparison.a_seconds, self.comparison.b_seconds

    @property
    def difference(self) -> float:
        return self.seconds[B] - self.seconds[A]
