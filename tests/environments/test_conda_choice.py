"""Which packages are taken from a channel that has moved on, by the real solver."""

import json

import pytest

from wheelgap.environments import conda, condarc

# Name, version, build and dependencies.
PACKAGES = [
    ("libgomp", "16.2.0", "0", "__glibc >=2.17"),
    ("libgomp", "17.1.0", "0", "__glibc >=2.28"),
    ("libgcc", "16.2.0", "0"),
    *(("python", "3.14.1", "h0_cp314"), ("python", "3.14.2", "h0_cp314t")),
    *(("python", "3.15.2", "h0_cp315"), ("python", "3.15.1", "h0_cp315t")),
    ("python", "3.12.1", "h0_cpython"),
    *(("conda", version, "0") for version in ("26.7.3", "26.9.0")),
    *(("conda-build", version, "0", "conda") for version in ("26.3.0", "26.9.0")),
    *(("conda-libmamba-solver", version, "0") for version in ("26.7.0", "27.1.0")),
    *(("conda-index", version, "0") for version in ("0.13.0", "1.0")),
]


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """The version and build of each package that would have been installed."""
    import rattler

    listed = {
        f"{name}-{version}-{build}.conda": {"name": name, "version": version, "build": build}
        | {"build_number": 0, "depends": depends}
        for name, version, build, *depends in PACKAGES
    }
    for subdir, held in ((str(rattler.Subdir.current()), listed), ("noarch", {})):
        (tmp_path / subdir).mkdir()
        index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": held}
        (tmp_path / subdir / "repodata.json").write_text(json.dumps(index))
    monkeypatch.setenv(condarc.VARIABLE, tmp_path.as_uri())
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.36")
    found = {}

    def link(records, *_):
        found.update({each.name.normalized: f"{each.version} {each.build}" for each in records})

    monkeypatch.setattr(conda, "_link", link)
    return found


@pytest.mark.parametrize(("spec", "taken"), [("libgomp", "16.2.0 0"), ("libgomp 17.*", "17.1.0 0")])
def test_bundled_libraries_keep_to_the_old_glibc_where_they_can(chosen, spec, taken):
    conda.for_bundling("runtime", [spec])
    assert chosen == {"libgomp": taken}


@pytest.mark.parametrize(
    ("name", "taken"), [("3.14", "3.14.1 h0_cp314"), ("3.15t", "3.15.1 h0_cp315t")]
)
def test_a_python_is_the_named_build_even_if_the_other_is_newer(chosen, name, taken):
    conda.python(name)
    assert (chosen["python"], chosen["libgomp"]) == (taken, "17.1.0 0")


def test_conda_is_no_newer_than_our_launchers_were_tested_with(chosen):
    conda.build_tools()
    versions = [chosen[f"conda{part}"] for part in ("", "-build", "-libmamba-solver", "-index")]
    assert versions == ["26.7.3 0", "26.3.0 0", "26.7.0 0", "0.13.0 0"]
