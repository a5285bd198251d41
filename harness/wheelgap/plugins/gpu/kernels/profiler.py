"""What `explain` learns from the GPU: the kernels that changed, as spots of their libraries."""

import shlex
from collections.abc import Sequence

from wheelgap.plugin import DeviceProfile, DeviceProfiler, Difference, KernelChange, Sides, Spot
from wheelgap.plugins.gpu.kernels import capture, command, names


def as_profile(sides: Sides, captured: capture.Captured) -> DeviceProfile:
    """Each kernel or copy that clearly changed, as a spot of the side on which it takes longer."""
    # A profile adds up the time of GPUs that work side by side.
    items = captured.items * (len(sides.comparison.a_observed.gpus) or 1)
    changed = [(names.owner(each.name), each) for each in captured.changes.kernels]
    changed += [("own", each) for each in captured.changes.copies]
    on_a, on_b = list[Spot](), list[Spot]()
    for owner, each in changed:
        if _has_moved(each) and (seconds := (each.change_us or 0) * 1e-6 / items):
            # The caller decides how often a library's kernel runs.
            component = sides.package if owner == "own" or each.calls_ratio else owner
            (on_b if seconds > 0 else on_a).append(Spot(component, None, each.name, abs(seconds)))
    return DeviceProfile(captured.changes, (tuple(on_a), tuple(on_b)))


def _has_moved(change: KernelChange) -> bool:
    return change.verdict in ("faster", "slower", "added", "removed") or bool(change.calls_ratio)


def _probe(suspected: Sequence[Difference]) -> str | None:
    for each in suspected:
        if each.component == "cublas" and all(each.files):
            files = (min(side, key=lambda file: len(file.name)) for side in each.files)
            return shlex.join(["wheelgap", "cublas", *map(str, files)])
    return None


PROFILER = DeviceProfiler(
    "gpu",
    profile=lambda sides: as_profile(sides, capture.measure(sides.comparison)),
    tables=command.tables,
    probe=_probe,
    probed="cuBLAS",
)
