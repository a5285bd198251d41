"""Rules about what a module asks of the process that it shares with Python and other packages."""

import subprocess
import sys

import pytest

from tests.gate.modules import MACHINE, MEMBER, SUFFIX, TAG, source
from tests.toolchain import compile_library

MUSL = TAG.replace("manylinux_2_17", "musllinux_1_2")
RUNTIME = "void __gxx_personality_v0(void) {}"


def linked(make, name, text, *flags):
    """The flags that link a module to a library beside it, and that library as a wheel's file."""
    library = compile_library(make.folder / name, text, f"-Wl,-soname,{name}", *flags)
    return ("-Wl,--no-as-needed,-rpath,$ORIGIN", library), {f"demo/{name}": library}


def for_musl(make):
    return "-nostdlib", *linked(make, f"libc.musl-{MACHINE}.so.1", "")[0]


@pytest.mark.parametrize(
    ("symbol", "python", "required", "fired"),
    [
        ("PyType_GetName", "cp39-abi3", ">=3", "error"),
        ("PyType_GetName", "cp39.cp311-abi3", ">=3", "error"),
        ("PyType_GetName", "cp311-abi3", ">=3", None),
        ("PyType_GetName", "cp39-abi3", ">=3.11", None),
        ("PyType_GetName", "cp311-cp311", ">=3", None),
        ("PyType_GetModule", "cp38-abi3", ">=3", "error"),
        ("PyType_GetModule", "cp39-abi3", ">=3", "warning"),  # there in 3.9, and stable from 3.10
        ("PyCode_NewEmpty", "cp39-abi3", ">=3", "warning"),  # never stable
    ],
)
def test_an_abi3_tag_and_the_symbols(check, make, symbol, python, required, fired):
    module = make.compile(source(f"{symbol}();", f"void {symbol}(void);"))
    options = {"tag": f"{python}-manylinux_2_17_{MACHINE}"}
    options["metadata"] = [f"Requires-Python: {required}"]
    result = check(make.wheel(module, member="demo/_c.abi3.so", **options))
    assert result.fired == ({"stable-abi": fired} if fired else {})
    assert (symbol in result.said) == bool(fired)


def test_a_weak_symbol_may_be_missing_from_the_stable_abi(check, make):
    text = source("if (PyType_GetName) PyType_GetName();", "void PyType_GetName(void) WEAK;")
    module = make.compile(text, "-DWEAK=__attribute__((weak))")
    tag = f"cp39-abi3-manylinux_2_17_{MACHINE}"
    assert check(make.wheel(module, member="demo/_c.abi3.so", tag=tag)).fired == {}


def storage(size, model="initial-exec"):
    return (
        f'static __thread char block[{size}] __attribute__((tls_model("{model}")));'
        f"char *own{size}(void) {{ return block; }}"
    )


@pytest.mark.parametrize(
    ("text", "fired"),
    [
        (storage(6000), "error"),
        (storage(1000), "warning"),
        (storage(120), None),
        (storage(6000, "global-dynamic"), None),
    ],
    ids=["large", "crowding", "small", "dynamic"],
)
def test_static_tls_is_an_error_where_the_loader_refuses_it(check, make, text, fired):
    assert check(make.wheel(make.compile(source(code=text)))).fired.get("static-tls") == fired
    script = f"import ctypes; ctypes.CDLL({str(make.folder / 'built.so')!r})"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (b"static TLS" in loaded.stderr) == (fired == "error")


def test_static_tls_adds_up_over_what_a_module_loads(check, make):
    flags, files = linked(make, "libpool.so", storage(1001))
    module = make.compile(source(code=storage(1000)), *flags)
    assert check(make.wheel(module, files)).fired == {"static-tls": "error"}


def test_static_tls_in_a_library_that_may_be_preloaded(check, make):
    files = {"demo/libpool.so": make.compile(storage(6000)), "demo/run.py": "'libpool.so'"}
    assert check(make.wheel(make.compile(source()), files)).fired == {"static-tls": "warning"}


def test_musl_has_no_static_tls_to_give(check, make):
    module = make.compile(source(code=storage(8)), *for_musl(make))
    assert check(make.wheel(module, tag=MUSL)).fired == {"static-tls": "error"}


def library_code(prefix, count):
    """Functions with one prefix, of which the first calls the second."""
    others = "".join(f"int {prefix}{n};" for n in range(2, count))
    caller = f"int {prefix}0(void) {{ return {prefix}1(); }}"
    return f"int {prefix}1(void) {{ return 1; }} {caller} {others}"


def test_a_leaked_library_needs_no_signature(check, make):
    text = source(code=library_code("acmeParse", 250) + 'char note[] = "libacme2 failed";')
    result = check(make.wheel(make.compile(text)))
    assert result.fired == {"symbol-leak": "warning"}
    assert f"{MEMBER} exports" in result.said
    assert "250 named acme* (probably libacme2), such as acmeParse1." in result.said
    assert check(make.wheel(make.compile(text, "-Wl,-Bsymbolic"))).fired == {}


def test_exports_that_are_no_leak(check, make):
    for code in (library_code("acme_", 50), library_code("demo_", 250)):
        assert check(make.wheel(make.compile(source(code=code)))).fired == {}
    for name, text in (("libacme.so", ""), (f"_core{SUFFIX}", source(name="_core"))):
        flags, files = linked(make, name, text + library_code("acme_", 250))
        assert check(make.wheel(make.compile(source(), *flags), files)).fired == {}


def test_a_cpp_runtime_that_is_linked_in(check, make):
    result = check(make.wheel(make.compile(source(code=RUNTIME))))
    assert result.fired == {"cpp-runtime": "warning"}
    assert f"linked into {MEMBER}" in result.said
    hidden = f'__attribute__((visibility("hidden"))) {RUNTIME}'
    assert check(make.wheel(make.compile(source(code=hidden)))).fired == {}


@pytest.mark.parametrize(
    ("name", "is_musl", "said"),
    [
        ("libstdc++.so.6", False, "If it loads first"),
        ("libstdc++-0a1b2c3d.so.6.0.28", False, "two copies"),
        ("libstdc++-0a1b2c3d.so.6.0.28", True, ""),
        ("libc++abi-0a1b2c3d.so.1", False, ""),
    ],
)
def test_a_bundled_cpp_runtime(check, make, name, is_musl, said):
    libc = for_musl(make) if is_musl else ()
    flags, files = linked(make, name, RUNTIME, *libc)
    wheel = make.wheel(make.compile(source(), *flags, *libc), files, tag=MUSL if is_musl else TAG)
    result = check(wheel)
    assert result.fired == ({"cpp-runtime": "warning"} if said else {})
    assert said in result.said
