"""The built-in plug-ins. pyproject.toml declares them, as a stranger's package would.

`gpu`, `images` and `mxnet` are packages. The two here hold what fits in one module each.
"""

from wheelgap.plugin import Lazy, Plugin

_LIBRARIES = (
    "allocators",
    "blas",
    "compression",
    "curl",
    "data_formats",
    "image_formats",
    "jpeg",
    "onednn",
    "opencv",
    "openmp",
    "pytorch",
    "system",
    "tls",
    "zlib",
)
_PROJECTS = ("numpy", "opencv_python", "pillow")

LIBRARIES = Plugin(libraries=tuple(Lazy(f"{__name__}.{name}:LIBRARY") for name in _LIBRARIES))
PROJECTS = Plugin(projects=tuple(Lazy(f"{__name__}.{name}:PROJECT") for name in _PROJECTS))
