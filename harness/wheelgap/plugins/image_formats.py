"""libpng, libtiff and libwebp: their signatures and landmarks."""

from wheelgap.plugin import Family, Landmarks, Library, Returned, Signature, Text, in_soname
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
_LIBWEBP = Signature(
    "libwebp",
    r"libwebp(decoder)?",
    marks=((b"Frame not displayable.", b"cannot parse segment header"),),
    function="WebPGetEncoderVersion",
    versions=(Returned("WebPGetDecoderVersion", lambda n: (n >> 16, n >> 8 & 255, n & 255)),),
    prefixes=("WebP", "VP8"),
)

LIBRARY = Library(
    "image-formats",
    families=(
        Family("png", "libpng", 30, (_LIBPNG,), bears_on_speed=False),
        Family("tiff", "libtiff", 40, (_LIBTIFF,), bears_on_speed=False),
        Family("webp", "libwebp", 50, (_LIBWEBP,), bears_on_speed=False),
    ),
    landmarks=(
        Landmarks(("libpng",), ("png_",), (rb"libpng ", rb"IDAT")),
        # Its functions report errors under their bare names. Its users put those in sentences.
        Landmarks(
            ("libtiff",), ("TIFF",), (rb"\0(?:_?TIFF|LZW|ZIP|Predictor)[A-Z][a-z]\w+(?=\0)",)
        ),
    ),
)
