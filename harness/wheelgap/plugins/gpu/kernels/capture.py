"""Both sides of a comparison, each run once under the first GPU profiler that works."""

import functools
import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelgap.plugin import (
    BadInput,
    Comparison,
    EnvironmentLacks,
    KernelChanges,
    Runner,
    ToolFailed,
    process,
    progress,
    scratch,
)
from wheelgap.plugins.gpu.kernels import Summary, changes, reading, traces

_SECONDS = 2.0
# A trace lists every call, which can take 100 MB a second.
_TRACE_SECONDS = 0.3
_PATIENCE_SECONDS = 600.0
_TOOLKIT = "/usr/local/cuda"


@dataclass(frozen=True)
class Captured:
    changes: KernelChanges
    items: float  # in A's profile, to whose length all totals are scaled


@dataclass(frozen=True)
class _Tracer:
    """A profiler that comes with a package. It serves a worker that has loaded the file `library`.

    `script` runs in the worker. It defines `record(work, path)`, which writes a Chrome trace of one
    call of `work` and returns that call's result. `overflow` finds, in the worker's output, the
    warning that the trace is incomplete.
    """

    name: str
    library: str
    script: Path
    overflow: str


_TRACERS = (
    _Tracer(
        "PyTorch's profiler",
        "libtorch_cuda.so",
        Path(__file__).parents[1] / "workloads" / "torch_trace.py",
        # Kineto's warning, and the one that newer releases of PyTorch add.
        overflow="Exceeded max GPU buffer count|activity collection was stopped early",
    ),
)


@dataclass(frozen=True)
class _Profiler:
    """`options` start a worker with its output in a folder, from which `report` gets the text."""

    options: Callable[[Path, str], list[str]]
    report: Callable[[Path, Path], str]


def _nsys_options(program: Path, folder: str) -> list[str]:
    """Those of the options that the installed release lists, since it refuses any other."""
    known = _nsys_flags(program, "profile")
    if "--capture-range" not in known:
        raise ToolFailed("`nsys profile --help` lists no --capture-range. Update Nsight Systems.")
    # By default the session ends with the capture, which may be before the worker has replied.
    end = "--capture-range-end=stop" if "--capture-range-end" in known else None
    wished = ["--trace=cuda", "--sample=none", "--capture-range=cudaProfilerApi"]
    wished.append(end or "--stop-on-range-end=false")
    taken = [option for option in wished if option.partition("=")[0] in known]
    return ["profile", *taken, f"--output={folder}/profile"]


def _nsys_report(program: Path, folder: Path) -> str:
    recordings = [*folder.glob("*.nsys-rep"), *folder.glob("*.qdrep")]
    if not recordings and any(folder.glob("*.qdstrm")):
        raise ToolFailed(
            "It recorded a stream, but could not make a report of it. Install the whole of Nsight "
            "Systems, with its importer."
        )
    if not recordings:
        return ""
    form = ["--format=csv"] if "--format" in _nsys_flags(program, "stats") else []
    # The default reports hold the kernels under whichever name this release gives them.
    stats: process.Command = [program, "stats", *form, recordings[0]]
    return process.run(stats, what="nsys stats", timeout=_PATIENCE_SECONDS).stdout


def _nsys_flags(program: Path, verb: str) -> set[str]:
    """The long options that a command's help lists, each at the start of a line."""
    asking: process.Command = [program, verb, "--help"]
    done = process.run(asking, what=f"nsys {verb} --help", timeout=60, check=False)
    listed = re.findall(r"^\s*(?:-\w(?:,|\s+or)?\s+)?(--[\w-]+)", done.stdout + done.stderr, re.M)
    if not listed:
        said = process.telling_lines(done.stdout + done.stderr, 4)
        raise ToolFailed(f"`nsys {verb} --help` lists no option.\n{said}".rstrip())
    return set(listed)


def _nvprof_options(program: Path, folder: str) -> list[str]:
    summary = ["--print-gpu-summary", "--csv", "--normalized-time-unit", "us"]
    return ["--profile-from-start", "off", *summary, "--log-file", f"{folder}/profile.csv"]


def _nvprof_report(program: Path, folder: Path) -> str:
    return "".join(log.read_text(errors="replace") for log in folder.glob("*.csv"))


# nvprof knows no GPU from Ampere on, and a recent nsys no old CUDA, so each gets its turn.
_PROFILERS = {
    "nsys": _Profiler(_nsys_options, _nsys_report),
    "nvprof": _Profiler(_nvprof_options, _nvprof_report),
}


def programs() -> Iterator[Path]:
    """The profilers on the path or in the CUDA toolkit."""
    toolkits = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), _TOOLKIT])
    folders = [os.environ.get("PATH", os.defpath), *(f"{each}/bin" for each in toolkits)]
    for name in _PROFILERS:
        if found := shutil.which(name, path=os.pathsep.join(folders)):
            yield Path(found).absolute()


def _tracers(measured: Comparison) -> list[_Tracer]:
    """The profilers that came with a package which both sides loaded."""
    a, b = (
        {Path(path).name for path in each.libraries}
        for each in (measured.a_observed, measured.b_observed)
    )
    return [each for each in _TRACERS if each.library in a & b]


def measure(measured: Comparison) -> Captured:
    """Both sides' kernels, compared.

    Raises `EnvironmentLacks` without a profiler, and `ToolFailed` if none saw both sides.
    """
    profilers: dict[str, Callable[[Runner, int], tuple[Summary, float]]] = {
        **{each.name: functools.partial(_profile, each) for each in programs()},
        **{each.name: functools.partial(_traced, each) for each in _tracers(measured)},
    }
    if not profilers:
        raise EnvironmentLacks(
            "neither nsys nor nvprof is on the path or under CUDA_HOME. Install Nsight Systems."
        )
    runner = Runner(
        (measured.a_observed.side, measured.b_observed.side),
        measured.job,
        patience=_PATIENCE_SECONDS,
    )
    failures: list[str] = []
    for name, profile in profilers.items():
        try:
            with progress.step(f"Profiling both sides with {name}"):
                (a, a_items), (b, b_items) = (profile(runner, side) for side in (0, 1))
        except ToolFailed as error:
            failures.append(f"{name}: {error}")
        else:
            return Captured(changes.compare(a, b, b_items / a_items), a_items)
    raise ToolFailed("\n".join(failures))


def _traced(tracer: _Tracer, runner: Runner, side: int) -> tuple[Summary, float]:
    """The profile of one warm side, and how many items it covers."""
    with scratch() as folder:
        path = folder / "trace.json"
        with runner.warmed(side) as worker:
            worker.send("trace", script=tracer.script, seconds=_TRACE_SECONDS, path=path)
            items, output = worker.receive()["items"], worker.output()
        _require_whole(re.search(tracer.overflow, output), side)
        try:
            with path.open("rb") as stream:
                summary = traces.read(stream)
        except (BadInput, OSError) as error:
            raise ToolFailed(f"Its trace of {'AB'[side]} cannot be read. {error}") from None
    _require_work(summary, output, side)
    return summary, items


def _profile(program: Path, runner: Runner, side: int) -> tuple[Summary, float]:
    profiler = _PROFILERS[program.name]
    with scratch() as folder:
        # Both tools read a percent sign in a path as the start of a pattern.
        options = profiler.options(program, str(folder).replace("%", "%%"))
        done = runner.profiled(side, [str(program), *options], _SECONDS)
        text = profiler.report(program, folder)
    _require_whole(reading.DROPPED.search(text), side)
    summary = reading.parse(text)
    _require_work(summary, f"{done.output}\n{text}", side)
    return summary, done.turn.items


def _require_whole(warning: re.Match[str] | None, side: int) -> None:
    if warning:
        raise ToolFailed(f"Its profile of {'AB'[side]} is incomplete: {warning[0]}.")


def _require_work(summary: Summary, output: str, side: int) -> None:
    if not summary.kernels.rows and not summary.copies.rows:
        said = process.telling_lines(output, 4)
        raise ToolFailed(f"It saw no GPU work on {'AB'[side]}.\n{said}".rstrip())
