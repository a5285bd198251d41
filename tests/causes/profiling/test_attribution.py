"""Attribution in a small library that links stand-ins for MXNet, OpenCV and libjpeg statically."""

import platform
from types import SimpleNamespace

import pytest

from tests.toolchain import compile_library
from wheelgap.causes.profiling import attribution, codemap, landmarks, names
from wheelgap.causes.profiling.stacks import Frame
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.introspect.model import Component, ElfFile

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 code")

SOURCE = r"""
#define LOCAL __attribute__((visibility("hidden"), noinline))
typedef float four __attribute__((vector_size(16)));
static struct { void *extra; const char *name; } trace = {0, "void cv::resize(cv::InputArray)"};
static const int zigzag[] = {0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32};

LOCAL const char *first(void) { return "src/io/iter.cc"; }
LOCAL void scalar(float *x, long n, float d) { for (long i = 0; i < n; i++) x[i] = x[i] / d; }
LOCAL const char *second(void) { return "src/operator/image.cc"; }
LOCAL int between(int x) { return 3 * x; }
LOCAL const char *third(void) { return "/build/opencv/modules/imgproc/src/resize.cpp"; }
LOCAL void *entry(void) { return &trace; }
LOCAL void vector(four *x, long n, four d) { for (long i = 0; i < n; i++) x[i] = x[i] / d; }
LOCAL const char *fourth(void) { return "/build/opencv/modules/core/src/alloc.cpp"; }
LOCAL int order(int i) { return zigzag[i]; }
LOCAL int huffman(int x) { return x >> 2; }
LOCAL const char *fifth(void) { return "JPEGMEM"; }
"""
STATIC = [
    Component(name, None, "static", "m/libfixture.so") for name in ("opencv", "libjpeg-turbo")
]


def places(library, *held):
    """Those of a process whose one library, of the package `fixture`, holds these components."""
    process = SimpleNamespace(
        component=lambda file: "fixture" if file == library else None,
        build=lambda file: ElfFile("", 0, "x86_64", components=held),
        interpreter=set(),
        libraries={library},
    )
    return attribution.Places(process, attribution.Attribution())


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """Where a stack of the stripped library's functions, innermost first, is charged."""
    folder = tmp_path_factory.mktemp("library")
    stripped = compile_library(folder / "libfixture.so", SOURCE, "-fno-toplevel-reorder", "-s")
    with open_elf(compile_library(folder / "named.so", SOURCE, "-fno-toplevel-reorder")) as elf:
        symbols = elf.static_symbols
        addresses = symbols.table["value"][symbols.functions].tolist()
        offsets = dict(
            zip(symbols.names(symbols.functions), map(elf.offset_of, addresses), strict=True)
        )

    def find(*stack):
        # A caller's frame points just after its call.
        frames = [
            Frame(str(stripped), offsets[name] + bool(depth))
            if name in offsets
            else Frame(name, 64)
            for depth, name in enumerate(stack)
        ]
        return places(stripped, *STATIC).of(tuple(frames))

    return find


@pytest.mark.parametrize(
    ("function", "component"),
    [
        ("scalar", "fixture"),
        ("vector", "opencv"),
        ("huffman", "libjpeg-turbo"),
        ("between", "fixture"),
    ],
)
def test_stripped_code_belongs_to_the_landmarks_around_it(place, function, component):
    assert place(function).component == component


@pytest.mark.parametrize(
    ("caller", "component"), [("vector", "opencv"), ("scalar", "fixture"), ("huffman", "fixture")]
)
def test_code_between_two_libraries_goes_with_the_one_that_calls_it(place, caller, component):
    assert place("between", caller).component == component


def test_scalar_and_vector_loops_are_told_apart(place):
    assert (place("scalar").vector, place("vector").vector) == (False, True)


def test_an_operation_is_named_from_its_trace_record(place):
    found = place("vector", "entry", "scalar")
    assert (found.operation, found.function) == ("cv::resize", "code under cv::resize")


def test_an_unnamed_function_goes_by_its_source_file(place):
    assert place("third").function == "code of resize.cpp"


@pytest.mark.parametrize("leaf", ["/no/such/libc.so.6", "//anon", "[unknown]"])
def test_code_of_no_component_is_charged_to_its_caller(place, leaf):
    assert place(leaf, "vector", "entry", "scalar")[:2] == ("opencv", "cv::resize")


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN2cvL13cvtScale16s8sEPKsmPKhmPamNS_5Size_IiEEPd", "cv::cvtScale16s8s"),
        ("_ZNK2cv15resizeNNInvokerclERKNS_5RangeE", "cv::resizeNNInvoker"),
        ("_ZN5mxnet2op4WorkIfEEvPT_._omp_fn.3", "mxnet::op::Work"),
        ("jsimd_idct_islow_avx2.columnDCT", "jsimd_idct_islow_avx2"),
        ("_ZN3app5parse28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.12", "app::parse"),
        (
            "_ZN55_$LT$app..Reader$LT$T$GT$$u20$as$u20$core..Iterator$GT$4next17h0123456789abcdefE",
            "app::Reader::next",
        ),
    ],
)
def test_names_are_made_readable(symbol, name):
    assert names.readable(symbol) == name


@pytest.mark.parametrize(("held", "charged"), [("onednn", "onednn"), ("openblas", "unknown")])
def test_generated_code_is_onednns_only_where_there_is_one(held, charged):
    found = places("lib.so", Component(held, None, "static", "lib.so")).of((Frame("//anon", 64),))
    assert (found.component, found.function) == (charged, "generated code")


def test_landmarks_are_found_once_for_the_same_bytes_and_again_for_others(tmp_path, monkeypatch):
    searched, find = [], landmarks.find
    monkeypatch.setattr(landmarks, "find", lambda elf: searched.append(elf) or find(elf))

    def neighbours(folder, source):
        folder.mkdir(exist_ok=True)
        library = compile_library(folder / "lib.so", source, "-s")
        return codemap.of_file(str(library)).neighbours(0)

    opencv = 'const char *f(void) { return "/build/opencv/modules/core/src/alloc.cpp"; }'
    assert neighbours(tmp_path / "a", opencv) == {"opencv"}
    assert neighbours(tmp_path / "b", opencv) == {"opencv"}
    assert len(searched) == 1
    assert "libjpeg" in neighbours(tmp_path / "a", 'const char *f(void) { return "JPEGMEM"; }')


def test_an_address_goes_by_the_innermost_symbol_that_covers_it(tmp_path):
    lines = [
        *(".text", "outer: nop", "inner: nop", ".size inner, 1", "nop", ".size outer, 3"),
        *("nop", "routine: nop", "nop"),
    ]
    library = compile_library(tmp_path / "lib.so", 'asm("{}");'.format(r"\n".join(lines)))
    with open_elf(library) as elf:
        (outer,) = elf.static_symbols.table["value"][elf.static_symbols.named("outer")].tolist()
        namer = names.Namer(Code(elf))
        found = [namer.symbol(outer + step, outer) for step in range(6)]
    assert found == ["outer", "inner", "outer", None, "routine", "routine"]


def test_a_library_without_landmarks_is_told_by_its_signature(tmp_path):
    source = """
        #define LOCAL __attribute__((visibility("hidden"), noinline))
        int own(int x) { return 3 * x; }
        LOCAL const char *header(void) { return "cannot parse segment header"; }
        LOCAL int inner(int x) { return x >> 2; }
        int VP8Decode(int x) { return inner(x) + 1; }
    """
    with open_elf(compile_library(tmp_path / "named.so", source, "-fno-toplevel-reorder")) as elf:
        symbols = elf.static_symbols
        own, inner = (int(symbols.table["value"][symbols.named(n)][0]) for n in ("own", "inner"))
    stripped = compile_library(tmp_path / "libfixture.so", source, "-fno-toplevel-reorder", "-s")
    code = codemap.of_file(str(stripped))
    assert "libwebp" not in landmarks.WELL_MARKED
    assert (code.components(own), code.components(inner)) == ((), ("libwebp",))


def test_code_that_many_exports_part_from_a_library_is_not_that_librarys(tmp_path):
    def owners(count):
        """Of a hidden function between two texts of libtiff, with so many exports on each side."""
        exports = "".join(
            f"int user{{0}}{n}(int x) {{{{ return x + {n}; }}}}" for n in range(count)
        )
        source = f"""
            #define LOCAL __attribute__((visibility("hidden"), noinline))
            const char *user(void) {{ return "TIFFReadScanline() failed"; }}
            LOCAL const char *one(void) {{ return "TIFFReadDirectory"; }}
            {exports.format("a")} LOCAL int middle(int x) {{ return x >> 2; }} {exports.format("b")}
            LOCAL const char *two(void) {{ return "TIFFWriteScanline"; }}
        """
        library = compile_library(tmp_path / f"{count}.so", source, "-fno-toplevel-reorder")
        code = codemap.of_file(str(library))
        symbols = code.elf.static_symbols
        user, middle = (
            int(symbols.table["value"][symbols.named(n)][0]) for n in ("user", "middle")
        )
        assert not code.components(user)
        return code.components(middle), code.neighbours(middle)

    assert owners(2) == (("libtiff",), {"libtiff"})
    assert owners(20) == ((), set())
