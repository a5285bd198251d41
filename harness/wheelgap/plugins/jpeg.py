"""libjpeg-turbo and the IJG's libjpeg: their signatures, SIMD, TurboJPEG and gate rules."""

import re
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wheelgap.plugin import (
    SLOWER,
    UNDECIDED,
    Answer,
    Axis,
    Component,
    Defect,
    Family,
    Fingerprint,
    Implementation,
    Landmarks,
    Library,
    Linking,
    Loss,
    Reading,
    Rule,
    Signature,
    StandIn,
    Subject,
    Switch,
    Text,
    TraitKind,
    Traits,
    Undecided,
    Variables,
    in_soname,
    table,
    three_parts,
)
from wheelgap.plugins import opencv

if TYPE_CHECKING:
    from wheelgap.plugin import Image

JPEG_LIBRARIES = ("libjpeg-turbo", "libjpeg")

_JPEG = (b"Bogus Huffman table definition", b"Not a JPEG file: starts with")
_JPEG_PREFIXES = ("jpeg_", "jpeg12_", "jpeg16_", "jinit_", "jsimd_")
# The multipliers of the slow-integer DCT, as the SIMD routines lay them out. JSIMD_FORCE* would not
# do: some builds with SIMD lack those names, and TurboJPEG holds them without SIMD.
SIMD_TABLES = {
    "x86_64": struct.pack("<4h", 10703, 4433, 10703, 4433),
    "aarch64": struct.pack("<4h", 2446, -3196, 4433, 6270),
}
# TurboJPEG's scaling factors, 2/1 down to 1/8. Its names and messages may be split or gone.
TURBOJPEG_TABLE = struct.pack("<16i", 2, 1, 15, 8, 7, 4, 13, 8, 3, 2, 11, 8, 5, 4, 9, 8)


def _version_of_ijg(image: "Image") -> Reading:
    """The IJG library's version, from its dated version text.

    libjpeg-turbo holds such a date too, so it must be of the year of the IJG's copyright.
    """
    if not (notice := image.search(b", Thomas G. Lane", rb"\(C\) (\d{4}), Thomas G\. Lane")):
        return None
    dated = rb"(?<![\w.])(\d{1,2}[a-z]?) +\d+-[A-Z][a-z]{2}-" + notice[1]
    return Text(b"-" + notice[1] + b"\0", dated)(image)


def _traits_of_ijg(image: "Image") -> Traits:
    return {"simd": False, "turbojpeg": False}, []


def _traits_of_libjpeg_turbo(image: "Image") -> Traits:
    simd, turbojpeg = _simd(image), bool(image.find(TURBOJPEG_TABLE))
    evidence = [f"{'the' if turbojpeg else 'no'} table of TurboJPEG's scaling factors"]
    if simd is not None:
        evidence.append(f"{'the' if simd else 'no'} constants of the SIMD DCT")
    return {"simd": simd, "turbojpeg": turbojpeg}, evidence


def _simd(image: "Image") -> bool | None:
    if not (constants := SIMD_TABLES.get(image.elf.architecture)):
        return None
    # The older Arm assembly keeps its constants among the instructions.
    in_code = image.elf.architecture == "aarch64"
    return bool(image.find(constants) or (in_code and image.find_in_code(constants)))


def _traits_of_external_libjpeg(release: str | None) -> Traits:
    if release:
        return {"simd": False, "turbojpeg": False}, []
    note = "libjpeg-turbo and the IJG's library share this soname, so it may be either"
    return {"simd": None, "turbojpeg": False, UNDECIDED: None}, [note]


def _no_simd(subject: Subject) -> Iterator[Answer]:
    for copy in subject.fingerprint.active(*JPEG_LIBRARIES):
        if copy.linkage == "external" or copy.traits.get("simd"):
            continue
        harm = "JPEG decoding runs on scalar code, far slower than with SIMD."
        if copy.name == "libjpeg":
            message = f"{copy.file} holds the IJG's {copy.label}, which has no SIMD. {harm}"
            yield Defect("warning", message, "Build against libjpeg-turbo.", (copy.file,))
        elif copy.traits.get("simd") is False:
            yield Defect(
                "warning",
                f"{copy.file} holds {copy.label} built without SIMD. {harm}",
                "Build libjpeg-turbo with -DWITH_SIMD=ON -DREQUIRE_SIMD=ON; x86 needs NASM for it.",
                (copy.file,),
            )
        else:
            yield Undecided(
                f"The bytes of {copy.file} do not show whether its {copy.name} has SIMD."
            )


def _lost_speed(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    # Where a package states its build features, those say whether TurboJPEG is really called.
    traits = {"simd": "SIMD in the JPEG library"}
    traits |= {} if "TURBOJPEG" in old.features else {"turbojpeg": "the TurboJPEG interface"}
    for trait, name in traits.items():
        before, after = (
            {c.traits.get(trait) for c in f.active(*JPEG_LIBRARIES)} for f in (old, new)
        )
        if True in before and after == {False}:
            yield name


_TURBO = Signature(
    "libjpeg-turbo",
    r"libturbojpeg\d*",
    marks=((*_JPEG, b"The libjpeg-turbo Project"), (*_JPEG, b"MIYASAKA Masaru")),
    borrowed_files=r"libjpeg\d*",
    versions=(
        Text(b"libjpeg-turbo version ", rb"libjpeg-turbo version (\d[\d.]*) \(build"),
        Text(b"-libjpeg-turbo)", rb"version (\d[\d.]*) \(build opencv-\S+-libjpeg-turbo\)"),
        opencv.codec_version(b"JPEG"),
    ),
    read_traits=_traits_of_libjpeg_turbo,
    external_traits=lambda release: ({"simd": None, "turbojpeg": True}, []),
    prefixes=(*_JPEG_PREFIXES, "tj3", "tjInit", "tjCompress", "tjDecompress", "tjDestroy"),
)
_IJG = Signature(
    "libjpeg",
    r"libjpeg\d*",
    marks=((*_JPEG, b", Thomas G. Lane"),),
    versions=(_version_of_ijg,),
    release=in_soname(r"\.so\.(9|10)\b"),
    read_traits=_traits_of_ijg,
    external_traits=_traits_of_external_libjpeg,
    prefixes=_JPEG_PREFIXES,
)
_TRAITS = (
    TraitKind("simd", "SIMD", rank=10, in_summary=True),
    # TurboJPEG may be linked statically beside a shared libjpeg, where ldd does not show it.
    TraitKind("turbojpeg", "TurboJPEG", rank=20, in_summary=True, any_copy=True),
)


# For each flavour of the `libjpeg` axis, its conda-forge package and its name in a fingerprint.
PACKAGES = {"turbo": "libjpeg-turbo", "ijg": "jpeg"}
COMPONENTS = {"turbo": "libjpeg-turbo", "ijg": "libjpeg"}


def _implementation(text: str) -> Implementation:
    if found := re.fullmatch(r"(?:libjpeg-)?turbo[-_ ]?(\d+(\.\d+){1,3})", text):
        return Implementation("turbo", three_parts(found[1]))
    if found := re.fullmatch(r"ijg[-_ ]?(\d+[a-z]?)", text):
        return Implementation("ijg", found[1])
    advice = "Write turbo-VERSION or ijg-VERSION, such as turbo-3.1.2 or ijg-9e."
    if found := re.search(r"(\d+(?:\.\d+)+)$|(\d+[a-z])$", text):
        advice = f"Did you mean '{'turbo' if found[1] else 'ijg'}-{found[0]}'?"
    raise ValueError(f"'{text}' does not name a libjpeg and its version. {advice}")


def _to_link(value: Implementation) -> Linking:
    component = COMPONENTS[value.flavour]
    rivals = tuple(name for name in COMPONENTS.values() if name != component)
    spec = f"{PACKAGES[value.flavour]} =={value.version}"
    return Linking((spec,), component, value.version, rivals)


AXIS = Axis(
    "libjpeg",
    "turbo-VERSION for libjpeg-turbo, or ijg-VERSION for the IJG's library.",
    _implementation,
    pattern=r"turbo-\d+(\.\d+){1,3}|ijg-\d+[a-z]?",
    id_part=lambda value: value.id_part,
    example="turbo-3.1.2",
    kind=Implementation | None,
    conda=lambda value: (PACKAGES[value.flavour], value.version),
    library=_to_link,
    unset="as published",
)


def _to_get_simd(lacking: Component | None) -> str:
    if lacking and lacking.name == "libjpeg-turbo":
        return "Build libjpeg-turbo with NASM on the path and -DREQUIRE_SIMD=ON"
    return "Link libjpeg-turbo in place of the IJG's libjpeg"


def _like(copy: Component) -> str | None:
    """conda-forge's libjpeg-turbo has SIMD, so it cannot stand in for a copy that has none."""
    return f"libjpeg-turbo =={copy.version}" if copy.version and copy.traits.get("simd") else None


LIBRARY = Library(
    "jpeg",
    families=(
        Family(
            "jpeg",
            "JPEG library",
            20,
            (_TURBO, _IJG),
            _TRAITS,
            in_summary=True,
            candidates="libjpeg-turbo or the IJG's",
        ),
    ),
    rules=(Rule("jpeg-no-simd", _no_simd, looks_inside=True, rank=200),),
    losses=(Loss(SLOWER, _lost_speed, 10),),
    axes=(AXIS,),
    switches=(
        Switch(
            JPEG_LIBRARIES,
            "SIMD in the JPEG library",
            {"JSIMD_FORCENONE": "1"},
            _to_get_simd,
            "simd",
        ),
    ),
    stand_ins=(StandIn("libjpeg-turbo", _like),),
    landmarks=(
        Landmarks(
            JPEG_LIBRARIES,
            ("jpeg_", "jinit_", "jsimd_", "tjDe", "tjCo", "tjInit"),
            (rb"JPEGMEM", rb"JSIMD_FORCE", rb"Bogus message code", rb"tj\w+\(\): "),
            (
                table("i", 0, 1, 8, 16, 9, 2, 3, 10, 17, 24),  # the zigzag order of ITU T.81
                table("h", 16384, 22725, 21407, 19266),  # scale factors of the fast DCT
                table("i", 0x5A1D0181),  # the arithmetic coder's states
                # Constants of libjpeg-turbo's SIMD routines: the DCTs, colour, and upsampling.
                table("h", 10703, 4433, 10703, 4433),
                table("h", *[26345] * 8),
                table("h", 19595, 22086, 19595, 22086),
                *(table("h", *sorted([1, 2, 3, 7, 8] * lanes)) for lanes in (8, 16)),
            ),
        ),
    ),
    variables=(Variables(influential=("JSIMD_.*",)),),
)
