import struct

import pytest

from tests.introspect import samples
from tests.introspect.samples import library, on_x86
from tests.introspect.test_signatures import CASES, components
from wheelgap.introspect import Fingerprint, diff, fingerprint
from wheelgap.introspect.signatures.components import external

XERBLA = ["( ' ** On entry to ', A, ' parameter number ', I2, ' had ', 'an illegal value' )"]
LAPACK = samples.LSAME + "void dgemm_(void); void dgetrf_(void) { dgemm_(); }"
F2C = "double numpy_lapack_lite_pow_dd(double *a) { return *a; }"

pytestmark = on_x86


@pytest.mark.parametrize("flag", ["-O0", "-O3", "-march=haswell"])
def test_the_reference_blas_is_found_however_it_was_compiled(flag, tmp_path):
    path = library(tmp_path / "libblas.so.3", [], samples.REFERENCE_BLAS, "-O2", flag)
    (found,) = components(path).values()
    assert (found.name, found.version, found.linkage) == ("netlib-blas", None, "bundled")


def test_the_reference_blas_is_found_in_arm_code(tmp_path):
    # fmadd d0, d1, d2, d0, four times
    code = ",".join(map(str, struct.pack("<I", 0x1F420020) * 4))
    source = f'__asm__(".text; .globl dgemm_; .type dgemm_,%function; dgemm_: .byte {code};'
    source += ' .size dgemm_,16");' + samples.LSAME
    path = samples.retargeted(library(tmp_path / "libblas.so.3", [], source), 183)
    assert list(components(path)) == ["netlib-blas"]


@pytest.mark.parametrize(
    ("texts", "source", "expected"),
    [
        pytest.param(XERBLA, LAPACK, [], id="LAPACK, which only calls it"),
        pytest.param(XERBLA, samples.BLAS_FRONT, [], id="the front of another BLAS"),
        pytest.param([], samples.REFERENCE_BLAS + F2C, [], id="lapack_lite"),
        pytest.param(
            XERBLA + CASES["openblas"][0], samples.REFERENCE_BLAS, ["openblas"], id="OpenBLAS"
        ),
        pytest.param(samples.BLIS, samples.REFERENCE_BLAS, ["blis"], id="BLIS"),
    ],
)
def test_what_is_not_the_reference_blas_whatever_its_name(texts, source, expected, tmp_path):
    assert list(components(library(tmp_path / "libblas.so.3", texts, source))) == expected


def telling(a, b):
    return [(c.component, c.field, c.a, c.b) for c in diff(a, b) if c.bears_on_speed]


def test_another_blas_bears_on_speed_but_a_soname_that_any_may_have_does_not(tmp_path):
    fast = fingerprint(library(tmp_path / "a.so", CASES["openblas"][0]), quick=True)
    slow = fingerprint(library(tmp_path / "b.so", [], samples.REFERENCE_BLAS), quick=True)
    assert telling(fast, slow) == [
        ("openblas", "present", True, False),
        ("netlib-blas", "present", False, True),
    ]
    for soname in ("libblas.so.3", "libcblas.so.3"):
        needing = Fingerprint("library", "0", components=(external(soname, ""),))
        assert [each.name for each in needing.components] == ["blas"]
        assert telling(fast, needing) == []
