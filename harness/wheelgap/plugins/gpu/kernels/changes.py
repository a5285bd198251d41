"""Two GPU profiles compared per call, claiming no more than single runs can show."""

import math
from collections.abc import Iterator, Sequence

from wheelgap.plugin import MARGIN, KernelChange, KernelChanges, KernelVerdict, Usage
from wheelgap.plugins.gpu.kernels import Listing, Summary, matching, names

# Two runs of one program differ by several percent as a GPU's clocks move, which no single
# profile shows. So only a larger change counts.
LEAST_CHANGE = 0.1
_FEWEST_CALLS = 3
_STANDARD_ERRORS = 3


def compare(a: Summary, b: Summary, work: float | None = None) -> KernelChanges:
    """`work` is how many times as much B's profile covers; by default, the calls tell."""
    kernels, copies = matching.by_name(a.kernels, b.kernels), matching.by_name(a.copies, b.copies)
    notes = [f"{side} {note}" for side, each in (("A", a), ("B", b)) for note in each.notes]
    if work is None:
        work = matching.work_ratio(kernels)
        if work != 1:
            notes.append(
                f"B called most kernels {work:.3g}× as often, so its totals are scaled to A's run."
            )
    matching.pair_replacements(kernels, work)
    ranked = _ranked(kernels, work)
    notes += _other_conditions(a.kernels, b.kernels, ranked)
    return KernelChanges(ranked, _ranked(copies, work), work, tuple(notes))


def _ranked(matches: matching.Matches, work: float) -> tuple[KernelChange, ...]:
    a, b = matches.a.rows, matches.b.rows
    # Of two spellings, the longer is the one that was not cut.
    found = [_both(max(y, x, key=len), a[x], b[y], None, work) for x, y in matches.same.items()]
    found += [_both(y, a[x], b[y], x, work) for x, y in matches.replaced.items()]
    old, new = matches.left()
    for name in old:
        is_gone = a[name].total_us * work > matches.b.unlisted_us and name not in matches.doubtful
        found.append(_alone(name, a[name], None, -a[name].total_us if is_gone else None))
    for name in new:
        total = b[name].total_us / work
        is_new = total > matches.a.unlisted_us and name not in matches.doubtful
        found.append(_alone(name, None, b[name], total if is_new else None))
    return tuple(sorted(found, key=lambda c: (c.change_us is None, -abs(c.change_us or 0), c.name)))


def _alone(name: str, a: Usage | None, b: Usage | None, change: float | None) -> KernelChange:
    verdict: KernelVerdict = "unknown" if change is None else "added" if b else "removed"
    return KernelChange(name, a, b, None, None, verdict, change)


def _both(name: str, a: Usage, b: Usage, replaces: str | None, work: float) -> KernelChange:
    ratio = a.avg_us / b.avg_us if a.avg_us and b.avg_us else None
    # Equal calls in runs of unequal length are the program's set-up.
    if matching.in_step(a, b, work) or a.calls == b.calls:
        change, calls = (b.avg_us - a.avg_us) * a.calls, None
    else:
        change, calls = b.total_us / work - a.total_us, b.calls / work / a.calls
    verdict = _verdict(a, b, ratio, same_calls=calls is None)
    return KernelChange(name, a, b, ratio, replaces, verdict, round(change, 3), calls)


def _verdict(a: Usage, b: Usage, ratio: float | None, *, same_calls: bool) -> KernelVerdict:
    if ratio is None:
        return "inconclusive"
    size = max(ratio, 1 / ratio) - 1
    if size <= MARGIN:
        return "same"
    noise = _STANDARD_ERRORS * math.hypot(_error(a), _error(b))
    is_clear = min(a.calls, b.calls) >= _FEWEST_CALLS and abs(a.avg_us - b.avg_us) > noise
    # Other calls may be for other shapes, and then the averages are of different work.
    if size < LEAST_CHANGE or not is_clear or not (same_calls or _lie_apart(a, b)):
        return "inconclusive"
    return "faster" if ratio > 1 else "slower"


def _error(each: Usage) -> float:
    """The standard error of the average. Extremes bound the variance (Bhatia and Davis)."""
    if each.stddev_us is not None:
        spread = each.stddev_us
    elif each.min_us is not None and each.max_us is not None:
        spread = math.sqrt(abs((each.max_us - each.avg_us) * (each.avg_us - each.min_us)))
    else:
        spread = each.avg_us
    return spread / math.sqrt(each.calls)


def _lie_apart(a: Usage, b: Usage) -> bool:
    """Whether each average lies beyond every call of the other side."""
    short, long = sorted((a, b), key=lambda each: each.avg_us)
    return short.avg_us < (long.min_us or 0) and (short.max_us or math.inf) < long.avg_us


def _other_conditions(a: Listing, b: Listing, kernels: Sequence[KernelChange]) -> Iterator[str]:
    old, new = ({*filter(None, map(names.architecture, side.rows))} for side in (a, b))
    if old and new and old.isdisjoint(new):
        yield (
            f"A runs {' and '.join(sorted(old))} kernels and B {' and '.join(sorted(new))} ones, "
            "so the profiles may come from different GPUs."
        )
    ratios = [each.ratio for each in kernels if each.ratio and not each.replaces]
    moved = any(each.verdict in ("faster", "slower") for each in kernels)
    if moved and len(ratios) >= 3 and max(ratios) / min(ratios) < 1 + LEAST_CHANGE:
        yield (
            "Every kernel changed by about the same factor, "
            "which suggests another GPU, other clocks or another problem size."
        )
