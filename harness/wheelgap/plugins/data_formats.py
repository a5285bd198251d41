"""libxml2, libxslt, SQLite, HDF5 and Protocol Buffers: their signatures."""

import functools
from typing import TYPE_CHECKING

from wheelgap.plugin import (
    Family,
    Library,
    Reading,
    Returned,
    Signature,
    Spelled,
    Text,
    dotted,
    namespaces,
)

if TYPE_CHECKING:
    from wheelgap.plugin import Image

# Protocol Buffers 2.0.0 and 99.0.0, as it counts them.
_PROTOBUF_NUMBERS = range(2_000_000, 99_000_000)


def _by_thousands(number: int) -> tuple[int, ...]:
    return number // 1_000_000, number // 1000 % 1000, number % 1000


def _in_a_variable(pattern: bytes, image: "Image") -> Reading:
    """The version of libxml2 or libxslt: a variable points to a text such as "21003"."""
    found = set()
    for offset, text in image.matches(pattern + rb"(?:-[\w.-]+)?\0"):
        if image.is_pointed_to(offset):
            found.add(int(text[:5]))
    if len(found) != 1:
        return None
    number = found.pop()
    return dotted(number // 10000, number // 100 % 100, number % 100), f"the text '{number}'"


def _version_of_protobuf(image: "Image") -> Reading:
    """The number that it puts in its message about headers of another version."""
    from wheelgap.plugin import functions

    numbers = {
        number
        for text in (b"This program requires version ", b"This program was compiled with Protobuf")
        for number in functions.constants_beside(image, text)
        if number in _PROTOBUF_NUMBERS
    }
    if len(numbers) != 1:
        return None
    return dotted(*_by_thousands(min(numbers))), f"its check of versions has {min(numbers)}"


# "xmlSec" is another library's.
_XML = [f"xml{start}" for start in (*"ABCDEFGHILMNOPRTUVX", "SA", "Sa", "Sc", "Set", "St")]
_LIBXML2 = Signature(
    "libxml2",
    r"libxml2",
    marks=((b"Extra content at the end of the document", b"Opening and ending tag mismatch"),),
    versions=(functools.partial(_in_a_variable, rb"2(?:0[6-9]|[12]\d)[0-3]\d"),),
    prefixes=(*_XML, "htmlParse", "htmlRead"),
)
_LIBXSLT = Signature(
    "libxslt",
    r"libxslt",
    marks=((b"xsl:apply-templates : ", b"xsltStylePreCompute"),),
    versions=(functools.partial(_in_a_variable, rb"101[1-9]\d"),),
    prefixes=("xslt",),
)
_SQLITE = Signature(
    "sqlite",
    r"libsqlite3\w*",
    # Bindings copy its messages, but not the statement that makes its table of tables.
    marks=((b"database disk image is malformed", b"rootpage int", b"sqlite_autoindex_"),),
    versions=(
        Returned("sqlite3_libversion_number", _by_thousands),
        Spelled(rb"3\.\d\d?\.\d\d?", 1000),
    ),
    prefixes=("sqlite3",),
)
_HDF5 = Signature(
    "hdf5",
    r"libhdf5(_serial|_openmpi|_mpich)?",
    marks=((b"bad superblock version number", b"HDF5 library version: "),),
    versions=(Text(b"HDF5 library version: ", rb"HDF5 library version: (\d+\.\d+\.\d+)"),),
    prefixes=tuple(f"H5{part}" for part in "ABCDEFGILMOPRSTVZ_"),
)
# Generated code names the library's headers and its own messages, but has no parser.
_PROTOBUF = Signature(
    "protobuf",
    r"libprotobuf(-lite)?",
    marks=((b"because it is missing required fields", b"exceeded maximum protobuf size"),),
    versions=(_version_of_protobuf,),
    prefixes=tuple(f"{start}8protobuf" for start in namespaces("google")),
    fewest_exported=50,  # its templates and well-known messages are compiled into its users too
)

LIBRARY = Library(
    "data-formats",
    families=(
        Family("libxml2", "libxml2", 230, (_LIBXML2,)),
        Family("libxslt", "libxslt", 240, (_LIBXSLT,)),
        Family("sqlite", "SQLite", 250, (_SQLITE,)),
        Family("hdf5", "HDF5", 260, (_HDF5,)),
        Family("protobuf", "Protocol Buffers", 270, (_PROTOBUF,)),
    ),
)
