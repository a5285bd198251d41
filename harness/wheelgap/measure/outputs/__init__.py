"""Whether two sides compute the same thing."""

from collections.abc import Sequence
from dataclasses import replace

from wheelgap.measure.model import Outputs
from wheelgap.measure.outputs import differences
from wheelgap.measure.outputs.differences import unknown
from wheelgap.measure.outputs.samples import Sample


def compare(a: Sequence[Sample | str], b: Sequence[Sample | str]) -> Outputs:
    """Whether two sides' outputs are equal. A side with no sample gives the reason instead.

    The samples come from separate processes. Outputs count as different only if each side gave its
    own twice.
    """
    for sample in (*a, *b):
        if isinstance(sample, str):
            return unknown(sample)
    firsts, seconds = ([s for s in side if isinstance(s, Sample)] for side in (a, b))
    main = _repeatable(firsts, seconds)
    networks = [
        [Sample(s.network, differences.NETWORK) for s in side if s.network is not None]
        for side in (firsts, seconds)
    ]
    return _together(main, _repeatable(*networks)) if all(networks) else main


def _together(main: Outputs, network: Outputs) -> Outputs:
    def both(one: bool | None, other: bool | None) -> bool | None:
        return False if False in (one, other) else one and other

    return replace(
        main,
        equal=both(main.equal, network.equal),
        identical=both(main.identical, network.identical),
        summary=f"the pipeline's {main.summary}; the network's {network.summary}",
    )


def _repeatable(firsts: list[Sample], seconds: list[Sample]) -> Outputs:
    between = _difference(firsts[0], seconds[0])
    if between.equal is not False:
        return between
    if min(len(firsts), len(seconds)) < 2:
        return unknown("they differ, but there was no time to see whether each repeats itself")
    if any(_difference(side[0], side[1]).equal is False for side in (firsts, seconds)):
        return unknown("the output changes from run to run, so it is not seeded")
    return _allowing_for_draws(between, firsts[0], seconds[0])


def _allowing_for_draws(between: Outputs, a: Sample, b: Sample) -> Outputs:
    """Two generators give two sets of random crops, which says nothing about either's code."""
    if a.unrandomised is None or b.unrandomised is None:
        return between
    rest = _difference(Sample(a.unrandomised, a.unit), Sample(b.unrandomised, b.unit))
    without = f"without the random steps, {rest.summary}"
    if rest.equal and a.generator != b.generator:
        return unknown(
            f"{a.generator} and {b.generator} augment differently from one seed; {without}"
        )
    return replace(between, summary=f"{between.summary}; {without}")


def _difference(a: Sample, b: Sample) -> Outputs:
    return differences.between(a.values, b.values, a.unit)
