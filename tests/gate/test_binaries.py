"""Rules about loading and packaging, on wheels that hold real ELF files."""

import platform
import random
import sys
import zipfile

import pytest

from tests.gate import modules
from tests.toolchain import compile_library
from tests.wheels import build_wheel
from wheelgap.wheelfile.archive import unpack

MACHINE = platform.machine()
OTHER_MACHINE = "aarch64" if MACHINE == "x86_64" else "x86_64"
CP311 = f"cp311-cp311-manylinux_2_17_{MACHINE}"
INIT = "void *PyInit__c(void) { return 0; }"
PLAIN = "int answer(void) { return 42; }"


@pytest.fixture
def library(tmp_path):
    """A library that links to empty ones of the given names."""

    def compile_one(*flags, needs=(), source=PLAIN):
        links = [
            compile_library(tmp_path / "lib" / name, "", f"-Wl,-soname,{name}") for name in needs
        ]
        path = compile_library(tmp_path / "own.so", source, "-Wl,--no-as-needed", *links, *flags)
        return path.read_bytes()

    return compile_one


@pytest.fixture
def wheel(tmp_path):
    def pack(content, member="demo/libdemo.so", beside=None, **options):
        files = {"demo/__init__.py": "", member: content, **(beside or {})}
        return build_wheel(tmp_path / "dist", files, **options)

    return pack


def test_a_healthy_wheel_passes_every_rule(check, library, wheel, tmp_path):
    linked = library("-Wl,-rpath,$ORIGIN/../demo.libs", needs=["libfoo.so.1", "libz.so.1"])
    bundled = {"demo.libs/libfoo.so.1": tmp_path / "lib/libfoo.so.1"}
    result = check(wheel(linked, beside=bundled))
    assert (result.code, result.passed, result.findings, result.open) == (0, True, [], {})
    assert len(result.checked[0]["rules"]) == 22


def test_a_pure_wheel_passes(check, wheel):
    assert check(wheel("", "demo/code.py", tag="py3-none-any")).findings == []


@pytest.mark.parametrize(
    ("needs", "options", "severity"),
    [
        (["libquadmath.so.0"], {}, "error"),
        (["libquadmath.so.0", "libgomp.so.1"], {}, "error"),
        (["libquadmath.so.0"], {"metadata": ["Requires-Dist: numpy"]}, "error"),
        (["libtorch.so"], {"metadata": ["Requires-Dist: torch; extra == 'all'"]}, "error"),
        (["libtorch.so", "libc10.so"], {"metadata": ["Requires-Dist: torch"]}, "warning"),
        (["libtorch.so", "libgone.so"], {"metadata": ["Requires-Dist: torch"]}, "error"),
        (["libgone.so"], {"member": "my_plugin/libcore.so"}, "error"),
        (["libgomp.so.1"], {}, "warning"),
        (["libpq.so.5"], {"member": "demo/plugins/libsql.so"}, "warning"),
        (["libhwloc.so.15"], {"member": "demo-1.0.data/data/lib/libdemo.so"}, "error"),
        (["libcuda.so.1"], {}, "note"),
    ],
)
def test_missing_library(check, library, wheel, needs, options, severity):
    result = check(wheel(library(needs=needs), **options))
    assert result.fired == {"missing-library": severity}
    assert all(name in result.said for name in needs)
    assert result.code == (severity == "error")


def test_a_bundled_library_that_no_path_leads_to_is_missing(check, library, wheel, tmp_path):
    linked = library(needs=["libfoo.so.1"])
    result = check(wheel(linked, beside={"demo.libs/libfoo.so.1": tmp_path / "lib/libfoo.so.1"}))
    assert result.fired == {"missing-library": "error"}
    assert "no search path" in result.said


def test_a_dependency_may_load_what_no_path_leads_to(check, library, wheel, tmp_path):
    linked = library(needs=["libtorch.so", "libcudart.so.13"])
    beside = {"demo.libs/libcudart.so.13": tmp_path / "lib/libcudart.so.13"}
    result = check(wheel(linked, beside=beside, metadata=["Requires-Dist: torch"]))
    assert result.fired == {"missing-library": "warning"}


def test_a_gui_toolkit_expects_a_desktop(check, library, wheel):
    fonts, plugin = library(needs=["libfreetype.so.6"]), library(needs=["libxcb.so.1"])
    assert check(wheel(fonts)).code == 1
    result = check(wheel(fonts, beside={"demo/plugins/libxcb-platform.so": plugin}))
    assert result.fired == {"missing-library": "warning"}


def test_a_runtime_for_other_packages_may_have_optional_parts(check, library, tmp_path):
    files = {"demo-1.0.data/data/lib/libbind.so": library(needs=["libhwloc.so.15"])}
    assert check(build_wheel(tmp_path, files)).fired == {"missing-library": "warning"}


def test_a_bare_library_is_not_held_to_a_wheels_rules(check, library, tmp_path):
    library(needs=["libfoo.so.1"])
    result = check(tmp_path / "own.so")
    assert result.fired == {"missing-library": "warning"}
    assert "record" not in result.checked[0]["rules"]
    assert "import" in check(tmp_path / "own.so", "--import").open


@pytest.mark.parametrize(
    ("tag", "member", "severity", "said"),
    [
        ("py3-none-any", "libdemo.so", "error", "tagged 'any'"),
        (f"py3-none-manylinux_2_17_{OTHER_MACHINE}", "libdemo.so", "error", f"for {MACHINE}"),
        (f"py3-none-manylinux2020_{MACHINE}", "libdemo.so", "error", "No installer knows"),
        (CP311, f"_c.cpython-311-{OTHER_MACHINE}-linux-gnu.so", "error", "is not found"),
        (f"py3-none-linux_{MACHINE}", "libdemo.so", "warning", "PyPI refuses"),
        (f"cp312-cp312-manylinux_2_17_{MACHINE}", "_c.cpython-311-{}.so", "error", "is not found"),
        (f"cp311-abi3-manylinux_2_17_{MACHINE}", "_c.cpython-311-{}.so", "error", "is not found"),
        (f"cp311-cp311-manylinux_2_17_{MACHINE}", "_c.cpython-311-{}.so", None, ""),
        (f"cp311-abi3-manylinux_2_17_{MACHINE}", "_c.abi3.so", None, ""),
    ],
)
def test_platform_tag(check, library, wheel, tag, member, severity, said):
    content = library(source=INIT)
    result = check(wheel(content, f"demo/{member.format(f'{MACHINE}-linux-gnu')}", tag=tag))
    assert result.fired.get("platform-tag") == severity
    assert said in result.said


def test_symbol_versions_must_be_as_old_as_the_tag(check, library, wheel, tmp_path):
    (script := tmp_path / "versions").write_text("GLIBC_2.27 { newer; };")
    flags = "-Wl,-soname,libm.so.6", f"-Wl,--version-script,{script}"
    libm = compile_library(tmp_path / "libm.so.6", "void newer(void) {}", *flags)
    content = library(libm, source="void newer(void); void call(void) { newer(); }")
    result = check(wheel(content))
    assert result.fired == {"platform-tag": "error"}
    assert "GLIBC_2.27" in result.said
    assert check(wheel(content, tag=f"py3-none-manylinux_2_28_{MACHINE}")).fired == {}
    for promising_nothing in ("py3-none-any", f"py3-none-linux_{MACHINE}"):
        assert "It needs GLIBC_2.27, so" in check(wheel(content, tag=promising_nothing)).said
    assert "GLIBC" not in check(wheel(library("-nostdlib"), tag="py3-none-any")).said


def test_a_renamed_wheel_is_noticed(check, library, wheel):
    path = wheel(library())
    renamed = path.rename(path.with_name(path.name.replace("2_17", "2_28")))
    assert check(renamed).fired == {"platform-tag": "warning"}


def test_exec_stack(check, library, wheel):
    result = check(wheel(library("-Wl,-z,execstack")))
    assert (result.code, result.fired) == (1, {"exec-stack": "error"})


def test_a_damaged_library_is_an_error(check, library, wheel):
    assert check(wheel(library()[:900])).fired == {"packed-binary": "error"}


@pytest.mark.parametrize(
    ("path", "said"),
    [("/home/ci/build/lib", "a user's machine"), ("lib", "current folder"), ("$ORIGIN:", "''")],
)
def test_rpath(check, library, wheel, path, said):
    result = check(wheel(library(f"-Wl,-rpath,{path}")))
    assert (result.code, result.fired) == (0, {"rpath": "warning"})
    assert said in result.said


def test_record(check, wheel):
    path = wheel("", "demo/code.py")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("demo/late.py", "")
    result = check(path)
    assert result.fired == {"record": "error"}
    assert "demo/late.py" in result.said


def test_size(check, tmp_path):
    def of_size(kilobytes):
        data = random.Random(0).randbytes(1000 * kilobytes)
        return build_wheel(tmp_path / str(kilobytes), {"demo/data": data})

    assert check(of_size(1300), "--baseline", of_size(100)).fired == {"size": "warning"}
    assert check(of_size(300), "--baseline", of_size(100)).fired == {}
    assert check(of_size(7100), "--baseline", of_size(6000)).fired == {}


@pytest.mark.parametrize(("padding", "fired"), [(0, None), (2_000_000, "warning")])
def test_an_installations_size_is_that_of_the_files_that_the_wheel_has_too(
    check, make, tmp_path, monkeypatch, padding, fired
):
    module = make.compile(modules.source())
    wheel = make.wheel(module)
    unpack(wheel, tmp_path / "site")
    next(tmp_path.glob("site/**/*.so")).write_bytes(module + bytes(padding))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    result = check(f"env:{sys.executable}", "--baseline", wheel)
    assert (result.open, result.fired.get("size")) == ({}, fired)


def test_each_module_needs_a_variant_for_the_tag(check, library, wheel):
    module, own = library(source=INIT), f"demo/_c.cpython-311-{MACHINE}-linux-gnu.so"

    def beside(member, content):
        return check(wheel(module, own, {member: content}, tag=CP311))

    assert beside(own.replace("311", "310"), module).fired == {}
    assert beside(own.replace("311", "310").replace("/", "/old/"), module).code == 1
    assert beside("demo/_c.cpython-311-darwin.so", b"\xcf\xfa\xed\xfe").fired == {}
    assert beside("demo/_mac.cpython-311-darwin.so", b"\xcf\xfa\xed\xfe").code == 1
    assert beside("demo/locale/messages.so", "Soo dhawoow").fired == {}


def test_spare_code_for_another_processor_is_a_warning(check, library, wheel):
    own = library("-Wl,-z,max-page-size=65536")
    e_machine = {"aarch64": b"\xb7\0", "x86_64": b"\x3e\0"}[OTHER_MACHINE]
    spare = {"demo/other/libdemo.so": own[:18] + e_machine + own[20:]}
    for options in ({}, {"tag": "py3-none-any"}):
        result = check(wheel(own, beside=spare, **options))
        assert (result.code, result.fired) == (0, {"platform-tag": "warning"})


def test_one_modules_search_path_does_not_vouch_for_anothers(check, library, wheel, tmp_path):
    files = {"demo/l/libmid.so": library(needs=["libleaf.so"]), "demo/l/libleaf.so": library()}
    for folder, flag in (("b", "--disable-new-dtags"), ("c", "--enable-new-dtags")):
        flags = f"-Wl,{flag},-rpath,$ORIGIN/../l"
        files[f"demo/{folder}/_c.so"] = library(flags, needs=["libmid.so"], source=INIT)
    result = check(build_wheel(tmp_path, files))
    assert result.fired == {"missing-library": "warning"}
    assert "demo/c/_c.so" in result.said


def test_musl_loads_a_library_with_an_executable_stack(check, library, wheel):
    content = library("-Wl,-z,execstack", "-nostdlib")
    result = check(wheel(content, tag=f"py3-none-musllinux_1_2_{MACHINE}"))
    assert result.fired == {"exec-stack": "warning"}


def test_what_installers_refuse(check, wheel):
    for name in ("ok.whl", "other-1.0-py3-none-any.whl", "demo-2.0-py3-none-any.whl"):
        path = wheel("", "demo/code.py", tag="py3-none-any")
        assert check(path.rename(path.with_name(name))).fired == {"record": "error"}
    assert "cannot be parsed" in check(wheel("", "a.py", metadata=["Requires-Dist: a b"])).said
    assert "demo-1.0.data/nope" in check(wheel("", "demo-1.0.data/nope/a")).said


def test_a_lost_extension_module(check, library, wheel):
    old = wheel(library(source=INIT), "demo/_c.abi3.so", version="0.9")
    assert "the compiled demo._c" in check(wheel("", "demo/_c.py"), "--baseline", old).said
