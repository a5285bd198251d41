"""The cuBLAS probe: the matrix products of `gemm`, timed on cuBLAS builds alone."""

import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.plugin import (
    Comparison,
    EnvironmentLacks,
    Measuring,
    NoDevice,
    Observed,
    Side,
    Skipped,
    ToolFailed,
    WorkloadSpec,
    time_script,
    try_script,
)
from wheelgap.plugins.gpu import blas_builds, shapes
from wheelgap.plugins.gpu.device import GPU
from wheelgap.plugins.gpu.shapes import Gemm

# Each with the layout that it has in cuBLAS, and so in the names of its kernels.
PRODUCTS = {"forward": "tn", "data-gradient": "nn", "weight-gradient": "nt"}

SCRIPT = Path(__file__).parent / "workloads" / "cublas_gemm.py"
_PYTHON = Path(sys.executable)
_WORKLOAD = WorkloadSpec("cublas")


@dataclass(frozen=True)
class Build:
    """`version` is the library's own answer. With a `problem`, it cannot be timed here."""

    label: str
    library: Path
    version: str | None
    problem: str | None


def compare(
    typed: Sequence[str], typed_shapes: Sequence[str], measuring: Measuring
) -> tuple[list[Build], list[Comparison], list[Skipped]]:
    """Time each build against the first, on the shapes given or else those of `gemm`.

    Before any download, raises `BadInput` for a name or shape, and `EnvironmentLacks` with no GPU.
    """
    layers = dict.fromkeys(map(shapes.gemm, typed_shapes or shapes.GEMMS))
    resolvers = {each: blas_builds.resolver(each) for each in typed}
    try:
        GPU.find()
    except NoDevice as error:
        # The usual advice, to use the CPU, does not hold here.
        raise EnvironmentLacks(f"{error.problem} Use a machine that has one.") from None
    libraries = {each: resolve() for each, resolve in resolvers.items()}
    builds = {each: tried(each, library) for each, library in libraries.items()}
    a = builds[typed[0]]
    results: list[Comparison | Skipped] = [
        Skipped(build.label, _WORKLOAD, build.problem, failed=True)
        for build in builds.values()
        if build.problem
    ]
    others = [b for each in dict.fromkeys(typed[1:] or typed) if not (b := builds[each]).problem]
    if a.problem:
        results += [
            Skipped(b.label, _WORKLOAD, f"Its baseline, {a.label}, failed.") for b in others
        ]
    else:
        results += _timed(a, others, list(layers), measuring)
    return (
        list(builds.values()),
        [result for result in results if isinstance(result, Comparison)],
        [result for result in results if isinstance(result, Skipped)],
    )


def tried(label: str, library: Path) -> Build:
    """A build, after one small product on this GPU."""
    try:
        printed = try_script(SCRIPT, str(library), Side(label, _PYTHON), GPU)
    except ToolFailed as error:
        return Build(label, library, None, str(error))
    about = json.loads(printed.splitlines()[-1])
    return Build(label, library, about.get("version"), about.get("problem"))


def loaded(observed: Observed) -> list[Path]:
    """The files of cuBLAS that a worker had mapped."""
    return [path for path in map(Path, observed.libraries) if path.name.startswith("libcublas")]


def _timed(
    a: Build, others: Sequence[Build], layers: Sequence[Gemm], measuring: Measuring
) -> Iterator[Comparison | Skipped]:
    pairs = [
        (f"cublas:{shape}:{product}", _side(a, shape, product), _side(b, shape, product))
        for b, shape, product in itertools.product(others, layers, PRODUCTS)
    ]
    for result in time_script(SCRIPT, pairs, replace(measuring, device=GPU.name)):
        if isinstance(result, Skipped):
            yield result
        else:
            notes = (*result.notes, *_strays(result.a_observed), *_strays(result.b_observed))
            yield replace(result, item="product", notes=notes)


def _side(build: Build, shape: Gemm, product: str) -> Side:
    arguments = {"library": str(build.library), "shape": str(shape), "product": product}
    return Side(build.label, _PYTHON, arguments)


def _strays(observed: Observed) -> Iterator[str]:
    for path in loaded(observed):
        if path.parent != Path(observed.side.arguments["library"]).parent:
            yield f"{observed.side.label} loaded {path}, which does not lie beside it."
