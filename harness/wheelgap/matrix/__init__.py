"""matrix.yaml to cells. Noxfiles import this with only PyYAML and packaging installed."""

import contextlib
from pathlib import Path

from wheelgap.errors import BadInput
from wheelgap.matrix.axes import Implementation
from wheelgap.matrix.cell import Cell
from wheelgap.matrix.definitions import Distribution
from wheelgap.matrix.model import Compare, Matrix, Override, Pair, Policy, Settings
from wheelgap.matrix.nodes import Node
from wheelgap.matrix.projects import UNNAMED, project
from wheelgap.matrix.selection import compared_cells, pairs, select

__all__ = [
    "DEFAULT_PATH",
    "UNNAMED",
    "Cell",
    "Compare",
    "Distribution",
    "Implementation",
    "Matrix",
    "Override",
    "Pair",
    "Policy",
    "Settings",
    "compared_cells",
    "load",
    "pairs",
    "project",
    "project_at",
    "select",
]

DEFAULT_PATH = Path("matrix.yaml")
FORMAT = "1"
KEYS = ("format", "project", "builds", "compare", "gate")


def load(path: Path | None = None) -> Matrix:
    """Read and check a matrix, without the network. No path means ./matrix.yaml.

    Raises `BadInput` with the file's line and the fix.
    """
    # These load PyYAML and more, which a plug-in's axes can do without.
    from wheelgap.matrix import builds, comparisons, document, policy

    path = path or DEFAULT_PATH
    text = document.decoded(path)
    fields = document.read(path, text).fields("the matrix", KEYS)
    if (stated := fields.get("format")) and stated.text("format") not in (FORMAT, f"{FORMAT}.0"):
        raise stated.error(
            f"This wheelgap reads format {FORMAT}, not '{stated.value}'. "
            f"Upgrade it, or write `format: {FORMAT}`."
        )
    chosen, folder = _project(fields.get("project")), path.parent
    if "project" not in fields and not chosen.is_default and fields.keys() - {"format", "gate"}:
        raise BadInput(f"{path}:1: Add `project: NAME`, with the name that `pip install` takes.")
    if not fields.keys() & {"builds", "gate"}:
        raise BadInput(f"{path}:1: The matrix has no `builds`. {builds.example(chosen)}")
    named_at = fields["project"].origin if "project" in fields else None
    cells = builds.read(fields["builds"], chosen, folder, named_at) if "builds" in fields else ()
    compare = fields.get("compare")
    return Matrix(
        path,
        cells,
        comparisons.read(compare, cells, folder, chosen.workloads) if compare else (),
        policy.read(fields["gate"], folder) if "gate" in fields else Policy(),
        text,
        chosen.name,
    )


def project_at(path: Path | None = None) -> Distribution:
    """The project that a matrix names, even if its builds are wrong; else the default one."""
    from wheelgap.matrix import document

    with contextlib.suppress(BadInput):
        return _project(document.read(path or DEFAULT_PATH).fields("it", KEYS).get("project"))
    return project()


def _project(node: Node | None) -> Distribution:
    if not node:
        return project()
    try:
        return project(node.text("project"))
    except ValueError as error:
        raise node.error(str(error)) from None
