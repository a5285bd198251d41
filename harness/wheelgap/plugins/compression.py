"""zstd and LZ4: their signatures."""

import struct

from wheelgap.plugin import Family, Library, Returned, Signature, Spelled, in_soname


def _split(number: int) -> tuple[int, ...]:
    return number // 10000, number // 100 % 100, number % 100


_RELEASE = in_soname(r"\.so\.(1\.\d+\.\d+)$")
_ZSTD = Signature(
    "zstd",
    r"libzstd",
    marks=((b"Frame requires too much memory for decoding", b"Unknown frame descriptor"),),
    function="ZSTD_versionNumber",
    # The two state their versions alike, and only the range tells which is whose.
    versions=(Returned("ZSTD_versionNumber", _split), Spelled(rb"1\.[0-7]\.\d\d?", 100)),
    release=_RELEASE,
    prefixes=("ZSTD_", "ZSTDMT_", "ZDICT_", "HUF_", "FSE_"),
)
# Its block format has no messages. The decoder copies overlapping matches by these two tables.
_STEPS = struct.pack("<8i", 0, 1, 2, 1, 0, 4, 4, 4), struct.pack("<8i", 0, 0, 0, -1, -4, 1, 2, 3)
_LZ4 = Signature(
    "lz4",
    r"liblz4",
    marks=(_STEPS, (b"ERROR_frameType_unknown", b"ERROR_maxBlockSize_invalid")),
    function="LZ4_versionNumber",
    versions=(Returned("LZ4_versionNumber", _split), Spelled(rb"1\.(?:[89]|1\d)\.\d\d?", 100)),
    release=_RELEASE,
    prefixes=("LZ4_", "LZ4F_", "LZ4HC_"),
)

LIBRARY = Library(
    "compression",
    families=(Family("zstd", "zstd", 210, (_ZSTD,)), Family("lz4", "LZ4", 220, (_LZ4,))),
)
