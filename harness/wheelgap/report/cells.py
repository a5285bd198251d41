"""The matrix's cells, for people and for GitHub Actions."""

import json
from collections.abc import Sequence

from wheelgap.errors import BadInput
from wheelgap.matrix import Cell, Matrix, Pair, pairs
from wheelgap.matrix.axes import shown
from wheelgap.system import devices

GITHUB_MAX_JOBS = 256


def fields(cell: Cell) -> dict[str, object]:
    """A cell for JSON. An axis whose name has hyphens is there with underscores too."""
    found: dict[str, object] = {"id": cell.id, "project": cell.project}
    for key, axis in cell.definition.axis.items():
        value = cell.value(key)
        plain = value if isinstance(value, bool | tuple) else str(value) if value else None
        found[axis.name] = found[key] = plain
    return found | {"default": cell.default, "default_on_gpu": cell.default_on_gpu}


def _job(cell: Cell) -> dict[str, object]:
    """GitHub writes every value into a job's name, and this machine's paths mean nothing there."""
    project, whole = cell.definition, fields(cell)
    keys = project.job_keys or [axis.name for axis in project.axes if axis.id_part]
    return {key: whole[key] for key in ("id", "route", *keys, "default")}


def terminal(matrix: Matrix, cells: Sequence[Cell]) -> str:
    """The cells with when each is run, and the comparisons that a default run makes."""
    defaults = [cell for cell in cells if cell.default]
    width = max((len(cell.id) for cell in cells), default=0)
    noun = "cell" if len(cells) == 1 else "cells"
    lines = [f"{len(cells)} {noun}, {len(defaults)} by default"]
    lines += [f"  {cell.id:{width}}  {_when(cell)}{_own(cell)}" for cell in cells]
    if compared := pairs(matrix, defaults):
        lines += ["", "Compared by default:", *map(_pair, compared)]
    if any(each.default_on_gpu for each in cells) or any(c.default_on_gpu for c in matrix.compare):
        with_device = [cell for cell in cells if cell.default or cell.default_on_gpu]
        usual = set(map(_pair, compared))
        more = [
            line
            for line in map(_pair, pairs(matrix, with_device, accelerated=True))
            if line not in usual
        ]
        lines += ["", f"Also where there is a {_accelerator()} that fits:", *more] if more else []
    if names := [entry.name for entry in matrix.compare if entry.name]:
        lines += ["", f"Named comparisons, for `wheelgap run --compare NAME`: {', '.join(names)}"]
    return "\n".join(lines)


def _when(cell: Cell) -> str:
    if cell.default:
        return "default"
    return f"with a {_accelerator()}" if cell.default_on_gpu else "on request"


def _accelerator() -> str:
    """What the plug-ins call the device that `default: gpu` asks for."""
    return next((each.title for each in devices.known().values() if each.is_accelerator), "device")


def _own(cell: Cell) -> str:
    """What the last part of an id stands for."""
    if not cell.variant:
        return ""
    axes = [axis for axis in cell.definition.axes if not axis.id_part and cell.value(axis.key)]
    return f"  ({', '.join(f'{axis.name}: {shown(cell.value(axis.key))}' for axis in axes)})"


def _pair(pair: Pair) -> str:
    chosen = devices.named(pair.device or devices.CPU.name)
    device = f" on the {chosen.title}" if chosen.is_accelerator else ""
    workloads = ", ".join(map(str, pair.workloads)) or "(no workload: add `workloads`)"
    return f"  {pair.baseline.id} → {pair.candidate_label}  {workloads}{device}"


def github(cells: Sequence[Cell]) -> str:
    """One line for `strategy.matrix`, with a job for each cell."""
    if len(cells) > GITHUB_MAX_JOBS:
        raise BadInput(
            f"GitHub Actions runs at most {GITHUB_MAX_JOBS} jobs from one matrix, and this has "
            f"{len(cells)}. Narrow it with a pattern, such as '{cells[-1].route}-*'."
        )
    return json.dumps({"include": list(map(_job, cells))}, separators=(",", ":"))
