"""The files that a workload is made of."""

import ast
from collections.abc import Iterator
from pathlib import Path

from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog


def of(workload: WorkloadSpec) -> list[Path]:
    """Every file that decides what a workload does; a user's script comes first."""
    found = list(catalog.find(workload).sources)
    for file in () if catalog.find(workload).is_built_in else found:
        for module in _imported(file, found[0].parent):
            sources = (module / "__init__.py", module.with_name(f"{module.name}.py"))
            found += [source for source in sources if source not in found and source.is_file()]
    return found


def _imported(file: Path, root: Path) -> Iterator[Path]:
    """Where, under the root, the modules that a file imports would be, and their packages."""
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError, OSError):
        return  # It will say so itself, if it is ever imported.
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            if level > len(file.relative_to(root).parents):
                continue
            for alias in node.names:
                place = file.parents[level - 1] if level else root
                for part in filter(None, f"{package}.{alias.name}".split(".")):
                    yield (place := place / part)
