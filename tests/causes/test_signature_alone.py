"""A plug-in that gives only a library's signature gets that library named by `explain`."""

import json

import pytest

from tests import installations
from tests.toolchain import compile_library, sleeping
from tests.wheels import build_wheel

PLUGIN = """
from wheelgap.plugin import Family, Library, Plugin, Signature, Text
SIGNATURE = Signature(
    "squeeze",
    files="libsqueeze",
    marks=((b"the squeezed stream is cut short",),),
    versions=(Text(b"squeeze version ", rb"squeeze version ([0-9.]+)"),),
)
FAMILY = Family("squeeze", "Squeeze", 66, (SIGNATURE,))
PLUGIN = Plugin(libraries=(Library("squeeze", families=(FAMILY,)),))
"""
CALLER = "int squeeze(void); int call(void) { return squeeze(); }"
LOADS = "import ctypes; work = ctypes.CDLL(__path__[0] + '/libdemo.so').call"


def wheel(folder, version, microseconds, is_shared):
    texts = f'"the squeezed stream is cut short", "squeeze version {version}"'
    source = f"const char *const texts[] = {{{texts}}}; {sleeping('squeeze', microseconds)}"
    files = {"demo/__init__.py": LOADS}
    if is_shared:
        shared = compile_library(folder / "libsqueeze.so.1", source, "-Wl,-soname,libsqueeze.so.1")
        files["demo/libsqueeze.so.1"] = shared
        own = compile_library(folder / "libdemo.so", CALLER, "-Wl,-rpath,$ORIGIN", shared)
    else:
        own = compile_library(folder / "libdemo.so", source + CALLER)
    return build_wheel(folder, files | {"demo/libdemo.so": own})


@pytest.mark.parametrize(("is_shared", "component"), [(True, "squeeze"), (False, "demo")])
def test_the_library_is_named_with_its_versions(tmp_path, is_shared, component):
    site = installations.install(tmp_path / "site", "s", {"s": "s:PLUGIN"}, {"s": PLUGIN})
    old = wheel(tmp_path / "a", "1.0", 2000, is_shared)
    new = wheel(tmp_path / "b", "2.0", 20000, is_shared)

    code, out, err = installations.runner(site)(
        *("explain", old, new, "--setup=import demo", "--workload=demo.work()"),
        *("--no-profile", "--threads=1", "--json"),
        simulated_clock=True,
    )

    assert code == 0, err
    (cause,) = json.loads(out)["gaps"][0]["causes"]
    assert (cause["component"], cause["status"]) == (component, "confirmed")
    assert "squeeze 1.0 in A, 2.0 in B" in cause["detail"]
