"""Apache MXNet: its axes, routes, workloads, build features and run-time pins."""

from wheelgap.plugin import CacheKind, Lazy, Plugin, Project

_MXNET = Project(
    "mxnet",
    distributions=(Lazy(f"{__name__}.projects:PROJECTS"),),
    import_names=(Lazy(f"{__name__}.features:IMPORT_NAMES"),),
    pins=(Lazy(f"{__name__}.variables:PINS"),),
    workloads=(Lazy(f"{__name__}.workloads:WORKLOADS"),),
    features=(Lazy(f"{__name__}.features:FEATURES"),),
    rules=(Lazy(f"{__name__}.rules:RULES"),),
    losses=(Lazy(f"{__name__}.rules:LOSSES"),),
    variables=(Lazy(f"{__name__}.variables:VARIABLES"),),
    switches=(Lazy(f"{__name__}.differences:SWITCHES"),),
    landmarks=(Lazy(f"{__name__}.differences:LANDMARKS"),),
    differences=(Lazy(f"{__name__}.differences:DIFFERENCES"),),
    readiness=(Lazy(f"{__name__}.readiness:READINESS"),),
    device_advice=(Lazy(f"{__name__}.pip:DEVICE_ADVICE"),),
)

PLUGIN = Plugin(
    projects=(_MXNET,),
    cache_kinds=(CacheKind("trials", "the NumPy releases that wheels work with"),),
)
