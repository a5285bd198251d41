from dataclasses import replace

from wheelgap.introspect import Change, Component, Fingerprint, diff
from wheelgap.introspect.model import DeviceCode, Opaque
from wheelgap.introspect.signatures.components import external

TURBO = Component(
    "libjpeg-turbo", "2.0.2", "static", "a.so", traits={"simd": True, "turbojpeg": True}
)
IJG = Component(
    "libjpeg", "9e", "bundled", "libjpeg.so", traits={"simd": False, "turbojpeg": False}
)
PNG = Component("libpng", "1.6.35", "static", "a.so")
OPENCV = Component("opencv", "3.4.2", "static", "a.so")


def holding(*components, kind="library", **fields):
    return Fingerprint(kind, "0", components=components, **fields)


def telling(a, b):
    return [(c.component, c.field, c.a, c.b) for c in diff(a, b) if c.bears_on_speed]


def test_equal_sides_have_no_changes():
    assert diff(holding(TURBO, PNG), holding(TURBO, PNG)) == ()


def test_what_bears_on_speed_comes_first():
    slow = replace(TURBO, version="2.0.4", traits={"simd": False, "turbojpeg": True})
    assert diff(holding(PNG, TURBO), holding(replace(PNG, version="1.6.40"), slow)) == (
        Change("libjpeg-turbo", "simd", True, False, True),
        Change("libjpeg-turbo", "version", "2.0.2", "2.0.4", True),
        Change("libpng", "version", "1.6.35", "1.6.40", False),
    )


def test_the_order_of_opencvs_lists_is_no_difference():
    def built(baseline, dispatch, codecs):
        traits = {"baseline": baseline, "dispatch": dispatch, "codecs": codecs}
        return holding(replace(OPENCV, traits=traits))

    one = built("SSE SSE2", "FP16 AVX AVX2", "JPEG, JPEG 2000, PNG")
    assert diff(one, built("SSE2 SSE", "AVX FP16 AVX2", "PNG, JPEG 2000, JPEG")) == ()
    fewer = diff(one, built("SSE SSE2", "AVX FP16", "JPEG 2000, PNG"))
    assert [(each.field, each.b) for each in fewer] == [
        ("dispatch", "AVX FP16"),
        ("codecs", "JPEG 2000, PNG"),
    ]


def test_a_copy_that_is_not_in_use_is_ignored():
    relinked = holding(replace(OPENCV, active=False), replace(OPENCV, version="4.10.0"))
    assert telling(holding(OPENCV), relinked) == [("opencv", "version", "3.4.2", "4.10.0")]


def test_turbojpeg_in_a_second_file_counts():
    plain = replace(TURBO, traits={"simd": True, "turbojpeg": False})
    assert diff(holding(TURBO), holding(plain, TURBO)) == ()


def test_going_to_the_ijgs_library_loses_simd():
    assert telling(holding(TURBO), holding(IJG)) == [
        ("libjpeg-turbo", "simd", True, False),
        ("libjpeg-turbo", "turbojpeg", True, False),
        ("libjpeg-turbo", "present", True, False),
        ("libjpeg", "present", False, True),
    ]


def test_what_a_side_hides_is_unknown_not_absent():
    seen = holding(OPENCV, cuda=DeviceCode((70,), ()))
    for hidden in (holding(opaque=(Opaque("a.so", "packed"),)), holding(kind="ldd")):
        assert Change("opencv", "present", True, None) in diff(seen, hidden)
        assert telling(seen, hidden) == []
    assert ("gpu-code", "sass", "70", "none") in telling(seen, holding())


def test_a_soname_decides_neither_the_jpeg_library_nor_the_exact_version():
    needed = [external(name, "") for name in ("libjpeg.so.8", "libopencv_core.so.3.4")]
    plain = replace(TURBO, traits={"simd": True, "turbojpeg": False})
    assert telling(holding(plain, OPENCV), holding(*needed)) == []


def test_ldd_cannot_tell_that_turbojpeg_is_absent():
    shared = external("libjpeg.so.8", "")
    listed = diff(holding(shared, kind="ldd"), holding(TURBO))
    assert Change("libjpeg-turbo", "turbojpeg", None, True) in listed
    assert telling(holding(shared), holding(TURBO)) == [("libjpeg-turbo", "turbojpeg", False, True)]


def test_only_features_that_both_sides_state_are_compared():
    a, b = holding(features={"CPU_AVX": True, "F16C": True}), holding(features={"CPU_AVX": False})
    assert telling(a, b) == [("mxnet", "CPU_AVX", True, False)]
