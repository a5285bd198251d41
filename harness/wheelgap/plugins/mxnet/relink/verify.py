"""Proves that a relinked wheel holds what its cell asked for, and that its calls arrive there."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np

from wheelgap.plugin import PATCHES_SWITCH, Cell, cache, fingerprint, installed
from wheelgap.plugins.mxnet import verification
from wheelgap.plugins.mxnet.frontend import LIBRARY
from wheelgap.plugins.mxnet.patches import catalog, identity
from wheelgap.plugins.mxnet.relink.plan import Plan, cuda_code

# In grey levels, on average. The IJG's decoder upsamples in another way, and OpenCV releases round
# their interpolation differently; a broken call differs by tens.
_EXACT, _EQUAL, _ALIKE = 0.0, 0.5, 2.0
_TOLERANCES = {"png": _EXACT, "tiff": _EXACT, "augmented": _ALIKE}
# One clash tends to bring hundreds.
_MOST_BINDING_FAULTS = 5
# A line of the loader's LD_DEBUG=bindings.
_BINDING = re.compile(r"binding file (.+) \[\d+\] to (.+) \[\d+\]: \w+ symbol `(.+?)'")


def faults(cell: Cell, wheel: Path, published: Path, plan: Plan, log: Path) -> list[str]:
    """What is wrong with a relinked wheel, by the first and cheapest check that finds anything."""
    return (
        list(verification.content_faults(cell, fingerprint(wheel, quick=True)))
        or list(_cuda_faults(cell, wheel, plan))
        or _run_time_faults(cell, wheel, published, plan, log)
        or _patch_faults(wheel, plan, log)
    )


def binding_faults(
    trace: Iterable[str], library: str, added: Collection[str], meant: Collection[tuple[str, str]]
) -> Iterator[str]:
    """Each symbol of an added file that the loader bound into `library`. Files go by their names.

    `trace` is the output of LD_DEBUG=bindings with LD_BIND_NOW.
    `meant` are the pairs of a file and a symbol that it calls there on purpose.
    """
    lines = filter(None, map(_BINDING.search, trace))
    bindings = {(Path(found[1]).name, Path(found[2]).name, found[3]) for found in lines}
    if not any(caller in added for caller, _, _ in bindings):
        yield "the loader reported no symbol of the added libraries"
    for caller, callee, symbol in sorted(bindings):
        if caller in added and callee == library and (caller, symbol) not in meant:
            yield f"{caller}'s {symbol} lands in {library}"


def _cuda_faults(cell: Cell, wheel: Path, plan: Plan) -> Iterator[str]:
    """No GPU need be there to run it, so the CUDA code has to be the published bytes."""
    if cell.cuda and not plan.cuda_code:
        yield "the published wheel has no CUDA code"
    elif plan.cuda_code and cuda_code(_installed_library(wheel)) != plan.cuda_code:
        yield "its CUDA code is not the published wheel's"


def _installed_library(wheel: Path) -> Path:
    prefix = installed.for_wheel(wheel).prefix
    assert prefix
    return next(prefix.glob(f"lib/*/site-packages/{LIBRARY}"))


def _patch_faults(wheel: Path, plan: Plan, log: Path) -> list[str]:
    applied, held = plan.patches.applied, fingerprint(wheel, quick=True).patches
    if held != applied:
        return [f"its bytes show the patches {list(held)}, and not {list(applied)}"]
    if not applied:
        return []
    environment = installed.for_wheel(wheel)
    return identity.faults(environment, _installed_library(wheel), applied, plan.bindings, log)


def _run_time_faults(cell: Cell, wheel: Path, published: Path, plan: Plan, log: Path) -> list[str]:
    with cache.scratch() as folder:
        verification.write_images(folder)
        tracing = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(folder / "bindings")}
        verification.run_probe(published, folder, log, {}, "published")
        # A patch may stand before an entry point, and keep its calls from the adapter.
        variables = tracing | {"LD_BIND_NOW": "1", PATCHES_SWITCH: "all"}
        verification.run_probe(wheel, folder, log, variables, "relinked", *plan.names)
        report = json.loads((folder / "relinked.json").read_bytes())
        faults = [
            f"no call from {LIBRARY} reached the new {entry}"
            for entry, calls in report["calls"].items()
            if not calls
        ]
        if not re.search(rf"for OpenCV {re.escape(str(cell.opencv))}\b", report["opencv"]):
            faults.append(f"the adapter does not run OpenCV {cell.opencv}")
        faults += _traced_faults(wheel, published, folder)[:_MOST_BINDING_FAULTS]
        return faults + list(_pixel_faults(cell, folder))


def _traced_faults(wheel: Path, published: Path, folder: Path) -> list[str]:
    """What the loader's traces in `folder` show of the files that the published wheel lacks."""
    new, old = (
        {Path(binary.file).name for binary in fingerprint(each, quick=True).binaries}
        for each in (wheel, published)
    )
    trace = "".join(path.read_text(errors="replace") for path in folder.glob("bindings.*"))
    meant = {(catalog.LIBRARY, each.symbol) for one in catalog.PATCHES for each in one.functions}
    return list(binding_faults(trace.splitlines(), Path(LIBRARY).name, new - old, meant))


def _pixel_faults(cell: Cell, folder: Path) -> Iterator[str]:
    of_jpeg = _EQUAL if cell.libjpeg and cell.libjpeg.flavour == "turbo" else _ALIKE
    with np.load(folder / "published.npz") as old, np.load(folder / "relinked.npz") as new:
        for name in old.files:
            if old[name].shape != new[name].shape:
                yield f"its {name} image has another shape than the published wheel's"
            elif (gap := np.abs(old[name].astype(float) - new[name]).mean()) > _TOLERANCES.get(
                name, of_jpeg
            ):
                yield f"its {name} image is {gap:.1f} grey levels off the published wheel's"
