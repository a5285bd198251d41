"""OpenCV: its signature, how it was built, and what a wheel can lose of it."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wheelgap.plugin import (
    FAILS,
    SLOWER,
    Axis,
    Family,
    Fingerprint,
    Landmarks,
    Library,
    Loss,
    Signature,
    Switch,
    Text,
    Trait,
    TraitKind,
    Traits,
    Variables,
    in_soname,
    listed,
    namespaces,
    three_parts,
)

if TYPE_CHECKING:
    from wheelgap.plugin import Image

_SUMMARY = b"General configuration for OpenCV "
_LONGEST_SUMMARY = 1 << 16


def codec_version(label: bytes) -> Text:
    """Reads the version of a codec that OpenCV built or linked statically, from its summary."""
    source = rb"(?:build[\w-]*|libjpeg-turbo|\S+\.a)"
    return Text(
        b" " + label + b":  ", label + rb": +" + source + rb" \(ver (?:\d+ [-/] )?(\d+(?:\.\d+)+)"
    )


def _opencv_release(soname: str) -> str | None:
    """The OpenCV release that a soname states.

    From 4.5.5 on, the soname of 4.10 ends in 410.
    """
    if packed := re.search(r"\.so\.(\d)(\d\d)$", soname):
        return f"{packed[1]}.{int(packed[2])}"
    return in_soname(r"\.so\.(\d+(\.\d+)+)$")(soname)


def _traits_of_opencv(image: "Image") -> Traits:
    texts = [image.text_at(offset, _LONGEST_SUMMARY) for offset in image.find(_SUMMARY)]
    summary = max(texts, key=len, default="")
    lines = dict(reversed(re.findall(r"^ +([^:\n]+): +(\S.*?) *$", summary, re.M)))
    if not lines:
        return dict.fromkeys(["baseline", "dispatch", "threading", "ipp", "codecs"]), []
    # Summaries older than CPU dispatch have no such section; newer ones leave out empty lines.
    absent = "none" if "CPU/HW features:" in summary else None
    ipp = lines.get("Intel IPP", lines.get("Use IPP", "NO"))
    traits: dict[str, Trait] = {
        "baseline": lines.get("Baseline", absent),
        "dispatch": lines.get("Dispatched code generation", absent),
        "threading": lines.get("Parallel framework", "none").partition(" (")[0],
        "ipp": not ipp.startswith(("NO", "IPP not found")),
        "configuration": lines.get("Configuration", "").lower() or None,
        "codecs": ", ".join(_codecs(summary)) or "none",
        "jpeg": re.sub(r"\S*/", "", lines.get("JPEG", "")) or None,
    }
    return traits, ["its build summary"]


def _codecs(summary: str) -> list[str]:
    section = re.search(r"Media I/O: *\n((?:    .*\n)+)", summary)
    found = re.findall(r"^    (\w[^:\n]*): +(?!NO\b)\S", section[1] if section else "", re.M)
    return [name for name in found if name != "ZLib"]


def _lost_codecs(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    return _lost_words(old, new, "codecs", "OpenCV's codec for")


def _lost_speed(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    for trait, name in (("ipp", "IPP"), ("threading", "threading")):
        before, after = _words(old, trait), _words(new, trait)
        if before and after == set():
            yield f"OpenCV's {name}"
    yield from _lost_words(old, new, "dispatch", "OpenCV's code for", also="baseline")


def _lost_words(
    old: Fingerprint, new: Fingerprint, trait: str, name: str, also: str = ""
) -> Iterator[str]:
    before, after = _words(old, trait, also), _words(new, trait, also)
    if before and after is not None and before - after:
        yield f"{name} {listed(sorted(before - after), 8)}"


def _words(fingerprint: Fingerprint, trait: str, also: str = "") -> set[str] | None:
    """The words of one of OpenCV's traits; `None` where there is no OpenCV or it does not say."""
    copies = [copy for copy in fingerprint.active("opencv") if copy.traits.get(trait) is not None]
    values = [copy.traits.get(name) for copy in copies for name in (trait, also)]
    separator = ", " if trait == "codecs" else None
    words = {word for value in filter(None, values) for word in str(value).split(separator)}
    return words - {"none"} if copies else None


_OPENCV = Signature(
    "opencv",
    r"libopencv_\w+",
    marks=(
        (b"Inplace operation is not supported", b"Input COI is not supported"),
        (_SUMMARY, b"OpenCV(%s) "),
    ),
    versions=(
        Text(_SUMMARY, rb"configuration for OpenCV (\d[\w.-]*)"),
        Text(b"/modules/core/src/", rb"opencv-(\d+\.\d+\.\d+)/modules/core"),
    ),
    release=_opencv_release,
    read_traits=_traits_of_opencv,
    prefixes=("_ZN2cv", "_ZNK2cv"),
)
# The order of its lists changes between releases.
_TRAITS = (
    TraitKind("baseline", separator=" "),
    TraitKind("dispatch", separator=" "),
    TraitKind("ipp", "IPP"),
    TraitKind("configuration", rank=50),
    TraitKind("codecs", bears_on_speed=False, separator=", "),
    TraitKind("jpeg", bears_on_speed=False, shown=False),
)


def _release(text: str) -> str:
    if packaged := re.fullmatch(r"v?(\d+\.\d+\.\d+)\.\d+", text):
        raise ValueError(
            f"'{text}' is a version of the Python package; `opencv` takes OpenCV's own. "
            f"Did you mean '{packaged[1]}'?"
        )
    if not (found := re.fullmatch(r"v?(\d+\.\d+(\.\d+)?)", text)):
        raise ValueError(f"'{text}' is not an OpenCV version, such as 4.10.0 or 3.4.18.")
    return three_parts(found[1])


AXIS = Axis(
    "opencv",
    "OpenCV's own version, such as 4.10.0; not the Python package's.",
    _release,
    pattern=r"\d+\.\d+(\.\d+)?",
    id_part="cv{}".format,
    example="4.10.0",
    unset="as published",
)


LIBRARY = Library(
    "opencv",
    families=(Family("opencv", "OpenCV", 10, (_OPENCV,), _TRAITS, in_summary=True),),
    losses=(Loss(FAILS, _lost_codecs, 30), Loss(SLOWER, _lost_speed, 30)),
    axes=(AXIS,),
    switches=(
        Switch(
            ("opencv",),
            "OpenCV's CPU dispatch",
            {"OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512F,AVX2,FMA3,AVX,FP16,SSE4.2,SSE4.1"},
            lambda _: "Build OpenCV with -DCPU_DISPATCH=AVX2",
            "dispatch",
        ),
        Switch(
            ("opencv",),
            "OpenCV's IPP",
            {"OPENCV_IPP": "disabled"},
            lambda _: "Build OpenCV with -DWITH_IPP=ON",
            "ipp",
        ),
        Switch(
            ("opencv",),
            "OpenCV's thread pool",
            {"OPENCV_FOR_THREADS_NUM": "1"},
            lambda _: "Build OpenCV with -DWITH_PTHREADS_PF=ON",
            "threading",
            needs_cores=True,
        ),
    ),
    landmarks=(
        Landmarks(
            ("opencv",),
            namespaces("cv"),
            # Headers are inlined into their users, so only OpenCV's own sources count.
            (rb"modules/\w+/src/",),
            # Its thread pool and its small classes are not operations that a user asked for.
            operations=r"(?i)cv::(?!utils|instr|detail|_|Ptr|String|.*parallel|.*thread)",
        ),
    ),
    variables=(Variables(influential=("OPENCV_.*",)),),
)
