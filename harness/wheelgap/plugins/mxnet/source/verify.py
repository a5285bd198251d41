"""Proves that a source-built wheel holds what its cell asked for, and decodes images rightly."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wheelgap.plugin import Cell, Fingerprint, cache, families, fingerprint
from wheelgap.plugins.gpu import needs
from wheelgap.plugins.mxnet import verification
from wheelgap.plugins.mxnet.source import recipe

# The switches that MXNet drops without a word when it misses a library, as the recipe sets them.
_ALWAYS = ("OPENCV", "OPENMP", "MKLDNN", "LAPACK")
_WITH_CUDA = ("CUDA", "CUDNN", "NCCL")
_OPTIONAL = ("JEMALLOC", "F16C", "DIST_KVSTORE", "TENSORRT", "INT64_TENSOR_SIZE")
_FALSE = ("", "0", "OFF", "N")
# In grey levels, on average. JPEG decoders upsample in different ways.
_TOLERANCES = {"png": 0.0, "tiff": 0.0, "jpeg": 2.0}


def byte_faults(cell: Cell, wheel: Path) -> list[str]:
    """What is wrong with a wheel, as far as reading it shows."""
    inside = fingerprint(wheel, quick=True)
    return [*verification.content_faults(cell, inside), *feature_faults(cell, inside)]


def run_time_faults(wheel: Path, log: Path) -> list[str]:
    """The formats that a wheel decodes wrongly."""
    with cache.scratch() as folder:
        verification.write_images(folder)
        verification.run_probe(wheel, folder, log, {}, "built")
        return list(_pixel_faults(folder))


def feature_faults(cell: Cell, inside: Fingerprint) -> Iterator[str]:
    """A feature that the library's bytes do not show either way is not held against it."""
    assert cell.libjpeg
    if not inside.features:
        yield "its library lacks MXNet's C interface"
        return
    for name, wanted in _wanted(cell).items():
        if inside.features.get(name, wanted) != wanted:
            yield f"{name} is switched {'off' if wanted else 'on'}"
    runtimes = sorted({copy.name for copy in inside.active(*families.members("openmp"))})
    if len(runtimes) > 1:
        yield f"it has more than one OpenMP run time: {', '.join(runtimes)}"
    if cell.cuda and not inside.cuda:
        yield "it holds no GPU code"
    elif cell.cuda and (release := needs.release(inside)) != cell.cuda:
        yield f"it was compiled for CUDA {release}"


def _wanted(cell: Cell) -> dict[str, bool]:
    wanted = dict.fromkeys(_ALWAYS, True) | dict.fromkeys(_WITH_CUDA, bool(cell.cuda))
    wanted["NCCL"] = bool(cell.cuda and recipe.has_nccl(cell.cuda))
    for name, _, value in (option.partition("=") for option in cell.cmake):
        feature = name.removeprefix("USE_")
        # Without CUDA, MXNet ignores the switches that depend on it.
        if feature in (*_ALWAYS, *_OPTIONAL) or (feature in _WITH_CUDA and cell.cuda):
            wanted[feature] = value.upper() not in _FALSE
    return wanted | {"TURBOJPEG": bool(cell.libjpeg and cell.libjpeg.flavour == "turbo")}


def _pixel_faults(folder: Path) -> Iterator[str]:
    """The iterator's centre crops, against those of the harness's own Pillow."""
    from PIL import Image

    with np.load(folder / "built.npz") as decoded:
        for name, tolerance in _TOLERANCES.items():
            with Image.open(next(folder.glob(f"image.{name[:2]}*"))) as picture:
                image = np.asarray(picture)
            crop = decoded[name][0].transpose(1, 2, 0)
            (height, width), (rows, columns) = image.shape[:2], crop.shape[:2]
            top, left = (height - rows) // 2, (width - columns) // 2
            expected = image[top : top + rows, left : left + columns]
            if (gap := np.abs(expected.astype(float) - crop).mean()) > tolerance:
                yield f"its {name} image is {gap:.1f} grey levels off"
