"""From two installed wheels to the change in their sources, through an index on loopback."""

import io
import tarfile
from types import SimpleNamespace

import pytest

from tests.causes import cases
from tests.toolchain import compile_library
from tests.wheels import MANYLINUX, build_wheel
from wheelgap.causes.blame import Evidence
from wheelgap.causes.inside import compiled
from wheelgap.causes.model import Call
from wheelgap.causes.profiling import distributions
from wheelgap.wheelfile.archive import unpack

MODULE = """#include "util.h"
int total(int x) {{
    return {};
}}
int PyInit_mod(void) {{ return 0; }}
"""
HEADER = "static int helper(int x) {{ return {}; }}\n"


def sdist(folder, version, files):
    with tarfile.open(folder / f"demo-{version}.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"demo-{version}/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))


@pytest.fixture
def releases(served, tmp_path):
    """Publishes two releases with these sources, and gives what `compiled.changes` says of them."""

    def ask(a, b, *, private=False, profiles=None, modules=("mod",), is_proven=True):
        settings, footprints, files = [], [], []
        for version, sources in (("1.0", a), ("2.0", b)):
            library = compile_library(tmp_path / "mod.so", f"float v = {version};", "-s")
            members = {f"demo/{name}.so": library for name in modules}
            wheel = served.publish(version=version, files=members, tag=MANYLINUX)
            if private:
                members["demo/mod.so"] = library.read_bytes() + b"private"
                wheel = build_wheel(tmp_path / "own", members, version=version)
            if isinstance(sources, bytes):
                (served.folder / f"demo-{version}.tar.gz").write_bytes(sources)
            elif sources:
                sdist(served.folder, version, sources)
            unpack(wheel, root := tmp_path / version)
            (package,), file = distributions.installed(root), root / "demo/mod.so"
            places = {file: (package, file.relative_to(root))}
            settings.append(SimpleNamespace(wheel=wheel))
            footprints.append(SimpleNamespace(binaries={file}, places=places))
            files.append(frozenset([file]))
        sides = SimpleNamespace(settings=settings, footprints=footprints, slow=1)
        found, notes = compiled.changes(Evidence(sides, profiles), files, is_proven=is_proven)
        return found, " ".join(notes)

    return ask


def source(total="x", helper="x", **more):
    return {"src/mod.c": MODULE.format(total), "src/util.h": HEADER.format(helper), **more}


def hot(name, component="demo", file="mod.so"):
    return tuple(cases.tree({(Call(name, "native", component, file),): ms}) for ms in (1, 3))


def test_the_function_that_holds_the_extra_time_is_shown_with_its_diff(releases):
    (change,), note = releases(source(), source("x + 1", "2"), profiles=hot("total"))
    assert (change.file, change.function, change.status) == ("src/mod.c", "total", "likely")
    assert change.share == pytest.approx(1)
    assert "\n-    return x;\n+    return x + 1;" in change.diff
    assert not note


def test_a_hot_function_that_did_not_change_clears_the_other_changes(releases):
    found, note = releases(source(), source(helper="2"), profiles=hot("total"))
    assert not found
    assert "in total, whose source did not change" in note


def test_with_no_names_only_the_modules_own_files_are_shown(releases):
    a, b = source(**{"src/other.c": "int x;"}), source(helper="2", **{"src/other.c": "int y;"})
    found, note = releases(a, b, profiles=hot("code in demo"), modules=("mod", "other"))
    assert [(each.file, each.function, each.share) for each in found] == [
        ("src/util.h", "helper", None)
    ]
    assert "no symbols" in note


def test_many_changes_and_no_profile_name_none(releases):
    a, b = (source(**{f"src/{n}.c": f"int {name};" for n in range(5)}) for name in "xy")
    found, note = releases(a, b)
    assert not found
    assert "no profile of its code was taken, and 5 source files changed" in note


def test_time_in_a_compiled_in_library_does_not_blame_the_modules_own_changes(releases):
    found, note = releases(source(), source("2"), profiles=hot("code in zlib", "zlib"))
    assert not found
    assert "the extra time is in zlib" in note


def test_a_private_wheel_never_gets_the_sources_of_its_published_namesake(releases):
    found, note = releases(source(), source("2"), private=True, profiles=hot("total"))
    assert not found
    assert "this build of demo 1.0 is not on the package index" in note


@pytest.mark.parametrize(("b", "said"), [(None, "2.0 has no sdist"), (b"junk", "cannot be read")])
def test_a_missing_or_damaged_sdist_is_a_note(b, said, releases):
    found, note = releases(source(), b, profiles=hot("total"))
    assert not found
    assert said in note


def test_nothing_is_fetched_for_modules_that_neither_a_swap_nor_a_profile_blames(releases, served):
    profiles = hot("total", file="another.so")
    assert releases(source(), source("2"), profiles=profiles, is_proven=False) == ((), "")
    assert not served.downloads
