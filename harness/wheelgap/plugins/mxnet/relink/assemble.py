"""Turns an unpacked published wheel into the tree of a relinked one."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from wheelgap.builders import provenance
from wheelgap.matrix.model import Cell
from wheelgap.plugins.mxnet import numpy_bound
from wheelgap.plugins.mxnet.relink import notices, symbols
from wheelgap.plugins.mxnet.relink.plan import LIBRARY, Plan
from wheelgap.system import process, records


def assemble(
    cell: Cell, published: Path, tree: Path, plan: Plan, adapter: Path, runtime: Path, log: Path
) -> None:
    """`adapter` holds the libraries that are added, and `runtime` is the environment of libjpeg."""
    added = [adapter / name for name in plan.libraries]
    clashing = symbols.clashes(tree / LIBRARY, added, runtime / "lib")
    plan = replace(plan, hidden=tuple(sorted({*plan.hidden, *clashing})))
    records.save(plan_file := tree.parent / "plan.json", plan)
    rewriter: process.Command = [sys.executable, "-Pm", f"{__package__}.rewrite", tree, plan_file]
    process.run(rewriter, what=f"Rewriting {LIBRARY}", log=log)
    for file in added:
        shutil.copy(file, (tree / LIBRARY).parent)
    numpy_below = numpy_bound.find(published)
    dist_info = numpy_bound.relabel(tree, provenance.label(cell), numpy_below)
    notices.write(dist_info, cell, published, plan, numpy_below, adapter, runtime)
