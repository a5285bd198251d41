"""One piece of code has one name on both sides, whichever of them is stripped."""

import platform

import pytest

from tests.causes.profiling.test_attribution import places
from tests.toolchain import compile_library
from wheelgap.causes.profiling.pairing import common_names
from wheelgap.causes.profiling.stacks import Frame
from wheelgap.introspect.binaries.elf import open_elf

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 code")

SOURCE = r"""
#define LOCAL __attribute__((visibility("hidden"), noinline))
void note(const char *);
LOCAL long decode(long *x, long n) {
  long sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] > 3 ? x[i] * 7 / n : x[i] >> n;
  return sum;
}
long read_lines(long *x, long n) { return decode(x, n) + 1; }

LOCAL void __pyx_pf_3pkg_4fast_4Tree_grow(int failed) {
  note("os.path"), note("pkg/fast.pyx"), note("fast.pyx"), note("__pyx_vtable__");
  note("pkg.fast.Tree.grow"), note("pkg.fast.inlined");
}
LOCAL int fast_loads(int x) { return x * 5; }
struct { const char *name; void *function; int flags; const char *doc; } methods[] = {
  {"loads", fast_loads, 1, "Reads."}, {0}};
void *PyInit_fast(void) { return methods; }
"""


def place(folder, function, *flags):
    """Where a sample in a function, under `read_lines`, is charged in one build of the library."""
    folder.mkdir()
    kept = [each for each in flags if each != "-s"]
    with open_elf(compile_library(folder / "named.so", SOURCE, *kept)) as elf:
        symbols = elf.static_symbols
        leaf, caller = (
            elf.offset_of(int(symbols.table["value"][symbols.named(name)][0]))
            for name in (function, "read_lines")
        )
    library = compile_library(folder / "libfixture.so", SOURCE, *flags)
    return places(library).of((Frame(str(library), leaf), Frame(str(library), caller + 1)))


@pytest.mark.parametrize(
    ("function", "one", "other", "name"),
    [
        ("decode", ["-O2"], ["-O0"], "decode"),
        ("decode", ["-O2"], ["-O2", "-s"], "decode"),
        ("decode", ["-O2"], ["-O0", "-s"], "code under read_lines"),
        ("__pyx_pf_3pkg_4fast_4Tree_grow", ["-O2"], ["-O0", "-s"], "pkg.fast.Tree.grow"),
        ("fast_loads", ["-O2"], ["-O0", "-s"], "fast.loads"),
    ],
)
def test_both_sides_give_a_function_one_name(tmp_path, function, one, other, name):
    a, b = place(tmp_path / "a", function, *one), place(tmp_path / "b", function, *other)
    for sides in (a, b), (b, a):
        name_of = common_names(*(each.callers for each in sides))
        assert [each.named(name_of).function for each in sides] == [name, name]


def test_a_stripped_operator_is_named_by_the_type_of_its_parameters(tmp_path):
    source = """
        #define LOCAL __attribute__((visibility("hidden"), noinline))
        static struct { void *table; const char *name; } type = {0, "N5mxnet2op9BlurParamE"};
        LOCAL void *check(void) { return &type; }
        LOCAL char forward(void) { return *(char *)check() + "Unknown type"[(long)check()]; }
        int MXRun(void) { return forward() + 1; }
    """
    with open_elf(compile_library(tmp_path / "named.so", source, "-O0")) as elf:
        symbols = elf.static_symbols
        offset = elf.offset_of(int(symbols.table["value"][symbols.named("forward")][0]))
    library = compile_library(tmp_path / "libfixture.so", source, "-O0", "-s")
    found = places(library).of((Frame(str(library), offset),))
    assert found.function == "operator mxnet::op::Blur"
