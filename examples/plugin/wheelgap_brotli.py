"""Teaches `wheelgap inspect` and `wheelgap explain` the library brotli.

Install it beside wheelgap with `pip install examples/plugin`, then try `wheelgap inspect brotli`,
which has the library compiled in, and `wheelgap inspect pillow`, which bundles it.
"""

from wheelgap.plugin import Family, Landmarks, Library, Plugin, Returned, Signature, in_soname

# The first words of the format's dictionary (RFC 7932, appendix A).
DICTIONARY = b"timedownlifeleftbackcodedatashow"


def version_parts(number: int) -> tuple[int, int, int]:
    """brotli packs its version into one number: 0x1002001 is 1.2.1."""
    return number >> 24, number >> 12 & 0xFFF, number & 0xFFF


SIGNATURE = Signature(
    "brotli",
    files=r"libbrotli(common|dec|enc)",
    marks=(
        # The decoder's own names for its errors, from 1.1 on and before. Without the NUL in front,
        # they would match the end of BROTLI_DECODER_ERROR_…, which a mere caller may hold.
        (b"\0_ERROR_FORMAT_EXUBERANT_NIBBLE\0", b"\0_ERROR_FORMAT_CL_SPACE\0"),
        (b"\0EXUBERANT_NIBBLE\0", b"\0CL_SPACE\0"),
        # Ports to other languages hold the dictionary too, so the C function must come with it.
        (DICTIONARY, "BrotliGetDictionary"),
    ),
    # libbrotlienc holds no text at all.
    function="BrotliEncoderCompressStream",
    versions=(
        Returned("BrotliDecoderVersion", version_parts),
        Returned("BrotliEncoderVersion", version_parts),
    ),
    release=in_soname(r"\.so\.(\d+\.\d+\.\d+)$"),
    prefixes=("Brotli",),
)

BROTLI = Library(
    "brotli",
    families=(Family("brotli", "Brotli", 65, (SIGNATURE,)),),
    landmarks=(Landmarks(("brotli",), symbols=("Brotli",), texts=(rb"EXUBERANT_NIBBLE",)),),
)

PLUGIN = Plugin(libraries=(BROTLI,))
