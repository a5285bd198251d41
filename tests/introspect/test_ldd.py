import platform
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.introspect.samples import library, retargeted
from wheelgap.introspect import fingerprint, ldd
from wheelgap.introspect.model import Loaded

LISTING = """\
$ ldd build/libmxnet.so
\tlinux-vdso.so.1 =>  (0x00007ffc1a1f0000)
\t/opt/mpi/libmpi_cxx.so (0x00007f1c2e000000)
\tlibopencv_core.so.3.4 => /usr/local/lib/libopencv_core.so.3.4 (0x00007f1c2d000000)
\tlibcudnn.so.7 => not found
\tlibstdc++.so.6 => /usr/lib/libstdc++.so.6 (0x00007f1c2c000000)
\t/lib64/ld-linux-x86-64.so.2 (0x00007f1c2f000000)
"""
EXPECTED = (
    Loaded("libmpi_cxx.so", "/opt/mpi/libmpi_cxx.so"),
    Loaded("libopencv_core.so.3.4", "/usr/local/lib/libopencv_core.so.3.4"),
    Loaded("libcudnn.so.7", None),
    Loaded("libstdc++.so.6", "/usr/lib/libstdc++.so.6"),
    Loaded("ld-linux-x86-64.so.2", "/lib64/ld-linux-x86-64.so.2"),
)
FORMS = {
    "plain": LISTING.encode(),
    "one line": " ".join(LISTING.split()).encode(),
    "wrapped": textwrap.fill(LISTING, 50, break_on_hyphens=False).encode(),
    "quoted": textwrap.indent(textwrap.fill(LISTING, 50, break_on_hyphens=False), "> > ").encode(),
    "html": LISTING.replace(">", "&gt;").encode(),
    "windows": LISTING.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": LISTING.encode("utf-16"),
    "utf-16 without a mark": LISTING.encode("utf-16-le"),
    "hard spaces": LISTING.replace(" ", "\xa0").encode(),
    "hard spaces in latin-1": LISTING.replace(" ", "\xa0").encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_pasted_output_reads_alike_in_every_form(form, tmp_path):
    (path := tmp_path / "ldd.txt").write_bytes(FORMS[form])
    found = fingerprint(path)
    assert found.ldd[0].libraries == EXPECTED
    assert [(c.name, c.version) for c in found.components] == [("opencv", "3.4"), ("cudnn", "7")]


def test_rows_cut_short_and_paths_with_spaces():
    text = (
        "liba.so => /usr/lib/li libb.so => /my libs/libb.so (0x7f) libc.so.6 => /lib/libc.so.6 (0"
    )
    assert [(one.name, one.path) for one in ldd.parse(text)] == [
        ("liba.so", "/usr/lib/li"),
        ("libb.so", "/my libs/libb.so"),
        ("libc.so.6", "/lib/libc.so.6"),
    ]


@given(st.lists(st.text("az09+_-.", min_size=1, max_size=9).map("lib{}.so.1".format), unique=True))
def test_every_row_is_found(names):
    text = " ".join(f"{name} => /lib/{name} (0x00007f00)" for name in names)
    assert [one.name for one in ldd.parse(text)] == names


def test_the_hosts_ldd_runs_no_code_of_the_library(tmp_path):
    source = "#include <stdio.h>\n__attribute__((constructor)) void start(void) "
    source += f'{{ fopen("{tmp_path}/ran", "w"); }}'
    plain = library(tmp_path / "libplain.so", [], source)
    assert "libc.so.6" in {one.name for one in fingerprint(plain).ldd[0].libraries}
    audited = library(tmp_path / "libaudited.so", [], source, f"-Wl,--audit,{plain}")
    assert "audit library" in fingerprint(audited).ldd[0].problem
    assert not (tmp_path / "ran").exists()


def test_another_architecture_is_not_run_and_says_why(tmp_path):
    path = retargeted(library(tmp_path / "libapp.so", [], "", "-Wl,--no-as-needed"), 21)
    (listing,) = fingerprint(path).ldd
    assert (
        listing.problem
        == f"not run: the file is for ppc64le, and this host is {platform.machine()}"
    )
