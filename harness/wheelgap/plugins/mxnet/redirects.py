"""The entry points that relinking redirects, and whether a library's bytes show them redirected."""

import struct

import numpy as np

from wheelgap.plugin import Elf
from wheelgap.plugin import elf as layout
from wheelgap.plugins.mxnet.patches import catalog

# The adapter exports each entry point under this prefix.
PREFIX = "wheelgap_"
# `jmp *disp32(%rip)`, which replaces the first bytes of a redirected function.
JUMP_OPCODE = b"\xff\x25"
JUMP = struct.Struct("<2si")

# Every OpenCV function with which MXNet decodes or computes pixels, as GCC spells it in 3.4.
OPENCV_ENTRIES = {
    "imdecode": "cv::Mat cv::imdecode(cv::InputArray, int)",
    "imdecode_into": "cv::Mat cv::imdecode(cv::InputArray, int, cv::Mat*)",
    "resize": "void cv::resize(cv::InputArray, cv::OutputArray, cv::Size, double, double, int)",
    "warpAffine": "void cv::warpAffine(cv::InputArray, cv::OutputArray, cv::InputArray, cv::Size, "
    "int, int, const Scalar&)",
    "cvtColor": "void cv::cvtColor(cv::InputArray, cv::OutputArray, int, int)",
    "copyMakeBorder": "void cv::copyMakeBorder(cv::InputArray, cv::OutputArray, "
    "int, int, int, int, int, const Scalar&)",
    "flip": "void cv::flip(cv::InputArray, cv::OutputArray, int)",
    "convertTo": "void cv::Mat::convertTo(cv::OutputArray, int, double, double) const",
    "mean": "cv::Scalar cv::mean(cv::InputArray, cv::InputArray)",
    "addWeighted": "void cv::addWeighted(cv::InputArray, double, cv::InputArray, double, double, "
    "cv::OutputArray, int)",
}
TURBOJPEG_ENTRIES = ("tjInitDecompress", "tjDecompressHeader3", "tjDecompress2")
# The first eight bytes of an error message, which survive however the compiler splits it.
TURBOJPEG_MARK = b"tjInitDe"


def jumps(elf: Elf) -> dict[str, int]:
    """The entry points that start with a jump to the adapter, and their addresses."""
    symbols = elf.dynamic_symbols
    imported = np.flatnonzero(symbols.starting_with(PREFIX) & ~symbols.defined)
    if not imported.size or elf.architecture != "x86_64":
        return {}
    table = elf.relocations
    rows = table[(table["type"] == layout.R_X86_64_GLOB_DAT) & np.isin(table["symbol"], imported)]
    slots = {int(row["offset"]): symbols.name(int(row["symbol"])) for row in rows}
    found = {}
    for start in elf.function_starts.tolist():
        offset = elf.offset_of(start)
        if offset is not None and elf.data[offset : offset + len(JUMP_OPCODE)] == JUMP_OPCODE:
            _, displacement = JUMP.unpack(elf.slice(offset, JUMP.size))
            if name := slots.get(start + JUMP.size + displacement):
                # A patch may stand before the adapter.
                found[catalog.ENTRIES.get(name, name.removeprefix(PREFIX))] = start
    return found


def redirected(elf: Elf) -> dict[str, str]:
    """The embedded components that the library no longer runs, each with the evidence."""
    entries = jumps(elf).keys()
    if not entries >= OPENCV_ENTRIES.keys():
        return {}
    decoding = "cv::imdecode, its only user, jumps to the adapter"
    found = dict.fromkeys(["libpng", "libtiff"], decoding)
    found["opencv"] = f"its {len(OPENCV_ENTRIES)} entry points jump to the adapter"
    if entries >= set(TURBOJPEG_ENTRIES):
        found["libjpeg-turbo"] = "cv::imdecode and TurboJPEG's entry points jump to the adapter"
    elif elf.data.find(TURBOJPEG_MARK) < 0:
        found |= dict.fromkeys(["libjpeg-turbo", "libjpeg"], decoding)
    return found
