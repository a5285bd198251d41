"""A relinked wheel's licences, its notice of changes and its record of inputs."""

from pathlib import Path

from wheelgap.builders import condabuild, pins, provenance
from wheelgap.environments import conda
from wheelgap.introspect import fingerprint
from wheelgap.matrix.model import Cell
from wheelgap.plugins.mxnet import opencv
from wheelgap.plugins.mxnet.patches import catalog
from wheelgap.plugins.mxnet.relink import packages
from wheelgap.plugins.mxnet.relink.plan import LIBRARY, Plan
from wheelgap.system import records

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


def write(
    dist_info: Path,
    cell: Cell,
    published: Path,
    plan: Plan,
    numpy_below: str,
    adapter: Path,
    runtime: Path,
) -> None:
    grafted, borrowed = conda.installed(runtime), []
    if fingerprint(published, quick=True).active("openblas"):
        # The published wheels carry OpenBLAS without its licence.
        holder = conda.environment("openblas-licence", ["libopenblas", *pins.specs("licensed")])
        borrowed = [one for one in conda.installed(holder) if one.name == "libopenblas"]
    changes = "\n".join(f"- {change}" for change in _changes(cell, plan, numpy_below))
    added = "adapter and patches" if plan.patches.applied else "adapter"
    notice = _NOTICE.format(published=published.name, changes=changes, library=LIBRARY, added=added)
    folders = (adapter / "licences", condabuild.recipes() / "licences")
    provenance.write_licences(dist_info, notice, folders, (*grafted, *borrowed))
    provenance.write_inputs(
        dist_info,
        cell,
        [published, opencv.archive(cell)],
        grafted,
        [opencv.package(cell), *packages.own(cell)],
        ("lief", "auditwheel", "patchelf"),
        licensed=borrowed,
        redirected=sorted(plan.names),
        cuda_code=plan.cuda_code,
        **({"patches": records.plain(plan.patches)} if cell.patches else {}),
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
