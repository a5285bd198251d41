"""Images as the data of a workload, and as its output."""

from wheelgap.plugin import CacheKind, Lazy, Plugin

# For a `Workload` that decodes images: its kind of data, and its stages in the order of the work.
KIND = "images"
STAGES = ("read", "decode", "crop and resize", "colour", "normalize")

PLUGIN = Plugin(
    data_kinds=(Lazy(f"{__name__}.data:IMAGES"),),
    cache_kinds=(CacheKind("data", "images to time on"),),
    output_units=(Lazy(f"{__name__}.grey_levels:GREY_LEVELS"),),
)
