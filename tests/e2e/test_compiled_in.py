"""What is read from the bytes of real wheels is what their libraries report at run time."""

import subprocess
import sys

import pytest

from wheelgap.index import published
from wheelgap.introspect import fingerprint
from wheelgap.wheelfile.archive import unpack

pytestmark = pytest.mark.e2e

_DOTTED = "'.'.join(map(str, {}))"
# A wheel, its module, and an expression for each library's version.
REPORTS = [
    ("lxml==4.9.3", "lxml.etree", {
        "libxml2": _DOTTED.format("lxml.etree.LIBXML_VERSION"),
        "libxslt": _DOTTED.format("lxml.etree.LIBXSLT_VERSION"),
    }),
    ("apsw", "apsw", {"sqlite": "apsw.sqlite_lib_version()"}),
    ("zstandard", "zstandard", {"zstd": _DOTTED.format("zstandard.ZSTD_VERSION")}),
    ("lz4", "lz4", {"lz4": "lz4.library_version_string()"}),
    ("h5py", "h5py", {"hdf5": "h5py.version.hdf5_version"}),
    ("pycurl", "pycurl", {
        "curl": "pycurl.version_info()[1]",
        "openssl": "pycurl.version_info()[5].partition('/')[2]",
    }),
]  # fmt: skip


@pytest.mark.parametrize(("requirement", "module", "reports"), REPORTS, ids=[r[1] for r in REPORTS])
def test_a_version_is_the_one_that_the_library_reports(requirement, module, reports, tmp_path):
    wheel = published.wheel(requirement, python="{}.{}".format(*sys.version_info))
    unpack(wheel, tmp_path)
    found = fingerprint(wheel, quick=True)
    for name, expression in reports.items():
        command = [sys.executable, "-c", f"import {module}; print({expression})"]
        reported = subprocess.check_output(command, cwd=tmp_path, text=True).strip()
        assert {each.version for each in found.active(name)} - {None} == {reported}


def test_a_module_that_only_calls_a_library_does_not_hold_it():
    found = fingerprint(published.wheel("h5py"), quick=True)
    assert [each.linkage for each in found.active("hdf5")] == ["bundled"]
