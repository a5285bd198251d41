"""The swaps that confirmed a gap's causes, in a form that another workload can be timed under."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wheelgap.causes.inside.descent import Descent
from wheelgap.causes.model import Cause
from wheelgap.causes.search import Search
from wheelgap.causes.shares import Variants
from wheelgap.measure.model import Side
from wheelgap.measure.variants import VariantSet
from wheelgap.measure.workers.overlay import Overlay


@dataclass(frozen=True)
class Recipe:
    """How to make one variant again: a side as it is, or a hybrid of the side at index `like`."""

    side: Side
    like: int
    overlay: Overlay | None

    def variant(self, runner: VariantSet, sides: list[int]) -> int:
        """Its number in a runner that has the two sides under these numbers."""
        own, other = sides[self.like], sides[1 - self.like]
        if self.overlay:
            return runner.add_hybrid(self.side, own, self.overlay)
        same = [at for at in (own, other) if runner.sides[at] == self.side]
        return (same or runner.join([self.side, runner.sides[other]]))[0]


@dataclass(frozen=True, eq=False)
class Proof:
    """One swap: A's and B's variants `before` it and `after` it.

    `cause` names what it swaps, and holds only the changes that it confirmed. One that `is_wide`
    swaps a whole release, in which no part was singled out.
    """

    cause: Cause
    before: tuple[Recipe, Recipe]
    after: tuple[Recipe, Recipe]
    is_wide: bool = False


def of(
    causes: Sequence[Cause], search: Search, descent: Descent | None, runner: VariantSet
) -> Iterator[Proof]:
    """The narrowest swaps that confirmed these causes."""

    def recipes(variants: Variants) -> tuple[Recipe, Recipe]:
        a, b = (
            Recipe(runner.sides[at], like, runner.overlays.get(at))
            for like, at in enumerate(variants)
        )
        return a, b

    for trial in (each for root in search.trials for each in root.causes()):
        ids = {each.id for each in trial.differences}
        cause = next(
            (c for c in causes if c.status == "confirmed" and ids == {*c.differences}), None
        )
        if not cause:
            continue
        changes = [each for each in cause.changes if each.status == "confirmed"]
        narrowing = descent.narrowing_of(trial) if descent else None
        narrower = [each for each in narrowing.found if not each.doubt] if narrowing else []
        for found in narrower:
            assert narrowing
            names = {(each.file, name) for each in found.parts for name in (each.name, None)}
            own = tuple(each for each in changes if (each.file, each.function) in names)
            subject = f"the change to {found.trial.differences[0].subject}"
            before, after = map(recipes, narrowing.variants_of(found.trial))
            yield Proof(replace(cause, subject=subject, changes=own), before, after)
        if not narrower:
            before, after = map(recipes, search.before_and_after(trial))
            is_wide = any(each.kind in ("release", "sources") for each in trial.differences)
            own = () if is_wide else tuple(changes)
            yield Proof(replace(cause, changes=own), before, after, is_wide)
