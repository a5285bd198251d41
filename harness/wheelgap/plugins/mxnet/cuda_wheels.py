"""The CUDA releases that each MXNet works with."""

import functools
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from packaging.version import Version

from wheelgap.plugin import Cell, EnvironmentLacks
from wheelgap.plugins.gpu.releases import (
    BRANCHES,
    TOOLKITS,
    driver_runs,
    least_driver,
    major,
    numbers,
)

if TYPE_CHECKING:
    from wheelgap.plugin import Accelerator

# For each CUDA release, the first and last MXNet with a wheel for it, and the last with an `mkl`
# one. MXNet is retired, so no more will come. Gaps in a range are found on the package index.
_PUBLISHED = {
    "7.5": ("0", "1.2.1", "1.2.1"),
    "8.0": ("0", "1.5.0", "1.5.0"),
    "9.0": ("0", "1.6.0", "1.5.1"),
    "9.1": ("0", "1.3.0", "1.3.0"),
    "9.2": ("1.2.0", "1.7.0", "1.6.0"),
    "10.0": ("1.3.1", "1.9.0", "1.5.1"),
    "10.1": ("1.4.1", "2.0.0b1", "1.6.0"),
    "10.2": ("1.6.0", "2.0.0b1", "1.6.0"),
    "11.0": ("1.8.0", "2.0.0b1", None),
    "11.1": ("1.9.1", "1.9.1", None),
    "11.2": ("1.8.0", "2.0.0b1", None),
    **{f"11.{minor}": ("1.9.1", "1.9.1", None) for minor in range(3, 8)},
}
_LAST_MKL = "1.6.0"
# The GPU families, as the tens of `sm`, that each major release compiles for by default.
_FAMILIES = {9: range(3, 8), 10: range(3, 8), 11: range(5, 9)}
# The cell that has code for later GPUs, as its id and as an entry of a matrix.
SOURCE_CELL = "source-1.9.1-cv4.10.0-turbo3.1.2-cu118"
SOURCE_ENTRY = "{route: source, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: turbo-3.1.2, cuda: 11.8}"


def check_published(cell: Cell) -> None:
    """Raise `BadInput` unless a wheel with the cell's `mkl` and `cuda` is published."""
    if cell.mkl and _base(cell.mxnet) > _base(_LAST_MKL):
        raise cell.refused(
            "mkl",
            f"The `mkl` variants end with MXNet {_LAST_MKL}; later wheels hold oneDNN as they "
            "are. Remove the key, or choose an older MXNet.",
        )
    if cell.cuda and cell.cuda not in published(cell.mxnet, mkl=cell.mkl):
        raise cell.refused("cuda", _unpublished(cell))


@functools.cache
def published(mxnet: str, *, mkl: bool = False) -> tuple[str, ...]:
    """The CUDA releases that an MXNet has wheels for, oldest first."""
    return tuple(
        cuda
        for cuda, (first, *lasts) in _PUBLISHED.items()
        if (last := lasts[mkl]) and _base(first) <= _base(mxnet) <= _base(last)
    )


def fitting(mxnet: str, gpus: Sequence["Accelerator"], among: Collection[str] | None = None) -> str:
    """The newest CUDA release whose wheel of this MXNet can fit the first GPU and its driver.

    `among` narrows the choice. Nothing is downloaded, so the wheel's own code is yet to be checked.
    Raises `EnvironmentLacks`, with the reason, if none can.
    """
    gpu = gpus[0]
    known = sorted(among, key=numbers) if among else [c for c in published(mxnet) if c in TOOLKITS]
    if not known:
        raise EnvironmentLacks(f"MXNet {mxnet} has no wheel for CUDA {TOOLKITS[0]} or later.")
    span = " to ".join(dict.fromkeys([known[0], known[-1]]))
    suited = [c for c in known if not gpu.sm or gpu.sm // 10 in _FAMILIES.get(major(c), ())]
    if not suited:
        instead = source_cell_for(gpu) or "Choose another CUDA release."
        raise EnvironmentLacks(f"MXNet {mxnet} for CUDA {span} has no code for {gpu}. {instead}")
    # A driver of an earlier minor release runs the wheel's SASS, though not its fusion.
    whole = [cuda for cuda in suited if driver_runs(gpu, cuda) is not False]
    running = whole or [c for c in suited if driver_runs(gpu, least_driver(c)) is not False]
    if not running:
        raise EnvironmentLacks(
            f"Driver {gpu.driver} is too old for MXNet {mxnet} on {gpu}: CUDA {suited[0]} needs "
            f"{BRANCHES[least_driver(suited[0])]} or later. Update the driver."
        )
    return running[-1]


def source_cell_for(gpu: "Accelerator") -> str:
    """Sentences that name the cell for a GPU that is newer than every published wheel, or ""."""
    if not gpu.sm or gpu.sm // 10 <= max(map(max, _FAMILIES.values())):
        return ""
    code = "code" if gpu.sm // 10 == 9 else "PTX that the driver can compile"
    return (
        f"No published MXNet wheel has code for it. The cell {SOURCE_CELL} has {code} for it, and "
        f"takes hours to build with the CUDA 11.8 toolkit. In a matrix it is {SOURCE_ENTRY}."
    )


def _unpublished(cell: Cell) -> str:
    variant = "`mkl` wheel" if cell.mkl else "wheel"
    sentences = [f"MXNet {cell.mxnet} has no {variant} for CUDA {cell.cuda}."]
    if others := published(cell.mxnet, mkl=cell.mkl):
        sentences.append(f"Choose from: {', '.join(others)}.")
    first, *lasts = _PUBLISHED.get(str(cell.cuda), ("", None, None))
    if last := lasts[cell.mkl]:
        releases = {last: last, "0": f"up to {last}"}.get(first, f"{first} to {last}")
        sentences.append(f"CUDA {cell.cuda} goes with MXNet {releases}.")
    elif cell.cuda in TOOLKITS and not cell.mkl:
        sentences.append(f"`route: source` can compile for CUDA {cell.cuda}.")
    elif not others:
        sentences.append(f"MXNet 1.9.1 goes with CUDA {', '.join(published('1.9.1'))}.")
    return " ".join(sentences)


@functools.cache
def _base(version: str) -> Version:
    return Version(Version(version).base_version)
