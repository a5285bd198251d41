"""What a worker is told of a suite. workloads/suite.py reads it."""

import os
from collections.abc import Iterable
from pathlib import Path

from wheelgap.environments.creating import Environment
from wheelgap.measure.suites import dependencies, finding
from wheelgap.measure.suites.model import MARK, Suite


def for_worker(suite: Suite, environments: Iterable[Environment], kept: Path) -> dict[str, object]:
    """Paths count from the project's folder. `kept` is a folder that outlasts the process."""
    current = Path.cwd()
    whole = os.path.relpath(suite.path, suite.root)
    home = os.path.relpath(suite.home, suite.root)
    return {
        "tool": suite.tool,
        "files": [suite.benchmark.partition(MARK)[0] if suite.benchmark else whole],
        "benchmark": suite.benchmark,
        "next": None,
        "home": home,
        "package": home if finding.is_in_package(suite) else None,
        "cwd": os.path.relpath(current, suite.root) if suite.root in current.parents else ".",
        "guarded": sorted(_own_names(suite.root, environments)),
        "kept": kept,
    }


def _own_names(root: Path, environments: Iterable[Environment]) -> set[str]:
    """The top-level modules that are the project's, by its files and by the sides' wheels."""
    names = {each.parent.name for each in root.glob("src/*/__init__.py")}
    names.add((dependencies.project_name(root) or "").replace("-", "_"))
    for wheel in filter(None, (each.wheel for each in environments)):
        names |= {module.partition(".")[0] for module in wheel.modules.values()}
    return names - {""}
