"""Two GPU profiles as the spots of an explanation, and the command that tests cuBLAS alone."""

import shlex
from collections.abc import Sequence

from wheelgap.causes.difference import A, B, Difference, Sides
from wheelgap.causes.kernels import names
from wheelgap.causes.kernels.capture import Captured
from wheelgap.causes.kernels.model import KernelChange
from wheelgap.causes.model import Gap, Profile, Spot
from wheelgap.causes.profiles import Profiles
from wheelgap.introspect.signatures import import_names


def profiles(sides: Sides, captured: Captured) -> Profiles:
    """Each kernel or copy that clearly changed, as a spot of the side on which it takes longer."""
    # A profile adds up the time of GPUs that work side by side.
    items = captured.items * (len(sides.observed[A].gpus) or 1)
    package = import_names.package(sides.observed[sides.slow].project or "package")
    changed = [(names.owner(each.name), each) for each in captured.changes.kernels]
    changed += [("own", each) for each in captured.changes.copies]
    found: tuple[list[Spot], list[Spot]] = [], []
    for owner, each in changed:
        if _has_moved(each) and (seconds := (each.change_us or 0) * 1e-6 / items):
            # The caller decides how often a library's kernel runs.
            component = package if owner == "own" or each.calls_ratio else owner
            found[B if seconds > 0 else A].append(Spot(component, None, each.name, abs(seconds)))
    a, b = (Profile(sides.seconds[side], tuple(found[side]), 0, 0) for side in (A, B))
    return a, b


def probe(gap: Gap, differences: Sequence[Difference]) -> str | None:
    """The command that times the two sides' cuBLAS alone, unless that is ruled out."""
    suspected = {each.id for each in gap.differences if each.standing != "ruled out"}
    for each in differences:
        if each.component == "cublas" and each.id in suspected and all(each.files):
            files = (min(side, key=lambda file: len(file.name)) for side in each.files)
            return shlex.join(["wheelgap", "cublas", *map(str, files)])
    return None


def _has_moved(change: KernelChange) -> bool:
    return change.verdict in ("faster", "slower", "added", "removed") or bool(change.calls_ratio)
