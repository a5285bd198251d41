"""The steps from a published wheel to a relinked one, with its notice of changes."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.plugin import Cell, CondaPackage, WheelDraft, fingerprint, process, progress, records
from wheelgap.plugins.mxnet import numpy_bound, opencv
from wheelgap.plugins.mxnet.frontend import LIBRARY
from wheelgap.plugins.mxnet.patches import catalog
from wheelgap.plugins.mxnet.relink import plan as planning
from wheelgap.plugins.mxnet.relink import verify
from wheelgap.plugins.mxnet.relink.plan import Plan

_NOTICE = """\
This wheel is a modified copy of {published}, made by wheelgap.
It is not an Apache MXNet release.

Changes:
{changes}

Licences, in this folder:
- MXNet and wheelgap's {added}: Apache-2.0.txt.
- libgomp, libgfortran and libstdc++: GPL-3.txt, with the GCC Runtime Library Exception in libgcc/.
- libquadmath: LGPL-2.1.txt.
- Every other library that was added, and OpenBLAS: the folder of its name.
- The other code inside {library} is as published, and stays under the terms that the MXNet
  release of this version gives for it.

This software is based in part on the work of the Independent JPEG Group.
../wheelgap.json lists the inputs and their hashes.
"""


def relink(cell: Cell, draft: WheelDraft, published: Path, own: Sequence[CondaPackage]) -> None:
    """Make and verify the cell's wheel. `own` are its packages besides OpenCV."""
    # First, so that a wheel that cannot be relinked is refused before OpenCV is compiled.
    with progress.step(f"Finding the entry points in {published.name}"):
        draft.start_from(published)
        plan = planning.make(cell, published, draft.tree)
    opencv.build(cell)
    for package in own:
        package.unpack(draft.scratch / "added")
    added, runtime = draft.scratch / "added/lib/wheelgap", opencv.runtime(cell)
    with progress.step(f"Relinking {cell.id}"):
        plan = _rewrite(draft, plan, [added / name for name in plan.libraries], runtime)
        numpy_below = numpy_bound.find(published)
    with progress.step(f"Packing and repairing {cell.id}"):
        draft.tag_for_any_python()
        draft.edit_metadata(lambda fields: numpy_bound.declare(fields, numpy_below))
        draft.bundle_from(runtime)
        draft.expect_oldest_platform()
        if fingerprint(published, quick=True).active("openblas"):
            draft.borrow_licence("libopenblas")  # the published wheels carry it without one
        draft.write_notice(_notice(cell, published, plan, numpy_below), added / "licences")
        draft.record_inputs(
            [published, opencv.archive(cell)],
            [opencv.package(cell), *own],
            redirected=sorted(plan.names),
            cuda_code=plan.cuda_code,
            **({"patches": records.plain(plan.patches)} if cell.patches else {}),
        )
        wheel = draft.pack()
    with progress.step(f"Verifying {cell.id}"):
        draft.refuse(verify.faults(cell, wheel, published, plan, draft.log))


def _rewrite(draft: WheelDraft, plan: Plan, added: Sequence[Path], runtime: Path) -> Plan:
    """Put the added libraries beside libmxnet.so, and point it at them. Returns what was done."""
    library = draft.tree / LIBRARY
    clashing = planning.clashes(library, added, runtime / "lib")
    plan = replace(plan, hidden=tuple(sorted({*plan.hidden, *clashing})))
    records.save(plan_file := draft.scratch / "plan.json", plan)
    process.run(
        [sys.executable, "-Pm", f"{__package__}.rewrite", draft.tree, plan_file],
        what=f"Rewriting {LIBRARY}",
        log=draft.log,
    )
    for file in added:
        shutil.copy(file, library.parent)
    return plan


def _notice(cell: Cell, published: Path, plan: Plan, numpy_below: str) -> str:
    return _NOTICE.format(
        published=published.name,
        changes="\n".join(f"- {change}" for change in _changes(cell, plan, numpy_below)),
        library=LIBRARY,
        added="adapter and patches" if plan.patches.applied else "adapter",
    )


def _changes(cell: Cell, plan: Plan, numpy_below: str) -> list[str]:
    changes = [
        f"Calls in {LIBRARY} go to OpenCV {cell.opencv} and libjpeg {cell.libjpeg}: "
        f"{', '.join(sorted(plan.names))}.",
        "The libraries that manylinux_2_17 does not promise are bundled.",
    ]
    changes += [
        f"The patch {patch.name} {patch.does}." for patch in catalog.named(plan.patches.applied)
    ]
    changes += [
        f"The patch {name} is left out: {reason}." for name, reason in plan.patches.left_out.items()
    ]
    if cell.cuda:
        changes.append("NVIDIA's shared libraries are not, and the CUDA code is as published.")
    if plan.hidden:
        changes.append(f"{len(plan.hidden)} symbols of the embedded codecs are no longer exported.")
    changes += [
        f"{file} no longer asks for an executable stack." for file in plan.executable_stacks
    ]
    return [*changes, f"NumPy must be older than {numpy_below}."]
