"""A run's closing line: the fastest built wheel that may ship, and how to build it elsewhere."""

from collections.abc import Sequence

from wheelgap.measure.model import Comparison
from wheelgap.report.document import Block, Fold, Group, Paragraph, Span, Verbatim
from wheelgap.report.run_record import Recommendation, Run
from wheelgap.system.text import counted, some, speed_interval, speed_ratio

# The line gives the reasons for so many cells. The JSON has them all.
_MOST_REASONS = 3


def line(run: Run | None) -> list[Block]:
    """One paragraph; none unless the run timed a built wheel against a published one."""
    if not run or run.passed_over is None:
        return []
    # The cells that were timed again come last, and are the ones that came closest.
    reasons = [f"{cell}: {why}" for cell, why in reversed(run.passed_over.items())]
    listed = "; ".join(reasons[:_MOST_REASONS])
    listed += f"; and {len(reasons) - _MOST_REASONS} more." if reasons[_MOST_REASONS:] else "."
    if not (best := run.recommended):
        return [Paragraph((Span("none.", "strong"), f"Passed over: {listed}"), "Recommended")]
    others = f"Passed over: {listed}" if reasons else ""
    return [Paragraph((Span(f"{best.cell},", "strong"), _gain(run, best), others), "Recommended")]


def settings(run: Run | None) -> list[Block]:
    """What to add to the files of cibuildwheel and of a conda recipe for the recommended build."""
    if not (run and (best := run.recommended) and best.settings):
        return []
    files: list[Block] = [
        Group(Span(name, "name"), [Verbatim(text, "command")])
        for name, text in best.settings.items()
    ]
    title = f"To build {best.cell} with cibuildwheel, or in a conda recipe"
    return [Fold("Its settings for cibuildwheel and conda", [Group(title, files)])]


def _gain(run: Run, best: Recommendation) -> str:
    fresh = best.comparisons
    work = fresh[0].title if len(fresh) == 1 else f"{counted(len(fresh), 'workload')} together"
    gain = f"{speed_ratio(best.ratio)} {speed_interval(best.ratio, best.interval)}"
    said = [f"{gain} as {best.baseline} on fresh samples of {work}."]
    if slower := _slower(best, [*fresh, *run.comparisons]):
        said.append(f"It is slower in {some(slower)}.")
    if all(each.job.suite for each in fresh):
        said.append("Only the benchmarks' own assertions checked its output.")
    if best.only_on_training:
        said.append("It was timed only on what it was trained on, so other inputs may gain less.")
    return " ".join(said)


def _slower(best: Recommendation, comparisons: Sequence[Comparison]) -> list[str]:
    """Where it lost to the published wheel, also in what did not choose it."""
    losses = {(best.baseline, best.cell): "slower", (best.cell, best.baseline): "faster"}
    names = (
        each.title + f" on {each.threads} threads" * (each.threads > 1)
        for each in comparisons
        if losses.get((each.a, each.b)) == each.verdict
    )
    return list(dict.fromkeys(names))
