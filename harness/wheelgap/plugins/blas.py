"""OpenBLAS, MKL, BLIS and netlib's reference BLAS: their signatures and versions."""

import re
import struct
from typing import TYPE_CHECKING

from wheelgap.plugin import (
    UNDECIDED,
    Family,
    Implementation,
    Landmarks,
    Library,
    Linking,
    Reading,
    Signature,
    Text,
    Variables,
    dotted,
    in_soname,
    one_of,
)

if TYPE_CHECKING:
    from wheelgap.plugin import Image

# The reference dgemm_ has a loop for each way of transposing its two factors.
_REFERENCE_LOOPS = 4
# A64, in double precision, as (mask, value): FADD and FMADD, and the vector FADD and FMLA.
_A64_SUMS = (
    (0xFFE0FC00, 0x1E602800),
    (0xFFE08000, 0x1F400000),
    (0xFFE0FC00, 0x4E60D400),
    (0xFFE0FC00, 0x4E60CC00),
)


def _version_of_openblas_in_pieces(image: "Image") -> Reading:
    """OpenBLAS's version, from the code of openblas_get_config.

    GCC may copy the configuration's text from immediates, eight bytes at a time.
    """
    from iced_x86 import Code as Opcode

    from wheelgap.plugin import functions

    code = functions.instructions(image, "openblas_get_config")
    pieces = (one.immediate64 for one in code if one.code == Opcode.MOV_R64_IMM64)
    text = b"".join(piece.to_bytes(8, "little") for piece in pieces)
    if not (found := re.search(rb"OpenBLAS (\d+\.\d+\.\d+)[ .]", text)):
        return None
    return found[1].decode(), "the text that openblas_get_config returns"


def _version_of_mkl(image: "Image") -> Reading:
    """MKL's version, from the code of mkl_serv_get_version.

    The function fills MKLVersion, which starts with the year, the minor and the update.
    """
    from iced_x86 import Code as Opcode
    from iced_x86 import Mnemonic, OpKind

    from wheelgap.plugin import functions

    fields: dict[int, int] = {}
    for one in functions.instructions(image, "mkl_serv_get_version"):
        if one.code == Opcode.MOV_RM32_IMM32 and one.op0_kind == OpKind.MEMORY:
            fields.setdefault(one.memory_displacement, one.immediate32)
        elif one.mnemonic == Mnemonic.MOVAPS and one.is_ip_rel_memory_operand and not fields:
            values = struct.unpack("<3I", image.elf.read(one.ip_rel_memory_address, 12))
            fields = dict(zip((0, 4, 8), values, strict=True))
    year, update = fields.get(0, 0), fields.get(8)
    if not 2017 <= year < 2100:
        return None
    return dotted(year) if update is None else dotted(year, update), "mkl_serv_get_version"


def _version_of_blis(image: "Image") -> Reading:
    """BLIS's version, from the text that bli_info_get_version_str points to."""
    from iced_x86 import Code as Opcode

    from wheelgap.plugin import functions

    for one in functions.instructions(image, "bli_info_get_version_str"):
        is_pointer = one.code == Opcode.LEA_R64_M and one.is_ip_rel_memory_operand
        offset = image.elf.offset_of(one.ip_rel_memory_address) if is_pointer else None
        if offset and re.fullmatch(r"\d+\.\d[\w.-]*", text := image.text_at(offset, 40)):
            return text, "the text that bli_info_get_version_str returns"
    return None


def _multiplies_by_itself(image: "Image") -> str | None:
    """The evidence that dgemm_ adds up the products itself.

    The reference BLAS has no text of its own: the others copy its messages and its argument checks.
    But their dgemm_ hands the work to a kernel.
    """
    from iced_x86 import Mnemonic

    from wheelgap.plugin import functions

    names = r"V?ADD[SP]D|VFMADD\d+[SP]D"
    sums = {value for name, value in vars(Mnemonic).items() if re.fullmatch(names, name)}
    for name in ("dgemm_", "dgemm_64_"):
        count = sum(one.mnemonic in sums for one in functions.instructions(image, name))
        words = functions.a64_words(image, name)
        count += sum(word & mask == value for word in words for mask, value in _A64_SUMS)
        if count >= _REFERENCE_LOOPS:
            return f"{name} computes the product in its own loops"
    return None


_OPENBLAS = Signature(
    "openblas",
    r"lib(scipy_)?openblas\w*",
    marks=(
        (b"OPENBLAS_BLOCK_FACTOR", b"OPENBLAS_THREAD_TIMEOUT", b"GOTO_NUM_THREADS"),
        (b"OpenBLAS : ", b"GOTO_NUM_THREADS"),
    ),
    function="openblas_get_config",
    versions=(
        Text(b"OpenBLAS 0.", rb"OpenBLAS (0\.\d+\.\d+(?:\.\w+)*) "),
        _version_of_openblas_in_pieces,
    ),
    release=in_soname(r"-r0(?:-[0-9a-f]{8})?\.(\d+\.\d+)", r"0.\1"),
    prefixes=("cblas_", "openblas_", "gotoblas"),
)
_MKL = Signature(
    "mkl",
    r"libmkl(_\w+|ml\w*)",
    marks=((b"Math Kernel Library Version \0", b"Intel(R) Architecture processors"),),
    function="MKL_Get_Version",
    versions=(_version_of_mkl,),
    prefixes=("mkl_serv_", "MKL_", "cblas_"),
)
_BLIS = Signature(
    "blis",
    r"libblis(-mt|64)?",
    marks=((b"libblis: Aborting.", b"libblis: %s (line %lu):"),),
    borrowed_files=r"libblas(64)?",
    versions=(_version_of_blis,),
    prefixes=("bli_", "cblas_"),
)
# Its bytes state no version.
_REFERENCE = Signature(
    "netlib-blas",
    r"librefblas",
    marks=(("dgemm_", "lsame_"), ("dgemm_64_", "lsame_64_")),
    # NumPy's lapack_lite holds a few translated routines, which only its own LAPACK calls.
    unless=(*_OPENBLAS.marks, *_MKL.marks, *_BLIS.marks, ("numpy_lapack_lite_pow_dd",)),
    borrowed_files=r"libblas(64)?",
    confirm=_multiplies_by_itself,
    prefixes=("cblas_", "dgemm_", "sgemm_"),
)
# Debian and conda-forge install every BLAS under these sonames.
_ANY = Signature(
    "blas",
    r"libc?blas(64)?",
    marks=(),
    external_traits=lambda release: ({UNDECIDED: None}, ["any BLAS may go by this soname"]),
)


def _to_link(value: Implementation) -> Linking:
    """The conda packages and the component for a value of `blas`.

    blas-devel brings the headers and pkg-config files, and points libblas at the flavour.
    """
    components = {"openblas": "openblas", "blis": "blis", "mkl": "mkl", "netlib": "netlib-blas"}
    version = f"{value.version}.*" if value.version else "*"
    # OpenBLAS's other variant would bring LLVM's OpenMP in beside GCC's.
    own = {"openblas": f"openblas {version} *pthreads*", "netlib": f"libblas {version} *netlib"}
    # libmkl_rt opens its interface, its threading and the processor's kernels by name.
    opened = ("libmkl_*.so.*", "libiomp5.so") if value.flavour == "mkl" else ()
    return Linking(
        (f"blas-devel * *{value.flavour}", own.get(value.flavour, f"{value.flavour} {version}")),
        components.pop(value.flavour),
        # The others state no version, or another than their package does.
        value.version if value.flavour == "openblas" else None,
        rivals=tuple(components.values()),
        companions=opened,
    )


AXIS = one_of(
    "blas",
    "The BLAS to build against: openblas, blis, mkl or netlib. -VERSION may follow.",
    {"openblas": "openblas", "blis": "blis", "mkl": "mkl", "netlib": "libblas"},
    aliases={"reference": "netlib"},
    library=_to_link,
)


LIBRARY = Library(
    "blas",
    families=(
        Family(
            "blas",
            "BLAS",
            70,
            (_OPENBLAS, _MKL, _BLIS, _REFERENCE, _ANY),
            in_summary=True,
            candidates="any BLAS",
        ),
    ),
    axes=(AXIS,),
    variables=(
        Variables(
            influential=("(OPENBLAS|MKL|BLIS)_.*",),
            threads=("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
        ),
    ),
    landmarks=(
        Landmarks(
            ("openblas",),
            ("cblas_", "openblas_", "gotoblas_", "blas_", "sgemm_", "dgemm_", "cgemm_", "zgemm_"),
            (rb"OpenBLAS", rb"OPENBLAS_", rb"\0[SDCZ](?:GE|SY|TR|HE)[A-Z]{2,3} {0,2}\0"),
        ),
    ),
)
