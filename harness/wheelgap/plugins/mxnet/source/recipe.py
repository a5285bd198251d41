"""The conda packages behind a source-built wheel."""

from dataclasses import replace
from pathlib import Path

from wheelgap.plugin import Cell, CondaPackage
from wheelgap.plugins.gpu import releases
from wheelgap.plugins.mxnet import opencv, toolkit
from wheelgap.plugins.mxnet.source import release

_OPENBLAS = "0.3.30"
# The recipe's -ffile-prefix-map came with GCC 8, whose objects still link with GCC 7's libstdc++.
_OLDEST_GCC_FOR_OPENCV = 8
# What conda-forge has. It lacks 11.4's run time, whose sonames are also 11.5's.
_FIRST_WITH_NCCL, _FIRST_WITH_CUDNN_8 = (10, 1), (10, 2)
_STAND_INS = {"11.4": "11.5"}
# A CUDA build on two cores takes most of a day.
_HOURS = 48
# Most of the large operator files take this much. recipes/mxnet/compile.sh deals with the rest.
_BYTES_PER_COMPILER = 4 * 10**9


def packages(cell: Cell) -> list[CondaPackage]:
    """The cell's OpenCV and MXNet, in the order in which they are built."""
    return [its_opencv(cell), mxnet(cell)]


def its_opencv(cell: Cell) -> CondaPackage:
    """The cell's OpenCV. For CUDA, it is compiled by the GCC that nvcc accepts for MXNet."""
    package = opencv.package(cell)
    if not cell.cuda:
        return package
    # That GCC's libstdc++ lacks what a newer one's objects call.
    gcc = max(toolkit.gcc(cell.cuda), _OLDEST_GCC_FOR_OPENCV)
    return replace(package, variables={**package.variables, **_compilers(gcc)})


def mxnet(cell: Cell) -> CondaPackage:
    """The cell's MXNet."""
    variables = {"mxnet_version": cell.mxnet, "cuda_version": cell.cuda or "none"}
    variables |= opencv.variables(cell) | {"openblas_version": _OPENBLAS}
    if cell.cuda:
        variables |= _cuda_variables(cell.cuda)
    return CondaPackage(
        "mxnet",
        cell.id,
        variables,
        needs=(its_opencv(cell),),
        options=cell.cmake,
        source=release.digest(cell),
        hours=_HOURS,
        bytes_per_job=_BYTES_PER_COMPILER,
    )


def unpack(cell: Cell, folder: Path) -> Path:
    """Build MXNet if need be, and unpack it into a folder. Returns the top of its tree there.

    All that may be lacking is fetched before anything is compiled.
    """
    package = mxnet(cell)
    if not package.built:
        if cell.cuda:
            found = toolkit.find(cell.cuda)
            places = {"CUDA_HOME": str(found.home), "CUBLAS_HEADERS": str(found.cublas_headers)}
            package = replace(package, environment=places)
        release.archive(cell)
        opencv.build(cell, its_opencv(cell))
    return package.unpack(folder, lambda: release.archive(cell)) / "lib/wheelgap"


def runtime(cell: Cell) -> Path:
    """The environment whose libraries are bundled into the wheel."""
    return opencv.runtime(cell, f"libopenblas =={_OPENBLAS} pthreads*")


def has_nccl(cuda: str) -> bool:
    return releases.numbers(cuda) >= _FIRST_WITH_NCCL


def _compilers(gcc: int) -> dict[str, str]:
    return dict.fromkeys(("c_compiler_version", "cxx_compiler_version"), str(gcc))


def _cuda_variables(cuda: str) -> dict[str, str]:
    return _compilers(toolkit.gcc(cuda)) | {
        # conda-build passes this through a shell, so the recipe puts the semicolons in.
        "cuda_archs": "_".join(toolkit.architectures(cuda)),
        "toolkit_version": _STAND_INS.get(cuda, cuda),
        "cudnn_version": "8" if releases.numbers(cuda) >= _FIRST_WITH_CUDNN_8 else "7",
        "with_nccl": str(int(has_nccl(cuda))),
    }
