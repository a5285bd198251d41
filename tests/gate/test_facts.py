"""Rules that judge components and GPU code, put to fingerprints that differ in one fact."""

from dataclasses import replace
from pathlib import Path

import pytest

from wheelgap.gate.judging import judge
from wheelgap.gate.rule import Inspected, Subject, listed
from wheelgap.introspect.model import Component, DeviceCode, Fingerprint, Generation, Opaque
from wheelgap.matrix import Override, Policy
from wheelgap.targets import Target


def turbo(**traits):
    return Component("libjpeg-turbo", "2.0.2", "static", "a.so", traits={"simd": True, **traits})


def opencv(version="3.4.2", **traits):
    return Component("opencv", version, "static", "a.so", traits=traits)


def holding(*components, **fields):
    return Fingerprint("library", "0" * 64, components=components, **fields)


def cuda(sass, ptx=(), **support):
    generations = tuple(Generation(int(sm[2:]), "GPU", how) for sm, how in support.items())
    return holding(cuda=DeviceCode(sass, ptx, generations))


def gate(fingerprint, baseline=None, overrides=()):
    old = baseline and Inspected(Target("old", Path("old")), baseline)
    return judge(Subject(Target("new", Path("new")), fingerprint, Policy(overrides=overrides), old))


def fired(rule, *arguments):
    return [
        (each.severity, each.message) for each in gate(*arguments).findings if each.rule == rule
    ]


IJG = Component("libjpeg", "9e", "static", "a.so", traits={"simd": False})
GOMP = Component("libgomp", None, "bundled", "libgomp-1.so.1")
IOMP = Component("libiomp", None, "bundled", "libiomp5.so")
LEAKING = replace(turbo(), exported=("jpeg_read_header",))
PLAIN = {"OPENCV": True, "TURBOJPEG": False}
FAST = {"OPENCV": True, "TURBOJPEG": True}
AMPERE = cuda((70, 80), sm60="cannot", sm70="runs", sm80="runs", sm90="cannot")
HOPPER = cuda((80, 90), sm70="cannot", sm80="runs", sm90="runs")


@pytest.mark.parametrize(
    ("rule", "fingerprint", "severity", "said"),
    [
        ("jpeg-no-simd", holding(turbo(simd=False)), "warning", "2.0.2 built without SIMD"),
        ("jpeg-no-simd", holding(IJG), "warning", "IJG's libjpeg 9e"),
        ("no-turbojpeg", holding(opencv(), turbo(), features=PLAIN), "warning", "makes an extra"),
        ("no-turbojpeg", holding(opencv("4.9.0"), turbo(), features=PLAIN), "warning", "makes an"),
        ("no-turbojpeg", holding(opencv("4.10.0"), IJG, features=PLAIN), "warning", "makes an"),
        ("no-turbojpeg", holding(opencv("4.10.0"), turbo(), features=PLAIN), "note", "little is"),
        ("no-turbojpeg", holding(opencv(None), features=PLAIN), "warning", "may make"),
        ("multiple-openmp", holding(GOMP, IOMP), "warning", "2 OpenMP runtimes"),
        ("symbol-leak", holding(LEAKING), "warning", "such as jpeg_read_header"),
        ("cuda-arch", cuda((80, 90), sm80="runs", sm90="partly"), "warning", "Only some"),
        ("cuda-arch", AMPERE, "warning", "no PTX, so it cannot run on sm_90 (GPU)."),
        ("cuda-arch", cuda((80,), (80,), sm80="runs", sm90="compiles"), "note", "sm_90"),
        ("packed-binary", holding(opaque=(Opaque("a.so", "packed with UPX"),)), "warning", "UPX"),
    ],
)
def test_fires(rule, fingerprint, severity, said):
    ((found, message),) = fired(rule, fingerprint)
    assert found == severity
    assert said in message


@pytest.mark.parametrize(
    "fingerprint",
    [
        holding(opencv(), turbo(turbojpeg=False), GOMP),
        holding(opencv(), turbo(), features=FAST),
        holding(features={"OPENCV": False, "TURBOJPEG": False}),
        holding(replace(LEAKING, linkage="bundled")),
        holding(GOMP, *(replace(each, active=False) for each in (IJG, LEAKING, IOMP))),
        HOPPER,
        cuda((90, 110), sm90="runs", sm110="partly"),
        cuda((50, 80), sm50="partly", sm80="runs"),
    ],
)
def test_must_not_fire(fingerprint):
    result = gate(fingerprint)
    assert (result.passed, result.findings) == (True, ())


@pytest.mark.parametrize(
    ("old", "new", "severity", "said"),
    [
        (holding(features=FAST), holding(features=PLAIN), "warning", "MXNet's TurboJPEG path"),
        (holding(features={"CUDA": True}), holding(features={"CUDA": False}), "error", "CUDA"),
        (holding(turbo()), holding(IJG), "warning", "SIMD"),
        (holding(turbo(turbojpeg=True)), holding(turbo(turbojpeg=False)), "warning", "TurboJPEG"),
        (holding(GOMP), holding(replace(GOMP, active=False)), "warning", "libgomp"),
        (
            holding(opencv(codecs="JPEG, JPEG 2000")),
            holding(opencv(codecs="JPEG")),
            "error",
            "JPEG 2000",
        ),
        (holding(opencv(dispatch="AVX AVX2")), holding(opencv(dispatch="AVX")), "warning", "AVX2"),
        (AMPERE, HOPPER, "error", "support for sm_70 (GPU)."),
    ],
)
def test_lost_feature(old, new, severity, said):
    ((found, message),) = fired("lost-feature", new, old)
    assert found == severity
    assert said in message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (holding(IJG, features=PLAIN), holding(turbo(), features=FAST)),
        (holding(GOMP), holding(IOMP)),
        (holding(opencv(dispatch="AVX2")), holding(opencv(dispatch="", baseline="AVX2"))),
        (AMPERE, AMPERE),
        (holding(features={"MKLDNN": True}), holding(features={"ONEDNN": True})),
    ],
)
def test_a_gain_or_a_stand_in_is_no_loss(old, new):
    assert fired("lost-feature", new, old) == []
    assert gate(new, old).not_checked == ()


PACKED = holding(opaque=(Opaque("a.so", "packed with UPX"),))


@pytest.mark.parametrize(
    ("rule", "new", "old"),
    [
        ("jpeg-no-simd", holding(turbo(simd=None)), None),
        ("no-turbojpeg", holding(features={"OPENCV": True}), None),
        ("jpeg-no-simd", PACKED, None),
        ("lost-feature", PACKED, AMPERE),
        ("lost-feature", holding(), PACKED),
        ("lost-feature", holding(), holding(features={"CUDA": True})),
    ],
)
def test_what_the_bytes_do_not_show_is_not_checked(rule, new, old):
    result = gate(new, old)
    assert (result.passed, result.exit_code) == (False, 3)
    assert rule in [entry.rule for entry in result.not_checked]


def test_waiving_the_packing_waives_what_it_hides():
    assert gate(PACKED, None, (Override("packed-binary", None, "We know"),)).passed


def test_a_note_is_never_raised():
    fingerprint = holding(opencv("4.10.0"), turbo(), features=PLAIN)
    assert gate(fingerprint, None, (Override("no-turbojpeg", "error", "Strict"),)).passed


def test_lists_read_as_sentences():
    assert [listed("abcde"[:n]) for n in (1, 2, 4, 5)] == [
        "a",
        "a and b",
        "a, b, c and d",
        "a, b, c and 2 more",
    ]
