"""Drivers and runtimes of which nothing is known but that wheels leave them to the machine."""

from wheelgap.gate.machine_libraries import MachineLibraries
from wheelgap.plugin import Library

LIBRARY = Library(
    "system",
    machine_libraries=(
        MachineLibraries("driver", r"OpenCL|vulkan|EGL|ze_loader"),
        MachineLibraries("runtime", r"tbb\w*|mpi\w*|jvm|ibverbs|rdmacm|amdhip64"),
    ),
)
