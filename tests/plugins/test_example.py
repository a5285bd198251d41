"""examples/plugin, on libraries compiled from a few lines that hold what brotli's do."""

import dataclasses
import json
import re
import tomllib

import pytest

from tests import installations
from tests.checkouts import write
from tests.toolchain import compile_library, sleeping
from tests.wheels import build_wheel
from wheelgap import plugin

DECODER = """
const char *const names[] = {"first", "_ERROR_FORMAT_EXUBERANT_NIBBLE", "_ERROR_FORMAT_CL_SPACE"};
unsigned BrotliDecoderVersion(void) { return %#x; }
"""
CALLER = """
const char *const names[] = {
    "BROTLI_DECODER_ERROR_FORMAT_EXUBERANT_NIBBLE", "BROTLI_DECODER_ERROR_FORMAT_CL_SPACE"
};
int BrotliDecoderDecompress(void);
int call(void) { return BrotliDecoderDecompress(); }
"""
LOADS = """import ctypes, os
work = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcaller.so")).call
"""


@pytest.fixture
def with_example(tmp_path):
    return installations.with_example(tmp_path / "site")


def bundling(folder, version, microseconds):
    """A wheel whose own library calls a bundled decoder."""
    soname = f"libbrotlidec-{version:08x}.so.1"
    source = DECODER % version + sleeping("BrotliDecoderDecompress", microseconds)
    decoder = compile_library(folder / soname, source, f"-Wl,-soname,{soname}")
    flags = "-Wl,-rpath,$ORIGIN/../demo.libs", decoder
    files = {
        "demo/__init__.py": LOADS,
        "demo/libcaller.so": compile_library(folder / "libcaller.so", CALLER, *flags),
        f"demo.libs/{soname}": decoder,
    }
    return build_wheel(folder, files)


def copies(wheelgap, wheel):
    code, out, err = wheelgap("inspect", "--quick", "--json", wheel)
    assert code == 0, err
    found = json.loads(out)["reports"][0]["components"]
    return [(each["name"], each["version"], each["linkage"]) for each in found]


def test_a_bundled_copy_is_found_and_its_caller_is_not_taken_for_one(with_example, tmp_path):
    wheel = bundling(tmp_path, 0x1002001, 0)
    assert copies(with_example, wheel) == [("brotli", "1.2.1", "bundled")]


def test_a_stored_fingerprint_follows_the_plugins_and_their_code(with_example, tmp_path):
    module = compile_library(tmp_path / "_demo.so", DECODER % 0x1001000)
    wheel = build_wheel(tmp_path, {"demo/_demo.so": module})
    assert copies(installations.runner(), wheel) == []
    assert copies(with_example, wheel) == [("brotli", "1.1.0", "static")]
    source = tmp_path / "site/wheelgap_brotli.py"
    source.write_text(source.read_text().replace("number >> 24", "7"))
    assert copies(with_example, wheel) == [("brotli", "7.1.0", "static")]


def test_explain_names_the_library(with_example, tmp_path):
    old, new = bundling(tmp_path / "a", 0x1001000, 2000), bundling(tmp_path / "b", 0x1002001, 20000)
    code, out, err = with_example(
        *("explain", old, new, "--setup=import demo", "--workload=demo.work()"),
        *("--no-profile", "--threads=1", "--json"),
        simulated_clock=True,
    )
    assert code == 0, err
    (gap,) = json.loads(out)["gaps"]
    assert [(each["component"], each["status"]) for each in gap["causes"]] == [
        ("brotli", "confirmed")
    ]


def test_the_manuals_plugin_works_as_it_is_printed(tmp_path):
    page = (installations.CHECKOUT / "docs/plugins.md").read_text()
    declared, record, script = re.findall(r"```(?:toml|python)\n(.*?)```", page, re.S)
    entry_points = tomllib.loads(declared)["project"]["entry-points"]["wheelgap.plugins"]
    site = installations.install(tmp_path / "site", "my-plugin", entry_points, {})
    write(site, {"my_plugin/__init__.py": record, "my_plugin/escape.py": script})
    files = {
        "markupsafe/__init__.py": "import time\ndef escape(text): time.sleep(2e-6)",
        "markupsafe/_native.so": compile_library(tmp_path / "_native.so", DECODER % 0x1001000),
    }
    wheel, wheelgap = build_wheel(tmp_path, files, name="markupsafe"), installations.runner(site)
    assert copies(wheelgap, wheel) == [("brotli", "1.1.0", "static")]
    code, out, err = wheelgap("bench", wheel, "--threads=1", "--json", simulated_clock=True)
    assert code == 0, err
    assert [each["workload"] for each in json.loads(out)["comparisons"]] == ["escape"]


def test_the_manual_lists_every_field():
    page = (installations.CHECKOUT / "docs/plugins.md").read_text()
    records = plugin.Plugin, plugin.Library, plugin.Project
    names = {field.name for record in records for field in dataclasses.fields(record)}
    assert {name for name in names - {"name"} if f"`{name}`" not in page} == set()
