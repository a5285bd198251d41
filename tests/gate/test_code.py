"""Rules about how the machine code was compiled, on real extension modules."""

import contextlib
import random
import struct

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.gate import modules
from tests.gate.modules import MEMBER, SUFFIX, TAG, patched, source, two_phase_source, words
from tests.introspect.samples import on_x86
from tests.toolchain import compile_library
from wheelgap.introspect import analysis, elf_files
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.machine_code import program, symbols
from wheelgap.introspect.machine_code.program import Program
from wheelgap.introspect.model import GATE_PARTS, ElfFile

pytestmark = on_x86
ARM = {"tag": TAG.replace("x86_64", "aarch64"), "member": MEMBER.replace("x86_64", "aarch64")}

DATA = "float a[64], b[64]; int wanted; long wide;"
LOOP = "for (int i = 0; i < 64; i++) a[i] += b[i];"
SUM = "a[0] += b[1];"
FAST = f'{DATA} __attribute__((target("avx2"), noinline)) void fast(void) {{ {SUM} }}'
AVX = '__attribute__((target("avx2"))) '
HAS_AVX2 = '__builtin_cpu_supports("avx2")'
ASK = f"{FAST} __attribute__((noipa)) int ask(void) {{ return {HAS_AVX2} ? 0 : -1; }}"
CONSTRUCTOR = "__attribute__((constructor)) static void start(void)"
WORK = "".join(
    f"double work{n}(double *v, int n) {{ double s = {n}; for (int i = 0; i < n; i++) "
    "s += v[i] * v[n - i]; return s; }"
    for n in range(8)
)
CATCHING = "int _setjmp(void *); void *PyErr_Occurred(void);" + "".join(
    f"long guard{n}(long a, long b) {{ if (_setjmp(PyErr_Occurred())) return a; "
    f"PyErr_Occurred(); return a * b + {n}; }}"
    for n in range(8)
)
FLUSH = "__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);"


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        (source(SUM, DATA), ["-mavx2"], "vmovss (AVX)"),
        (source(SUM, DATA), ["-mavx2", "-s", "-O0"], "(AVX)"),
        (source("if (!PyLong_FromLong(1)) return 0; fast();", FAST), [], "(AVX)"),
        (source(code=f"{FAST} {CONSTRUCTOR} {{ fast(); }}"), ["-fno-plt"], "(AVX)"),
        (two_phase_source(f"if (!PyLong_FromLong(1)) return -1; {SUM}", DATA), ["-mavx"], "(AVX)"),
        (source("wide = __builtin_ia32_pdep_di(wide, wanted);", DATA), ["-mbmi2"], "pdep (BMI)"),
        (source(), ["-Wl,-z,x86-64-v3"], "marked as needing x86-64-v3"),
    ],
    ids=["init", "stripped", "callee", "constructor", "slot", "bmi", "note"],
)
def test_loading_needs_a_newer_cpu(check, make, text, flags, said):
    result = check(make.wheel(make.compile(text, *flags)))
    assert (result.code, result.fired["cpu-baseline"]) == (1, "error")
    assert MEMBER in result.said
    assert said in result.said


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (source(LOOP, DATA), ["-march=x86-64-v2", "-O3", "-Wl,-z,x86-64-v2"]),
        (source(code=FAST), []),
        (source(f"if ({HAS_AVX2}) fast();", FAST), []),
        (source(f"if ({HAS_AVX2}) fast();", FAST), ["-O0"]),
        (source(f'if ({HAS_AVX2}) __asm__("vzeroupper");'), []),
        (two_phase_source("if (ask() < 0) return -1; fast();", ASK), []),
        (source("if (wanted) fast();", FAST), []),
        (source("if (wide & 32) fast();", FAST), ["-O0"]),
        (source('if (getenv("FAST")) fast();', f"{FAST} char *getenv(const char *);"), []),
        (
            source(
                "f();", f'{DATA} __attribute__((target_clones("avx2,default"))) void f() {{{SUM}}}'
            ),
            [],
        ),
    ],
    ids=["v2", "uncalled", "asked", "O0", "inline", "refuses", "flag", "mask", "getenv", "ifunc"],
)
def test_code_behind_a_check_of_the_cpu_is_healthy(check, make, text, flags):
    result = check(make.wheel(make.compile(text, *flags)))
    assert (result.code, result.fired.get("cpu-baseline")) == (0, None)


def test_python_may_choose_among_copies_for_several_cpus(check, make):
    def beside_plain(name, python=""):
        newer = make.compile(source(SUM, DATA, name), "-mavx2")
        files = {f"demo/{name}{SUFFIX}": newer, "demo/__init__.py": python}
        return check(make.wheel(make.compile(source()), files)).fired

    assert beside_plain("_c_avx2") == {}
    assert beside_plain("_fast") == {"cpu-baseline": "error"}
    asking = "if 'avx2' in open('/proc/cpuinfo').read():\n    from . import _fast"
    assert beside_plain("_fast", asking) == {"cpu-baseline": "warning"}


def test_avx_that_only_later_calls_reach_is_a_warning(check, make):
    assert check(make.wheel(make.compile(source(code=WORK), "-mavx2"))).fired == {
        "cpu-baseline": "warning"
    }
    mixed = make.compile(source(code=WORK.replace("double work", AVX + "double work", 7)))
    assert check(make.wheel(mixed)).fired == {"cpu-baseline": "warning"}
    some = make.compile(source(code=WORK.replace("double work", AVX + "double work", 5)))
    assert check(make.wheel(some)).fired == {}
    asking = source(code=f"{WORK} int usable(void) {{ return {HAS_AVX2}; }}")
    assert check(make.wheel(make.compile(asking, "-mavx2"))).fired == {}


WIDE = "typedef double wide __attribute__((vector_size(64))); wide x, y;"
KERNEL = f'{WIDE} __attribute__((target("avx512f"))) void kernel(void) {{ x = x * y + y; }}'
ASKING = f"int usable(void) {{ return {HAS_AVX2}; }}"


def test_vector_code_in_a_file_that_is_mostly_plain(check, make):
    plain = "".join(WORK.replace("work", f"work{n}_") for n in range(40))
    module = make.compile(source(code=plain + KERNEL))
    result = check(make.wheel(module))
    assert result.fired == {"cpu-baseline": "warning"}
    assert "(AVX-512)" in result.said
    asking_python = {"demo/__init__.py": "from . import _c\nif 'avx512f' in flags: _c.kernel()"}
    assert check(make.wheel(module, asking_python)).fired == {}
    assert check(make.wheel(make.compile(source(code=plain + KERNEL + ASKING)))).fired == {}


def test_a_linked_library_may_check_the_cpu_for_a_module(check, make):
    def fired(text):
        helper = compile_library(make.folder / "libhelp.so", text, "-Wl,-soname,libhelp.so")
        flags = "-Wl,--no-as-needed,-rpath,$ORIGIN", helper
        module = make.compile(source(code=WORK + KERNEL), *flags)
        return check(make.wheel(module, {"demo/libhelp.so": helper})).fired

    assert fired(ASKING) == {}
    assert fired("int usable;") == {"cpu-baseline": "warning"}


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_a_check_in_linked_code_does_not_vouch_for_a_native_build(check, make, flags):
    """As in a Rust module built with target-cpu=native, whose standard library is plain."""

    def calling_python(target):
        return "".join(
            f'__attribute__((target("{target}"))) void *{target}_{n}(void)'
            f"{{ x = x * y + {n}; return PyLong_FromLong(x[1]) ? &x : 0; }}"
            for n in range(6)
        )

    def fired(glue):
        text = source(code=WIDE + ASKING + WORK + glue)
        return check(make.wheel(make.compile(text, *flags))).fired

    assert fired(calling_python("avx2")) == {"cpu-baseline": "warning"}
    assert fired(calling_python("avx2") + calling_python("sse2")) == {}


def test_fast_math(check, make):
    # GCC 13 no longer links this file for -ffast-math, so it is named.
    linked = make.compile(source(), "-s", "-l:crtfastmath.o")
    for module in (linked, make.compile(two_phase_source(FLUSH))):
        result = check(make.wheel(module))
        assert (result.code, result.fired) == (1, {"fast-math": "error"})
        assert MEMBER in result.said


@pytest.mark.parametrize(
    "text",
    [
        source(code=f"void flush(void) {{ {FLUSH} }}"),
        source(
            f"int old = __builtin_ia32_stmxcsr(); {FLUSH} PyLong_FromLong(1);"
            "__builtin_ia32_ldmxcsr(old);"
        ),
        source("__builtin_ia32_ldmxcsr(0x1f80);", f"{CONSTRUCTOR} {{ {FLUSH} }}"),
    ],
    ids=["on request", "restored", "restored later"],
)
def test_a_mode_that_loading_leaves_as_it_was(check, make, text):
    assert check(make.wheel(make.compile(text))).fired == {}


@pytest.mark.parametrize(("value", "fired"), [(0x52A02000, "error"), (0x52800000, None)])
def test_fast_math_on_arm(check, make, value, fired):
    text = words("start", value, 0xD51B4400, 0xD65F03C0)  # mov w0, #…; msr fpcr, x0; ret
    text += '__asm__(".section .init_array,\\"aw\\"; .quad start; .text");'
    module = modules.for_arm(make.compile(source(code=text)))
    assert check(make.wheel(module, **ARM)).fired.get("fast-math") == fired


@pytest.mark.parametrize(
    ("flags", "fired"),
    [
        (["-O0"], "warning"),
        (["-O0", "-s", "-fomit-frame-pointer"], "warning"),
        (["-O1"], None),
        (["-O2", "-fno-omit-frame-pointer", "-fstack-protector-all"], None),
        (["-Os", "-g"], None),
    ],
)
def test_unoptimised(check, make, flags, fired):
    result = check(make.wheel(make.compile(source(code=WORK), *flags)))
    assert (result.code, result.fired.get("unoptimised")) == (0, fired)


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_setjmp_keeps_optimised_code_on_the_stack(check, make, flags):
    module = make.compile(source(code=CATCHING), *flags)
    assert check(make.wheel(module)).fired == {}
    module = make.compile(source(code=CATCHING + WORK), "-O0", *flags)
    assert check(make.wheel(module)).fired == {"unoptimised": "warning"}


@pytest.mark.parametrize("landing", [[], [0xD503245F]], ids=["plain", "bti"])
def test_a_call_through_a_stub_on_arm(make, landing):
    def built(*stub):
        back = -len(stub) & 0x3FFFFFF
        text = CATCHING + words("stub", *stub) + words("caller", 0x94000000 | back)  # bl stub
        text += '__asm__(".globl here; here:");'
        opened = elf.Elf(modules.for_arm(make.compile(text, "-fno-toplevel-reorder")))
        (end,) = opened.dynamic_symbols.table["value"][opened.dynamic_symbols.named("here")]
        return opened, int(end) - 4

    opened, caller = built(*landing, 0, 0)
    rows = opened.plt_relocations
    (slot,) = rows["offset"][opened.dynamic_symbols.named("_setjmp")[rows["symbol"]]].tolist()
    pages = (slot >> 12) - (caller - 8 >> 12)
    adrp = 0x90000010 | (pages & 3) << 29 | pages >> 2 << 5
    opened, caller = built(*landing, adrp, 0xF9400211 | (slot & 0xFFF) // 8 << 10)  # then ldr
    assert program.imports_called(Program(opened), caller, opened.read(caller, 4)) == {"_setjmp"}


def test_unoptimised_on_arm(check, make):
    def fired(*body):
        text = "".join(words(f"f{n}", *body, 0xD65F03C0) for n in range(20))
        module = modules.for_arm(make.compile(source(code=text)))
        return check(make.wheel(module, **ARM)).fired.get("unoptimised")

    frame, add, pop = (0xA9BE7BFD, 0x910003FD), 0x8B010000, 0xA8C27BFD
    spill, reload = 0xF9000FE0, 0xF9400FE0  # str and ldr x0, [sp, #24]
    assert fired(*frame, spill, reload, add, reload, add, pop) == "warning"
    assert fired(*frame, *[add] * 5, pop) is None


def test_losing_the_optimisation_is_an_error(check, make):
    def release(version, level, library):
        files = {f"demo.libs/{library}": make.compile(WORK, level)}
        return make.wheel(f"LIBRARY = '{library}'", files, "demo/load.py", version=version)

    new = release("3", "-O0", "libwork-3fe7dfc0.so.9")
    result = check(new, "--baseline", release("2", "-O2", "libwork-0a1b2c3d.so.8"))
    assert (result.code, result.fired) == (1, {"unoptimised": "error"})
    old = release("1", "-O0", "libwork-0a1b2c3d.so.8")
    assert check(new, "--baseline", old).fired == {"unoptimised": "warning"}


def test_damage_costs_only_the_rules_that_read_that_part(check, make):
    module = make.compile(source(code=WORK), "-g")
    opened = elf.Elf(module)
    text = opened.section(".text")
    result = check(make.wheel(patched(module, text.offset, b"\x06" * text.size)))
    assert (result.code, result.findings) == (3, [])
    assert set(result.open) == {"cpu-baseline", "fast-math", "unoptimised"}

    index = opened.sections.index(opened.section(".debug_info"))
    size_at = struct.unpack_from("<Q", module, 40)[0] + 64 * index + 32
    result = check(make.wheel(patched(module, size_at, struct.pack("<Q", 1 << 40))))
    assert (result.code, result.findings, set(result.open)) == (3, [], {"debug-info"})


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    maker = modules.Maker(tmp_path_factory.mktemp("fuzz"))
    text = two_phase_source(f"if (ask() < 0) return -1; fast(); {FLUSH}", ASK + WORK + CATCHING)
    layout = "-Wl,-z,noseparate-code,-z,norelro,-z,x86-64-v2,--default-symver"
    return maker.compile(text + '__asm__(".section .debug_info; .zero 64; .text");', layout)


def examined(path, data):
    path.write_bytes(data)
    found = elf_files.read_parts(path, ElfFile("_c.so", len(data), "x86_64"), GATE_PARTS)
    return analysis.across([found], {"_c.so": str(path)}, None).files[0]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 1 << 32), on_arm=st.booleans())
def test_no_damage_makes_a_reader_raise(victim, tmp_path, seed, on_arm):
    chance, data = random.Random(seed), modules.for_arm(victim) if on_arm else victim
    for _ in range(chance.choice([1, 4, 30])):
        new = chance.choice([chance.randbytes(1), chance.randbytes(8), b"\xff" * 8, bytes(8)])
        data = patched(data, chance.randrange(64, len(data) - 8) & -len(new), new)
    try:
        elf.Elf(data)
    except elf.DamagedElf:
        return  # such a file is reported as damaged, and never examined
    assert 0 <= (examined(tmp_path / "_c.so", data).unoptimised or 0) <= 1
    with contextlib.suppress(elf.DamagedElf):
        symbols.export_versions(elf.Elf(data))


def test_random_bytes_for_code_are_not_taken_for_a_defect(victim, tmp_path):
    text = elf.Elf(victim).section(".text")
    for seed in range(100):
        noise = random.Random(seed).randbytes(text.size)
        facts = examined(tmp_path / "_c.so", patched(victim, text.offset, noise))
        assert not (facts.cpu_instruction or facts.flushes_subnormals or facts.avx_throughout)
        assert not facts.unchecked_avx
        assert facts.unread
