import platform
import subprocess
import sys

import pytest

from tests.introspect.samples import fat_binary, gpu_source
from tests.toolchain import compile_library, compiler
from tests.wheels import build_wheel
from wheelgap.errors import BuildFailed
from wheelgap.introspect import fingerprint
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import open_elf
from wheelgap.matrix import Cell
from wheelgap.plugins.mxnet import entrypoints, frontend, redirects
from wheelgap.plugins.mxnet.relink import plan, rewrite

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="relinking is for x86-64")
TURBOJPEG = (*redirects.TURBOJPEG_ENTRIES, "tjDestroy")


def located(library):
    with open_elf(library) as elf:
        return entrypoints.opencv(Code(elf)), entrypoints.turbojpeg(Code(elf))


def by_symbol_table(library, names):
    with open_elf(library) as elf:
        symbols = elf.static_symbols
        return {name: int(symbols.table["value"][symbols.named(name)][0]) for name in names}


@pytest.mark.parametrize("optimisation", ["-O1", "-O2", "-Os"])
def test_entry_points_in_a_stripped_library_are_the_symbol_tables(embedding, optimisation):
    named = embedding(optimisation, turbojpeg=True)
    expected = by_symbol_table(named, redirects.OPENCV_ENTRIES), by_symbol_table(named, TURBOJPEG)
    assert located(embedding(optimisation, "-s", turbojpeg=True)) == expected


def test_an_inlined_copy_that_nothing_calls_is_passed_over(embedding):
    library = embedding(more="int cvFlip(void) { trace(&record_flip); return 2; }")
    assert located(library)[0]["flip"] == by_symbol_table(library, ["flip"])["flip"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"without": "resize"}, "no trace record leads to OpenCV's resize"),
        (
            {
                "more": "HIDDEN int twin(void) { trace(&record_mean); return 2; }"
                "int use(void) { return twin() + 1; }"
            },
            "2 functions could be OpenCV's mean",
        ),
        ({"turbojpeg": True, "extra_call": "+ tjTransform()"}, "that has no adapter"),
    ],
)
def test_what_cannot_be_redirected_whole_is_refused(embedding, options, reason):
    with pytest.raises(entrypoints.NotFound, match=reason):
        located(embedding(**options))


def test_a_wheel_without_an_opencv_of_its_own_is_refused(embedding, tmp_path):
    wheel = build_wheel(tmp_path, {frontend.LIBRARY: embedding(without="resize")})
    with pytest.raises(BuildFailed, match=r"cannot be relinked safely: .* no OpenCV of its own"):
        plan.make(Cell("pip", "1.9.1"), wheel, tmp_path)


def test_patched_calls_land_in_the_adapter_and_old_symbols_capture_nothing(embedding, tmp_path):
    library = embedding("-s", "-Wl,-z,execstack", "-Wl,-rpath,$ORIGIN", turbojpeg=True)
    opencv, turbojpeg = located(library)
    jpeg = "int jpeg_read_header(void) { return 7; }"
    compile_library(library.with_name("libjpeg.so"), jpeg)
    forwards = [
        f"int wheelgap_{n}(void) {{ return jpeg_read_header(); }}" for n in opencv | turbojpeg
    ]
    compile_library(
        library.with_name(plan.OPENCV_ADAPTER),
        "int jpeg_read_header(void);" + "".join(forwards),
        *(f"-L{library.parent}", "-l:libjpeg.so", "-Wl,-rpath,$ORIGIN"),
    )
    entries = {plan.OPENCV_ADAPTER: opencv | turbojpeg}

    rewrite.rewrite(tmp_path, plan.Plan(entries, ("jpeg_read_header",), (frontend.LIBRARY,)))

    calls = [f"call_{name}" for name in opencv] + ["parser", "old_jpeg"]
    script = f"import ctypes; so = ctypes.CDLL({str(library)!r}); print([so[n]() for n in {calls}])"
    results = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert results.strip() == str([107] * len(opencv) + [4 * 7, 1])
    assert not fingerprint(library, quick=True).binaries[0].exec_stack
    with open_elf(library) as elf:
        assert {"opencv", "libjpeg-turbo"} <= redirects.redirected(elf).keys()


@pytest.mark.parametrize(
    ("left_out", "inactive"), [("resize", set()), ("tjDecompress2", {"opencv"})]
)
def test_a_half_redirected_component_stays_active(embedding, tmp_path, left_out, inactive):
    library = embedding(turbojpeg=True)
    opencv, turbojpeg = located(library)
    entries = {name: at for name, at in (opencv | turbojpeg).items() if name != left_out}
    rewrite.rewrite(tmp_path, plan.Plan({plan.OPENCV_ADAPTER: entries}, (), ()))
    with open_elf(library) as elf:
        assert redirects.redirected(elf).keys() & {"opencv", "libjpeg-turbo"} == inactive


def test_a_static_program_loses_its_executable_stack(embedding, tmp_path):
    entries = {plan.OPENCV_ADAPTER: located(embedding("-s"))[0]}
    command = [
        compiler(),
        "-xc",
        "-",
        "-static",
        "-nostdlib",
        "-zexecstack",
        "-o",
        tmp_path / "tool",
    ]
    subprocess.run(command, input=b"void _start(void) {}", check=True)
    assert fingerprint(tmp_path / "tool", quick=True).binaries[0].exec_stack
    rewrite.rewrite(tmp_path, plan.Plan(entries, (), ("tool",)))
    assert not fingerprint(tmp_path / "tool", quick=True).binaries[0].exec_stack


def test_patching_moves_cuda_code_and_its_digest_shows_any_change(embedding, tmp_path):
    code = fat_binary((2, 70, 0), payload=b"kernel")
    library = embedding(more=gpu_source(code) + "const void *registered = gpu;")
    before = plan.cuda_code(library)
    rewrite.rewrite(tmp_path, plan.Plan({plan.OPENCV_ADAPTER: located(library)[0]}, (), ()))
    assert plan.cuda_code(library) == before

    library.write_bytes(library.read_bytes().replace(b"kernel", b"kernal"))
    assert plan.cuda_code(library) not in (before, None)
    assert plan.cuda_code(embedding()) is None
