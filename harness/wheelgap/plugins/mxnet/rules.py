"""`no-turbojpeg`: an MXNet that decodes through OpenCV."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wheelgap.gate.rule import Answer, Defect, Rule, Subject, Undecided
from wheelgap.introspect.model import Component, Fingerprint
from wheelgap.introspect.signatures import feature_sets
from wheelgap.plugins.jpeg import JPEG_LIBRARIES
from wheelgap.plugins.mxnet.features import MXNET

if TYPE_CHECKING:
    pass

# From this release on, OpenCV's grfmt_jpeg.cpp asks libjpeg-turbo for BGR (JCS_EXT_BGR).
_DIRECT_BGR = (4, 10)
_ENABLE = "Compile MXNet with -DMXNET_USE_LIBJPEG_TURBO=1 and link turbojpeg"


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


RULES = (Rule("no-turbojpeg", _no_turbojpeg, looks_inside=True, rank=210),)
