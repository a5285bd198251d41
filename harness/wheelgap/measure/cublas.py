"""The cuBLAS probe: the matrix products of `gemm`, timed on cuBLAS builds alone."""

import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.environments import creating
from wheelgap.errors import EnvironmentLacks
from wheelgap.introspect import runtimes
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, planner, shapes
from wheelgap.measure.model import Comparison, Job, Observed, Side, Skipped
from wheelgap.measure.runner import GPU_START_SECONDS
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.measure.shapes import Gemm
from wheelgap.measure.variants import GPU_VARIABLES
from wheelgap.system import machine, process, progress

# Each with the layout that it has in cuBLAS, and so in the names of its kernels.
PRODUCTS = {"forward": "tn", "data-gradient": "nn", "weight-gradient": "nt"}

_SCRIPT = catalog.SCRIPTS / "cublas_gemm.py"
_PYTHON = Path(sys.executable)


@dataclass(frozen=True)
class Build:
    """`version` is the library's own answer. With a `problem`, it cannot be timed here."""

    label: str
    library: Path
    version: str | None
    problem: str | None


def against_first(
    typed: Sequence[str], typed_shapes: Sequence[str], *, budget: float, margin: float
) -> tuple[list[Build], list[Comparison], list[Skipped]]:
    """Each build timed against the first, on the shapes given or else those of `gemm`."""
    layers = dict.fromkeys(
        map(shapes.gemm, typed_shapes or catalog.built_in()["gemm"].shapes["gpu"])
    )
    resolvers = {each: runtimes.named("cuda").blas_build(each) for each in typed}
    _require_gpu()
    libraries = {each: resolve() for each, resolve in resolvers.items()}
    builds = {each: tried(each, library) for each, library in libraries.items()}
    a = builds[typed[0]]
    results: list[Comparison | Skipped] = [
        Skipped(build.label, WorkloadSpec("cublas"), build.problem, failed=True)
        for build in builds.values()
        if build.problem
    ]
    others = [b for each in dict.fromkeys(typed[1:] or typed) if not (b := builds[each]).problem]
    if a.problem:
        results += [
            Skipped(b.label, WorkloadSpec("cublas"), f"Its baseline, {a.label}, failed.")
            for b in others
        ]
    else:
        results += measure(a, others, list(layers), budget=budget, margin=margin)
    return (
        list(builds.values()),
        [result for result in results if isinstance(result, Comparison)],
        [result for result in results if isinstance(result, Skipped)],
    )


def tried(label: str, library: Path) -> Build:
    """A build, after one small product on this GPU."""
    environment = creating.for_wheel(_PYTHON)
    with progress.step(f"Trying {label}"):
        done = process.run(
            environment.command(_SCRIPT, library),
            what=f"Trying {label}",
            env=environment.variables() | GPU_VARIABLES,
            timeout=GPU_START_SECONDS,
            check=False,
        )
    if done.returncode:
        return Build(label, library, None, f"It crashed.\n{process.telling_lines(done.stderr)}")
    about = json.loads(done.stdout.splitlines()[-1])
    return Build(label, library, about.get("version"), about.get("problem"))


def measure(
    a: Build, others: Sequence[Build], layers: Sequence[Gemm], *, budget: float, margin: float
) -> Iterator[Comparison | Skipped]:
    """Each other build against A, on each product of each shape."""
    job, asked = (
        Job(WorkloadSpec(str(_SCRIPT)), "gpu"),
        list(itertools.product(others, layers, PRODUCTS)),
    )
    asks = [
        Ask(_side(a, *work), _side(b, *work), job, budget, title=f"cublas:{work[0]}:{work[1]}")
        for b, shape, product in asked
        for work in [(shape, product)]
    ]
    results = planner.compare(asks, Rules.among(len(asks), margin))
    for (b, *_), ask, result in zip(asked, asks, results, strict=True):
        if isinstance(result, Skipped):
            yield replace(result, workload=WorkloadSpec(ask.name))
        elif result:
            notes = (*result.notes, *_strays(a, result.a_observed), *_strays(b, result.b_observed))
            yield replace(result, workload=ask.name, item="product", notes=notes)


def loaded(observed: Observed) -> list[Path]:
    """The files of cuBLAS that a worker had mapped."""
    return [path for path in map(Path, observed.libraries) if path.name.startswith("libcublas")]


def _require_gpu() -> None:
    try:
        machine.gpus()
    except EnvironmentLacks as error:
        # The usual advice does not hold here.
        raise EnvironmentLacks(str(error).replace(", or --device cpu", "")) from None


def _side(build: Build, shape: Gemm, product: str) -> Side:
    arguments = {"library": str(build.library), "shape": str(shape), "product": product}
    return Side(build.label, _PYTHON, arguments)


def _strays(build: Build, observed: Observed) -> Iterator[str]:
    for path in loaded(observed):
        if path.parent != build.library.parent:
            yield f"{build.label} loaded {path}, which does not lie beside it."
