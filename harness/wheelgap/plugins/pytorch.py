"""PyTorch: the libraries that its extensions expect it to have loaded."""

from wheelgap.plugin import Library, MachineLibraries

LIBRARY = Library(
    "pytorch",
    machine_libraries=(MachineLibraries("package", r"c10([_-]\w+)?", "torch"),),
)
