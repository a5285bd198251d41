"""The choice of packages, by the real solver on a channel of the test's own."""

import json

import pytest

from wheelgap.environments import condarc
from wheelgap.errors import EnvironmentLacks
from wheelgap.plugins.gpu import packages

PACKAGES = [
    *(("cudatoolkit", version) for version in ("10.0.130", "10.1.243", "10.2.89", "11.5.2")),
    ("cudnn", "7.6.5", "cudatoolkit 10.0.*"),
    ("cudnn", "8.1.0", "cudatoolkit 10.2.*"),
    ("cudnn", "8.9.7", "cudatoolkit 11.*"),
    ("nccl", "2.7.8", "cudatoolkit 10.1.*"),
]


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    import rattler

    listed = {
        f"{name}-{version}-0.conda": {"name": name, "version": version, "depends": depends}
        | {"build": "0", "build_number": 0, "constrains": ["__cuda >=11"]}
        for name, version, *depends in PACKAGES
    }
    for subdir, held in ((str(rattler.Subdir.current()), listed), ("noarch", {})):
        (tmp_path / subdir).mkdir()
        index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": held}
        (tmp_path / subdir / "repodata.json").write_text(json.dumps(index))
    monkeypatch.setenv(condarc.VARIABLE, tmp_path.as_uri())
    # A driver older than the packages ask for must not keep them from CPU work.
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "9.2")


@pytest.mark.parametrize(
    ("release", "libraries", "versions"),
    [
        ("10.0", ["libcublas.so.10.0"], ["10.0.130"]),
        ("10.0", ["libcudnn.so.7", "libnccl.so.2"], ["10.0.130", "2.7.8", "7.6.5"]),
        ("10.1", ["libcudnn_ops_infer.so.8"], ["10.1.243", "8.1.0"]),
        ("11.4", ["libcudnn.so.8"], ["11.5.2", "8.9.7"]),
    ],
)
def test_packages_follow_the_sonames_and_a_gap_takes_the_next_release(release, libraries, versions):
    records = packages.solve(release, packages.Wanted(release, frozenset(libraries)).extras)
    assert sorted(str(record.version) for record in records) == versions


@pytest.mark.parametrize(("release", "extras"), [("9.2", []), ("11.7", []), ("11.5", ["cudnn=7"])])
def test_what_has_no_stand_in_is_said(release, extras):
    with pytest.raises(EnvironmentLacks, match=rf"has no .*CUDA {release}.*LD_LIBRARY_PATH"):
        packages.solve(release, extras)
