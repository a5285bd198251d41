"""libpng: its signature."""

from wheelgap.causes.profiling.marks import Landmarks
from wheelgap.introspect.signatures.families import Family, Signature
from wheelgap.introspect.signatures.versions import Text, in_soname
from wheelgap.plugin import Library
from wheelgap.plugins import opencv

_LIBPNG = Signature(
    "libpng",
    r"libpng\d*",
    marks=(
        (b"PNG file corrupted by ASCII conversion", b"Not a PNG file"),
        (b"No IDATs written into file", b"Invalid color type/bit depth combination in IHDR"),
    ),
    versions=(
        Text(b"libpng version ", rb"libpng version (\d+\.\d+\.\d+)"),
        opencv.codec_version(b"PNG"),
    ),
    release=in_soname(r"^libpng1(\d)", r"1.\1"),
    prefixes=("png_",),
)


LIBRARY = Library(
    "png",
    families=(Family("png", "libpng", 30, (_LIBPNG,), bears_on_speed=False),),
    landmarks=(Landmarks(("libpng",), ("png_",), (rb"libpng ", rb"IDAT")),),
)
