"""The OpenMP runtimes of GCC, LLVM and Intel: their signatures, and the rule against two."""

from collections.abc import Iterator

from wheelgap.plugin import (
    Answer,
    Defect,
    Family,
    Library,
    MachineLibraries,
    Rule,
    Signature,
    Subject,
    Text,
    Variables,
    listed,
    scope,
)

OPENMP_RUNTIMES = ("libgomp", "libomp", "libiomp")

_CLASH = (
    "Each starts its own threads, which compete for the cores, and LLVM's and Intel's abort when "
    "they meet each other."
)
_OPENMP_PREFIXES = ("GOMP_", "omp_", "__kmpc_")
_OPENMP_STUB = ((b"OMP library type: stub",),)


def _multiple_openmp(subject: Subject) -> Iterator[Answer]:
    copies = scope.loaded(subject, subject.fingerprint.active(*OPENMP_RUNTIMES))
    if len(copies) > 1:
        where = listed(f"{copy.name} ({copy.linkage}, {copy.file})" for copy in copies)
        yield Defect(
            "warning",
            f"It uses {len(copies)} OpenMP runtimes: {where}. {_CLASH}",
            "Build every part against one runtime, and link it dynamically.",
            tuple(copy.file for copy in copies),
        )


_GCC = Signature(
    "libgomp",
    r"libgomp",
    marks=((b"\nlibgomp: ", b"GOMP_SPINCOUNT"),),
    function="GOMP_parallel",
    prefixes=_OPENMP_PREFIXES,
)
# LLVM's runtime states the same version, 5.0.20140926, in every release.
_LLVM = Signature(
    "libomp",
    r"libomp",
    marks=((b"@(#) LLVM OMP version: ",),),
    function="__kmpc_fork_call",
    unless=_OPENMP_STUB,
    prefixes=_OPENMP_PREFIXES,
)
_INTEL = Signature(
    "libiomp",
    r"libiomp5",
    marks=((b"@(#) Intel(R) OMP version: ",),),
    unless=_OPENMP_STUB,
    versions=(Text(b"@(#) Intel(R) OMP version: ", rb"OMP version: (\d[\d.]*)"),),
    prefixes=_OPENMP_PREFIXES,
)


LIBRARY = Library(
    "openmp",
    families=(Family("openmp", "OpenMP runtime", 90, (_GCC, _LLVM, _INTEL), clash=_CLASH),),
    rules=(Rule("multiple-openmp", _multiple_openmp, looks_inside=True, rank=300, reads_ldd=True),),
    machine_libraries=(MachineLibraries("runtime", r"gomp|omp|iomp5"),),
    variables=(Variables(influential=("(OMP|GOMP|KMP)_.*",), threads=("OMP_NUM_THREADS",)),),
)
