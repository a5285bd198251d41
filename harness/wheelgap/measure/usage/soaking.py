"""A soak: more work for a side that grows, until it levels off or has gone far enough.

For its first seconds, a cache that fills looks just like a leak, and so does garbage that the
collector has not reached.
"""

from collections.abc import Sequence
from dataclasses import replace
from time import monotonic

from wheelgap.measure.rounds import Round
from wheelgap.measure.usage import readings
from wheelgap.measure.usage.readings import Usage

# A soak takes this part of its comparison's budget, within these seconds.
_PART_OF_BUDGET, _LEAST_SECONDS, _MOST_SECONDS = 0.25, 1.0, 15.0
# It goes on to this part, if by then the growth will have gone far enough to be a leak.
_PART_TO_DECIDE = 0.5
# It ends sooner, once it has added this many bytes.
_MOST_BYTES = 512_000_000
# It is cut into this many steps, or more where one would be longer than this.
_STEPS, _STEP_SECONDS = 10, 0.25
_FEWEST_STEPS = 3  # however slow or large the workload's calls are
# Growth has levelled off if this last part of the process's work gained under a quarter of its due.
_LAST_PART, _LEVEL = 1 / 3, 0.25


def soak(running: Round, pair: tuple[int, int], growing: int, rate: float, budget: float) -> None:
    """Let both variants work on, and replace their usage in the round's row.

    `growing` is the one that gained `rate` bytes per item. No more turns may be timed afterwards.
    """
    usual = min(max(_PART_OF_BUDGET * budget, _LEAST_SECONDS), _MOST_SECONDS)
    usage, most = running.row.usage, min(_MOST_BYTES, readings.allowance())
    before, began, steps = {at: usage[at] for at in pair}, monotonic(), 0
    caches, first = _caches(running, growing), before[growing].last
    per_item = first.seconds / first.items
    seconds = min(usual / _STEPS, _STEP_SECONDS, most / _STEPS / rate * per_item)
    while usage.keys() >= {*pair} and not usage[growing].has_levelled:
        last, short = usage[growing].last, usage[growing].items_short_of_leak(rate)
        spent = max(monotonic() - began, last.seconds - first.seconds)
        can_decide = short > 0 and spent + short * per_item < _PART_TO_DECIDE * budget
        is_over = (spent >= usual and not can_decide) or last.gained - first.gained >= most
        if is_over and steps >= _FEWEST_STEPS:
            break
        steps += 1
        _work(running, pair, seconds)
        running.read_usage(pair)
        for at in usage.keys() & pair:
            soaked = replace(usage[at], soaked=before[at].soaked + steps)
            usage[at] = replace(soaked, has_levelled=has_levelled(soaked, rate))
    if growing in usage and not usage[growing].has_levelled:
        # A cache that has gained an entry for each step may be all of the growth.
        gains = (size - caches.get(n, 0) for n, size in _caches(running, growing).items())
        if any(gain >= steps for gain in gains) and growing in usage:
            usage[growing] = replace(usage[growing], is_filling=True)


def has_levelled(usage: Usage, rate: float) -> bool:
    """Whether the last part of its work lies in the soak, and gained little of `rate` per item."""
    late, since = usage.late, (1 - _LAST_PART) * usage.last.items
    if late[0].items > since:
        return False
    start = max(at for at, each in enumerate(late) if each.items <= since)
    # The last reading is no floor yet, so the one before it speaks too.
    parts: Sequence[float | None] = readings.slope(late[start:]), readings.slope(late[start:-1])
    return any(each is not None and each < _LEVEL * rate for each in parts)


def _work(running: Round, variants: Sequence[int], seconds: float) -> None:
    for batch in running.apart(variants):
        begun = {at: running.processes[at] for at in batch}
        for at, process in begun.items():
            process.worker.send("soak", variant=process.variants.index(at), seconds=seconds)
        for process in begun.values():
            with running.guarding(process):
                process.worker.receive(seconds)


def _caches(running: Round, variant: int) -> dict[str, int]:
    if process := running.processes.get(variant):
        with running.guarding(process):
            process.worker.send("bounded_caches")
            return dict(process.worker.receive()["sizes"])
    return {}
