import random
import struct

import pytest

from tests.introspect import samples
from tests.introspect.samples import library, on_x86
from wheelgap.introspect import fingerprint
from wheelgap.introspect.binaries.constants import Image
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.introspect.signatures import families
from wheelgap.introspect.signatures.components import component_name, external

INFLATE = ["invalid distance too far back", "invalid stored block lengths"]
OPENSSL = ["bignum routines", "ASYNC routines"]
BORINGSSL = ["bignum routines", "public key routines", "HKDF functions"]
ZSTD = ["Frame requires too much memory for decoding", "Unknown frame descriptor"]
LZ4 = "const int up[] = {0, 1, 2, 1, 0, 4, 4, 4}, down[] = {0, 0, 0, -1, -4, 1, 2, 3};"
LIBXML2 = ["Extra content at the end of the document", "Opening and ending tag mismatch: %s"]
ONEDNN_RECORD = """
const struct {int major, minor, patch; const char *hash;}
    version = {2, 4, 4, "5818c40f07bdb6307f9bc64e929836fe036da644"},
    graph = {0, 5, 0, "888a87a954e4fddb4d81fd10858eb834f2441b46"},
    unrelated = {1, 2, 3, "something else"};
"""
CUDA_VERSION = '__asm__(".text; test %rdi,%rdi; je .+13; movl $11070,(%rdi); xor %eax,%eax; ret");'

# The texts and code that a copy holds, the version that they give, and text that only mentions it.
CASES = {
    "opencv": (samples.OPENCV, "", "4.10.0", ["OpenCV(4.10.0) is required", "cv::imdecode"]),
    "libjpeg-turbo": (samples.TURBO, "", "2.0.2", samples.TURBO[2:]),
    "libjpeg": (samples.IJG, "", "9e", samples.IJG[2:]),
    "libpng": (
        ["Not a PNG file", "PNG file corrupted by ASCII conversion", " libpng version 1.6.43\n"],
        "",
        "1.6.43",
        [" libpng version 1.6.43\n", "Not a PNG file"],
    ),
    "libtiff": (
        [
            "Not a TIFF file, bad version number",
            "Cannot read TIFF header",
            "LIBTIFF, Version 4.6.0",
        ],
        "",
        "4.6.0",
        ["LIBTIFF, Version 4.6.0"],
    ),
    "libwebp": (
        ["Frame not displayable.", "cannot parse segment header"],
        "int WebPGetDecoderVersion(void) { return 0x010302; }",
        "1.3.2",
        ["WebPGetDecoderVersion", "libwebp 1.3.2"],
    ),
    "zlib": ([*INFLATE, " inflate 1.2.6 Copyright 1995"], "", "1.2.6", ["zlib 1.2.6", "inflate"]),
    "zlib-ng": (
        [*INFLATE, " inflate 1.3.1 Copyright 1995"],
        "void zng_inflate(void) {}",
        None,
        ["1.3.1.zlib-ng"],
    ),
    "openblas": (
        ["OpenBLAS : munmap failed", "GOTO_NUM_THREADS", "OpenBLAS 0.3.15 DYNAMIC_ARCH"],
        "",
        "0.3.15",
        ["OpenBLAS 0.3.15 ", "OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS"],
    ),
    "mkl": (
        ["Intel(R) Math Kernel Library Version ", "Intel(R) Architecture processors"],
        "void mkl_serv_get_version(volatile int *v) { v[0] = 2019; v[1] = 0; v[2] = 5; }",
        "2019.5",
        ["Built with the Intel(R) Math Kernel Library Version 2019", "MKL_NUM_THREADS"],
    ),
    "blis": (
        samples.BLIS,
        'const char *bli_info_get_version_str(void) { return "0.9.0"; }',
        "0.9.0",
        ["libblis.so.4", "BLIS_NUM_THREADS", "bli_info_get_version_str"],
    ),
    "netlib-blas": ([], samples.REFERENCE_BLAS, None, ["dgemm_", "lsame_", "DGEMM "]),
    "onednn": (
        ["dnnl_verbose,info,oneDNN v%d.%d.%d (commit %s)"],
        ONEDNN_RECORD,
        "2.4.4",
        ["oneDNN v0.18 or later is required", "DNNL_VERBOSE"],
    ),
    "libgomp": (["\nlibgomp: ", "GOMP_SPINCOUNT"], "", None, ["libgomp.so.1", "GOMP_SPINCOUNT"]),
    "libomp": (["@(#) LLVM OMP version: 5.0.20140926"], "", None, ["libomp.so", "KMP_BLOCKTIME"]),
    "libiomp": (
        ["@(#) Intel(R) OMP version: 5.0.20190109"],
        "",
        "5.0.20190109",
        ["@(#) Intel(R) OMP version: 5.0.20190109", "@(#) Intel(R) OMP library type: stub"],
    ),
    "cuda": (
        [
            "CUDA driver version is insufficient for CUDA runtime version",
            "cudaErrorInsufficientDriver",
            "libcuda.so.1",
        ],
        CUDA_VERSION,
        "11.7",
        ["libcudart.so.11.0", "cudaErrorInsufficientDriver", "libcuda.so.1"],
    ),
    "cublas": (
        ["I! cuBLAS (v%d.%d) function", "CUBLAS_LOGINFO_DBG"],
        "int cublasLtGetVersion(void) { return 111103; }",
        "11.11.3",
        ["CUBLAS_STATUS_NOT_INITIALIZED", "CUBLAS_WORKSPACE_CONFIG"],
    ),
    "cudnn": (
        ["CuDNN (v%zu) function %s() called:"],
        "int cudnnGetVersion(void) { return 7605; }",
        "7.6.5",
        ["only supported by CuDNN version 7", "CUDNN_STATUS_BAD_PARAM"],
    ),
    "nccl": (
        ["NCCL_SOCKET_IFNAME", "%s:%d:%d [%d] NCCL INFO ", "NCCL version 2.14.3+cuda11.7"],
        "",
        "2.14.3",
        ["NCCL version too old: ", "NCCL_SOCKET_IFNAME", "NCCL_DEBUG"],
    ),
    "openssl": (
        [*OPENSSL, "OpenSSL 1.1.1n  15 Mar 2022", "not with LibreSSL 3.1.0", "nor with BoringSSL"],
        "",
        "1.1.1n",
        ["OpenSSL 3.0.3 3 May 2022", "bignum routines", "OPENSSL_init_ssl"],
    ),
    "libressl": (
        ["bignum routines", "GOST routines", "LibreSSL 3.9.2"],
        "",
        "3.9.2",
        ["LibreSSL 3.9.2"],
    ),
    "boringssl": ([*BORINGSSL, "BoringSSL"], "", None, ["only supported with BoringSSL"]),
    "aws-lc": (
        [*BORINGSSL, "BoringSSL", "AWS-LC", "AWS-LC 1.3.0"],
        "",
        "1.3.0",
        ["AWS-LC", "AWS-LC 1.3.0"],
    ),
    "zstd": (
        ZSTD,
        "int ZSTD_versionNumber(void) { return 10507; }",
        "1.5.7",
        ["ZSTD_versionNumber", "zstd 1.5.7", "Unknown frame descriptor"],
    ),
    "lz4": (
        [],
        LZ4 + "int LZ4_versionNumber(void) { return 11000; }",
        "1.10.0",
        ["LZ4_compress_default", "ERROR_frameType_unknown", "1.10.0"],
    ),
    "libxml2": (
        LIBXML2,
        'const char *xmlParserVersion = "21003-GITv2.10.3";',
        "2.10.3",
        ["libxml2 2.10.3", "Extra content at the end of the document"],
    ),
    "libxslt": (
        ["xsl:apply-templates : ", "xsltStylePreCompute: unknown"],
        'const char *xsltEngineVersion = "10138";',
        "1.1.38",
        ["xsl:apply-templates", "libxslt 1.1.38"],
    ),
    "sqlite": (
        ["database disk image is malformed", "name text,rootpage int,", "sqlite_autoindex_%s_%d"],
        "int sqlite3_libversion_number(void) { return 3051001; }",
        "3.51.1",
        ["database disk image is malformed", "SQLite format 3", "sqlite_master", "3.51.1"],
    ),
    "hdf5": (
        ["bad superblock version number", "HDF5 library version: 1.12.2"],
        "",
        "1.12.2",
        ["HDF5 library version: 1.12.2"],
    ),
    "protobuf": (
        ["because it is missing required fields", " exceeded maximum protobuf size of 2GB"],
        'int printf(const char *, ...); void check(void) { printf("This program requires version "'
        '"%d", 3021012); }',
        "3.21.12",
        ["google/protobuf/any.proto", "Protobuf C++ 3.21.12"],
    ),
    "curl": (
        ["Maximum (%ld) redirects followed", "Connection #%ld left intact", "libcurl/8.4.0-DEV"],
        "",
        "8.4.0",
        ["libcurl/8.4.0", "URL using bad/illegal format or missing URL"],
    ),
    "jemalloc": (
        ["<jemalloc>: Error", "Malformed conf string", f"5.3.0-0-g{'a' * 40}"],
        "",
        "5.3.0",
        ["jemalloc", "MALLOC_CONF", f"5.3.0-0-g{'a' * 40}"],
    ),
    "mimalloc": (
        ["mimalloc: warning: ", "mimalloc: error: "],
        "int mi_version(void) { return 212; }",
        "2.1.2",
        ["mimalloc", "mimalloc_version", "MIMALLOC_VERBOSE"],
    ),
}


def components(path):
    return {component.name: component for component in fingerprint(path, quick=True).components}


@on_x86
@pytest.mark.parametrize("name", [each.name for each in families.signatures() if each.marks])
def test_a_copy_is_found_with_its_version_and_a_mention_is_not(name, tmp_path):
    texts, source, version, mention = CASES[name]
    found = components(library(tmp_path / "libapp.so", texts, source))
    assert [(c.name, c.version, c.linkage) for c in found.values()] == [(name, version, "static")]
    assert found[name].evidence
    assert not components(library(tmp_path / "libother.so", mention))


@on_x86
def test_a_stripped_file_gives_a_bare_version_only_if_a_function_returns_the_same(tmp_path):
    def versions(name, *numbers):
        hidden = '__attribute__((visibility("hidden")))'
        source = LZ4 + "".join(f"{hidden} int f{n}(void) {{ return {n}; }}" for n in numbers)
        texts = [*ZSTD, "1.3.1", "1.5.6", "1.9.4"]
        found = components(library(tmp_path / name, texts, source, "-s"))
        return found["zstd"].version, found["lz4"].version

    assert versions("both.so", 10506, 10904) == ("1.5.6", "1.9.4")
    assert versions("neither.so", 10505) == (None, None)
    assert versions("two.so", 10506, 10301) == (None, None)


def test_a_number_that_no_variable_points_to_is_not_the_version_of_libxml2(tmp_path):
    source = 'const char *code(void) { return "20904"; }'
    assert (
        components(library(tmp_path / "app.so", LIBXML2, source, "-s"))["libxml2"].version is None
    )


def test_openssl_and_a_fork_are_both_found_in_one_file_and_a_nameless_fork_is_not_guessed(tmp_path):
    both = library(tmp_path / "both.so", [*OPENSSL, *CASES["aws-lc"][0]])
    assert list(components(both)) == ["openssl", "aws-lc"]
    assert not components(library(tmp_path / "fork.so", BORINGSSL))


@pytest.mark.parametrize(("count", "exported"), [(4, 0), (40, 40)])
def test_a_few_stray_helpers_are_no_exported_library(count, exported, tmp_path):
    source = "".join(f"void BN_f{n}(void) {{}}" for n in range(count))
    found = components(library(tmp_path / "app.so", OPENSSL, source))["openssl"]
    assert len(found.exported) == exported


def test_sifting_finds_what_searching_finds(tmp_path):
    chance = random.Random(1)
    data = bytes(chance.choices(b"abc", k=3000))
    starts = [*range(40), *chance.sample(range(2900), 100)]
    needles = {data[at : at + chance.randrange(12, 30)] for at in starts}
    needles |= {data[-15:], *(bytes(chance.choices(b"abc", k=20)) for _ in range(50))}
    with open_elf(library(tmp_path / "app.so", [data.decode()])) as elf:
        together = Image(elf)
        together.prepare(needles)
        for needle in needles:
            assert together.find(needle) == Image(elf).find(needle)
            assert bool(together.find(needle)) == (needle in data)


def test_a_library_under_its_own_name_is_bundled(tmp_path):
    path = library(tmp_path / "libjpeg-3b10b538.so.9.3.0", samples.IJG, "void jpeg_abort() {}")
    (found,) = components(path).values()
    assert (found.linkage, found.exported) == ("bundled", ())


def test_a_name_alone_or_a_stub_alone_is_not_the_library(tmp_path):
    stub = "int cublasCreate_v2(void) { return 1; }"
    assert not components(library(tmp_path / "libcublas.so.11"))
    assert not components(library(tmp_path / "libloader.so", [], stub))
    assert components(library(tmp_path / "libcublas.so.11", [], stub))["cublas"].version == "11"


@pytest.mark.parametrize(
    ("machine", "source", "simd", "turbojpeg"),
    [
        (62, samples.X86_SIMD, True, False),
        (62, samples.TURBOJPEG + 'const char *e = "JSIMD_FORCESSE2=1";', False, True),
        (183, samples.ARM_SIMD + samples.TURBOJPEG, True, True),
        (183, '__asm__(".text; .short 2446, -3196, 4433, 6270");', True, False),
        (183, samples.X86_SIMD + 'const char *e = "tjDecompress2";', False, False),
        (21, samples.SIMD, None, False),
    ],
)
def test_simd_and_turbojpeg_come_from_their_tables(machine, source, simd, turbojpeg, tmp_path):
    path = samples.retargeted(library(tmp_path / "libapp.so", samples.TURBO, source), machine)
    assert components(path)["libjpeg-turbo"].traits == {"simd": simd, "turbojpeg": turbojpeg}


def test_both_jpeg_libraries_in_one_file_keep_their_own_versions(tmp_path):
    found = components(library(tmp_path / "libapp.so", samples.TURBO + samples.IJG))
    assert {name: c.version for name, c in found.items()} == {
        "libjpeg-turbo": "2.0.2",
        "libjpeg": "9e",
    }


def test_opencvs_own_build_of_libjpeg_turbo_is_named_after_opencv(tmp_path):
    texts = [*samples.TURBO[:-1], "OpenCV version 3.0.3 (build opencv-4.10.0-libjpeg-turbo)"]
    assert components(library(tmp_path / "cv2.so", texts))["libjpeg-turbo"].version == "3.0.3"


def test_opencvs_summary_gives_its_traits_and_the_versions_of_its_static_codecs(tmp_path):
    texts = [*samples.OPENCV, *CASES["libtiff"][0][:2], *INFLATE]
    found = components(library(tmp_path / "libapp.so", texts))
    assert found["opencv"].traits == {
        "baseline": "SSE SSE2 SSE3",
        "dispatch": "SSE4_1 AVX2",
        "threading": "TBB",
        "ipp": True,
        "configuration": "release",
        "codecs": "JPEG, TIFF",
        "jpeg": "libjpeg.a (ver 80)",
    }
    assert (found["libtiff"].version, found["zlib"].version) == ("4.6.0", None)
    assert "libjpeg" not in found


def test_opencv_without_its_summary_has_unknown_traits(tmp_path):
    found = components(library(tmp_path / "libapp.so", samples.OPENCV[1:]))["opencv"]
    assert found.version is None
    assert set(found.traits.values()) == {None}


def test_a_version_that_arm_code_returns(tmp_path):
    # mov w0, #0x600; movk w0, #1, lsl #16; ret
    code = ",".join(map(str, struct.pack("<3I", 0x5280C000, 0x72A00020, 0xD65F03C0)))
    name = "WebPGetDecoderVersion"
    source = f'__asm__(".text; .globl {name}; .type {name},%function; {name}: .byte {code};'
    source += f' .size {name},12");'
    path = samples.retargeted(library(tmp_path / "libapp.so", CASES["libwebp"][0], source), 183)
    assert components(path)["libwebp"].version == "1.6.0"


def test_only_strong_visible_symbols_count_as_exported(tmp_path):
    source = """
        void jpeg_read_header(void) {}
        __attribute__((visibility("hidden"))) void jpeg_hidden(void) {}
        __attribute__((weak)) void jpeg_inline(void) {}
        void jpeg_imported(void); void use(void) { jpeg_imported(); }
    """
    found = components(library(tmp_path / "libapp.so", samples.TURBO, source))
    assert found["libjpeg-turbo"].exported == ("jpeg_read_header",)


def test_a_mark_across_two_windows_is_found(tmp_path):
    source = "const struct {char gap[(1 << 20) - 10]; char a[60];} far = "
    source += '{"x", "@(#) Intel(R) OMP version: 5.0.20190109"};'
    path = library(tmp_path / "libapp.so", [], source)
    assert components(path)["libiomp"].version == "5.0.20190109"


@pytest.mark.parametrize(
    ("soname", "name", "version"),
    [
        ("libopencv_core.so.3.4", "opencv", "3.4"),
        ("libopencv_imgproc.so.410", "opencv", "4.10"),
        ("libopencv_core.so.405", "opencv", "4.5"),
        ("libcudart.so.9.0", "cuda", "9.0"),
        ("libcudart-e409450e.so.11.0", "cuda", "11"),
        ("libcudart.so.10.2", "cuda", "10.2"),
        ("libjpeg.so.8", "libjpeg", None),
        ("libjpeg.so.9", "libjpeg", "9"),
        ("libturbojpeg.so.0", "libjpeg-turbo", None),
        ("libpng16.so.16", "libpng", "1.6"),
        ("libz.so.1", "zlib", None),
        ("libz-a147dcb0.so.1.2.3", "zlib", None),
        ("libz-ng.so.2", "zlib-ng", None),
        ("libopenblasp-r0-59ffcd50.3.15.so", "openblas", "0.3.15"),
        ("/usr/lib/libgomp.so.1", "libgomp", None),
        ("libmkldnn.so.0", "onednn", None),
        ("libmklml_intel.so", "mkl", None),
    ],
)
def test_a_soname_gives_no_more_than_it_states(soname, name, version):
    found = external(soname, "needed")
    assert (found.name, found.version) == (name, version)


@pytest.mark.parametrize(
    "soname",
    [
        "libcrypt.so.1",
        "libssl3.so",
        "libjpegxr.so.1",
        "libomptarget.so",
        "libcuda.so.1",
        "libz-sys.so",
    ],
)
def test_similar_names_are_other_libraries(soname):
    assert component_name(soname) is None
