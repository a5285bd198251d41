"""zlib and zlib-ng: their signatures."""

from wheelgap.plugin import (
    Family,
    Implementation,
    Landmarks,
    Library,
    Linking,
    Signature,
    Text,
    one_of,
)
from wheelgap.plugins import opencv

_INFLATE = (b"invalid distance too far back", b"invalid stored block lengths")
_ZLIB_NG = ((*_INFLATE, b".zlib-ng\0"), (*_INFLATE, "zng_inflate"))

_ZLIB = Signature(
    "zlib",
    r"libz",
    marks=(_INFLATE, (b" deflate 1.", b"Jean-loup Gailly", b"insufficient memory")),
    unless=_ZLIB_NG,
    versions=(
        Text(b"flate 1.", rb"(?:in|de)flate (\d[\w.-]*) Copyright"),
        opencv.codec_version(b"ZLib"),
    ),
    prefixes=("inflate\0", "deflate\0", "inflateInit", "deflateInit", "zlibVersion\0"),
)
# Its copyright notice names the zlib that it follows, not its own release.
_NG = Signature("zlib-ng", r"libz-ng", marks=_ZLIB_NG, borrowed_files=r"libz", prefixes=("zng_",))


def _to_link(value: Implementation) -> Linking:
    """The conda packages and the component for a value of `zlib`.

    conda-forge's zlib-ng has its own interface, zlib-ng.h, which a project has to support.
    """
    version = f"{value.version}.*" if value.version else "*"
    if value.flavour == "ng":
        return Linking((f"zlib-ng {version}",), "zlib-ng")
    return Linking((f"zlib {version}",), "zlib", value.version, rivals=("zlib-ng",))


AXIS = one_of(
    "zlib",
    "zlib for the original, or ng for zlib-ng. -VERSION may follow.",
    {"zlib": "zlib", "ng": "zlib-ng"},
    aliases={"zlib-ng": "ng"},
    library=_to_link,
)


LIBRARY = Library(
    "zlib",
    families=(Family("zlib", "zlib", 60, (_ZLIB, _NG), bears_on_speed=False),),
    axes=(AXIS,),
    landmarks=(Landmarks(("zlib", "zlib-ng"), ("inflate", "deflate"), (rb"invalid distance",)),),
)
