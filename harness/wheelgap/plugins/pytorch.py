"""PyTorch: its profiler, which records every kernel of the process through CUPTI."""

from pathlib import Path

from wheelgap.plugin import Library, MachineLibraries, Tracer

LIBRARY = Library(
    "pytorch",
    machine_libraries=(MachineLibraries("package", r"c10([_-]\w+)?", "torch"),),
    tracers=(
        Tracer(
            "PyTorch's profiler",
            "libtorch_cuda.so",
            Path(__file__).parent / "workloads" / "torch_trace.py",
            # Kineto's warning, and the one that newer releases of PyTorch add.
            overflow="Exceeded max GPU buffer count|activity collection was stopped early",
        ),
    ),
)
