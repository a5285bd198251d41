"""What the gate knows of MXNet: the rule `no-turbojpeg`, and build features that were lost."""

import re
from collections.abc import Iterator

from wheelgap.plugin import (
    FAILS,
    SLOWER,
    Answer,
    Component,
    Defect,
    Fingerprint,
    Loss,
    Rule,
    Subject,
    Undecided,
    feature_sets,
    listed,
)
from wheelgap.plugins.jpeg import JPEG_LIBRARIES
from wheelgap.plugins.mxnet.features import MXNET

# From this release on, OpenCV's grfmt_jpeg.cpp asks libjpeg-turbo for BGR (JCS_EXT_BGR).
_DIRECT_BGR = (4, 10)
_ENABLE = "Compile MXNet with -DMXNET_USE_LIBJPEG_TURBO=1 and link turbojpeg"
# Without these MXNet features some calls fail. Without any other, they only run slower.
_CAPABILITIES = ("CUDA", "OPENCV", "DIST_KVSTORE", "LAPACK", "NCCL", "INT64_TENSOR_SIZE")


def _no_turbojpeg(subject: Subject) -> Iterator[Answer]:
    fingerprint = subject.fingerprint
    if feature_sets.of(fingerprint) is not MXNET:
        return
    if not fingerprint.features.get("OPENCV") or fingerprint.features.get("TURBOJPEG"):
        return
    if "TURBOJPEG" not in fingerprint.features:
        yield Undecided("The bytes do not show whether MXNet's TurboJPEG path is compiled in.")
        return
    lead = "MXNet's TurboJPEG path is not compiled in, so ImageRecordIter decodes through"
    opencv = next(iter(fingerprint.active("opencv")), None)
    name = opencv.label.replace("opencv", "OpenCV") if opencv else "OpenCV"
    direct = _decodes_to_bgr(fingerprint, opencv)
    if direct:
        message = f"{lead} {name}. That gets BGR straight from libjpeg-turbo, so little is lost."
        yield Defect("note", message, "None is needed.")
        return
    harm = "makes" if direct is False else "may make"
    yield Defect(
        "warning",
        f"{lead} {name}, which {harm} an extra, scalar pass over every image to turn RGB into BGR. "
        "That slows the input pipeline.",
        f"{_ENABLE}, or use OpenCV 4.10 or later with libjpeg-turbo.",
    )


def _decodes_to_bgr(fingerprint: Fingerprint, opencv: Component | None) -> bool | None:
    release = tuple(map(int, re.findall(r"\d+", opencv.version or "")[:2])) if opencv else ()
    # The soname of an external libjpeg does not say whose it is.
    libraries = {c.name for c in fingerprint.active(*JPEG_LIBRARIES) if c.linkage != "external"}
    if libraries == {"libjpeg"} or (len(release) == 2 and release < _DIRECT_BGR):
        return False
    return True if release >= _DIRECT_BGR and libraries == {"libjpeg-turbo"} else None


def _capabilities(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    return _phrases([name for name in _lost(old, new) if name in _CAPABILITIES])


def _fast_paths(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    return _phrases([name for name in _lost(old, new) if name not in _CAPABILITIES])


def _lost(old: Fingerprint, new: Fingerprint) -> list[str]:
    had, has = (feature_sets.current(f) if feature_sets.of(f) is MXNET else {} for f in (old, new))
    return [name for name, enabled in had.items() if enabled and has.get(name) is False]


def _phrases(names: list[str]) -> Iterator[str]:
    if "TURBOJPEG" in names:
        yield "MXNet's TurboJPEG path"
    if others := [name for name in names if name != "TURBOJPEG"]:
        yield f"MXNet's build with {listed(others, 12)}"


RULES = (Rule("no-turbojpeg", _no_turbojpeg, looks_inside=True, rank=210),)
LOSSES = (Loss(FAILS, _capabilities, 10), Loss(SLOWER, _fast_paths, 20))
