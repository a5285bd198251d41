"""libwebp: its signature."""

from wheelgap.introspect.signatures.families import Family, Signature
from wheelgap.introspect.signatures.versions import Returned
from wheelgap.plugin import Library

_LIBWEBP = Signature(
    "libwebp",
    r"libwebp(decoder)?",
    marks=((b"Frame not displayable.", b"cannot parse segment header"),),
    function="WebPGetEncoderVersion",
    versions=(Returned("WebPGetDecoderVersion", lambda n: (n >> 16, n >> 8 & 255, n & 255)),),
    prefixes=("WebP", "VP8"),
)


LIBRARY = Library(
    "webp",
    families=(Family("webp", "libwebp", 50, (_LIBWEBP,), bears_on_speed=False),),
)
