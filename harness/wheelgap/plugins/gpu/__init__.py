"""NVIDIA's GPUs, with CUDA's runtime and libraries."""

from wheelgap.plugin import CacheKind, Command, Lazy, Library, Plugin

_CUDA = Library(
    "cuda",
    families=(Lazy(f"{__name__}.families:FAMILIES"),),
    device_code=(Lazy(f"{__name__}.generations:DEVICE_CODE"),),
    axes=(Lazy(f"{__name__}.releases:AXIS"),),
    rules=(Lazy(f"{__name__}.rules:RULES"),),
    losses=(Lazy(f"{__name__}.rules:LOSSES"),),
    variables=(Lazy(f"{__name__}.variables:VARIABLES"),),
    machine_libraries=(Lazy(f"{__name__}.rules:MACHINE_LIBRARIES"),),
    readiness=(Lazy(f"{__name__}.readiness:READINESS"),),
    device_profilers=(Lazy(f"{__name__}.kernels.profiler:PROFILER"),),
    runtimes=(Lazy(f"{__name__}.needs:RUNTIME"),),
)

PLUGIN = Plugin(
    libraries=(_CUDA,),
    devices=(Lazy(f"{__name__}.device:GPU"),),
    cache_kinds=(CacheKind("cublas", "unpacked cuBLAS wheels"),),
    commands=(
        Command("kernels", "compare two GPU profiles", f"{__name__}.kernels.command"),
        Command(
            "cublas",
            "time the same matrix products on two builds of cuBLAS",
            f"{__name__}.cublas_command",
        ),
    ),
)
