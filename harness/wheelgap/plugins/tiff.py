"""libtiff: its signature."""

from wheelgap.causes.profiling.marks import Landmarks
from wheelgap.introspect.signatures.families import Family, Signature
from wheelgap.introspect.signatures.versions import Text
from wheelgap.plugin import Library
from wheelgap.plugins import opencv

_LIBTIFF = Signature(
    "libtiff",
    r"libtiff",
    marks=((b"Not a TIFF file, bad version number", b"Cannot read TIFF header"),),
    versions=(
        Text(b"LIBTIFF, Version ", rb"LIBTIFF, Version (\d[\d.]*)"),
        opencv.codec_version(b"TIFF"),
    ),
    prefixes=("TIFF", "_TIFF"),
)


LIBRARY = Library(
    "tiff",
    families=(Family("tiff", "libtiff", 40, (_LIBTIFF,), bears_on_speed=False),),
    landmarks=(
        Landmarks(("libtiff",), ("TIFF",), (rb"TIFF[A-Z]", rb"\0(?:LZW|ZIP|Predictor)[A-Z]\w+\0")),
    ),
)
