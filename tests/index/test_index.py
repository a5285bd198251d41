"""Downloads, from an index that the test lays out on disk."""

import hashlib

import pytest
from packaging.tags import parse_tag, platform_tags

from tests import package_index
from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.index import published, sdists


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "simple" / "demo"
    files = [build_wheel(folder, {"demo.py": ""}, version=v) for v in ("1.9.1", "1.10.0")]
    record = {"demo-1.10.0+own.dist-info/wheelgap.json": "{}"}
    files.append(build_wheel(folder, {"demo.py": "", **record}, version="1.10.0+own"))
    files.append(folder / "demo-1.9.1.tar.gz")
    files[-1].write_bytes(b"source")
    links = [
        f'<a href="{f.name}#sha256={hashlib.sha256(f.read_bytes()).hexdigest()}">{f.name}</a>'
        for f in files
    ]
    (folder / "index.html").write_text(f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>")
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_INDEX_URL", folder.parent.as_uri() + "/")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)
    return folder


def test_a_wheel_that_wheelgap_built_is_taken_only_by_its_label(project, capfd):
    wheel = published.wheel("demo>=1")
    assert wheel.name.startswith("demo-1.10.0-")
    assert published.wheel("demo==1.10.0") == wheel
    assert "which wheelgap built. To use it, name demo==1.10.0+own." in capfd.readouterr().err
    assert published.versions("demo") == ["1.9.1", "1.10.0"]
    assert published.wheel("demo==1.10.0+own").name.startswith("demo-1.10.0+own-")


def test_an_unknown_version_gets_a_suggestion(project):
    with pytest.raises(BadInput, match=r"no demo==1\.9\.2\. Did you mean '1\.9\.1'"):
        published.wheel("demo==1.9.2")


def test_a_source_distribution_comes_from_pips_index(project):
    assert sdists.fetch("demo", "1.9.1").read_bytes() == b"source"


def test_a_damaged_source_distribution_is_refused(project):
    (project / "demo-1.9.1.tar.gz").write_bytes(b"sou")
    with pytest.raises(EnvironmentLacks, match="arrived damaged"):
        sdists.fetch("demo", "1.9.1")


def test_a_release_without_a_source_distribution_is_told_from_an_unknown_one(project):
    with pytest.raises(sdists.NoSdist, match=r"demo 1\.10\.0 has no sdist"):
        sdists.fetch("demo", "1.10.0")
    with pytest.raises(BadInput, match=r"no demo 1\.9\.2\. Did you mean"):
        sdists.fetch("demo", "1.9.2")
    assert sdists.cached("demo", "1.9.1") is None
    assert sdists.fetch("demo", "1.9.1") == sdists.cached("demo", "1.9.1")


@pytest.mark.parametrize("kind", ["index", "index without hashes", "find-links"])
def test_a_wheel_rebuilt_under_its_name_is_fetched_again(served, monkeypatch, kind):
    served.hashes = kind == "index"
    if kind == "find-links":
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(served.folder))
    identities = set()
    for source in ("one = 1", "two = 2"):
        uploaded = served.publish(source=source)
        assert published.cached_wheel("demo==1.0") is None
        assert published.wheel("demo==1.0").read_bytes() == uploaded.read_bytes()
        identities.add(published.identity("demo==1.0"))
    assert len(identities) == 2
    package_index.cut_network(monkeypatch)
    assert published.wheel("demo==1.0").read_bytes() == uploaded.read_bytes()


def test_the_cache_serves_only_what_this_index_offers_now(served, tmp_path, monkeypatch):
    first = served.publish()
    assert published.wheel("demo==1.0") == published.wheel("demo==1.0")
    assert served.downloads == 1
    rebuilt = served.folder / "demo-1.0-2-py3-none-any.whl"
    rebuilt.write_bytes(first.read_bytes())
    assert published.wheel("demo==1.0").name == rebuilt.name
    monkeypatch.setenv("PIP_INDEX_URL", tmp_path.as_uri())
    with pytest.raises(BadInput, match="no project 'demo'"):
        published.wheel("demo==1.0")


def test_a_yanked_release_is_taken_only_by_its_pin(served, capfd):
    served.publish()
    served.marks[served.publish(version="2.0").name] = 'data-yanked=""'
    assert published.versions("demo") == ["1.0"]
    assert published.wheel("demo").name.startswith("demo-1.0-")
    assert published.wheel("demo==2.0").name.startswith("demo-2.0-")
    assert "is yanked" in capfd.readouterr().err
    with pytest.raises(BadInput, match="yanked"):
        published.wheel("demo>1")


def test_wheels_are_chosen_by_python_and_platform(served):
    here = next(iter(platform_tags()))
    for version, tag in ("1", "cp37-cp37m"), ("1", "cp39-cp39"), ("2", "cp39-abi3"):
        served.publish(version=version, tag=f"{tag}-{here}")
    served.marks[served.publish(version="3").name] = 'data-requires-python="&gt;=3.13"'
    served.publish(version="4", tag="cp39-cp39-musllinux_1_1_s390x")
    assert published.versions("demo") == ["1", "2", "3"]
    assert published.wheel("demo", python="3.12").name.startswith("demo-2-")
    assert "cp37m" in published.wheel("demo==1").name
    assert published.common_python(["demo==1", "demo==2"]) == "3.9"
    assert (
        published.common_python(["demo==2", served.folder / f"demo-1-cp39-cp39-{here}.whl"])
        == "3.9"
    )
    assert published.common_python(["demo==1", "demo"]) is None
    assert published.versions("demo", like=parse_tag("cp39-cp39-musllinux_1_2_s390x")) == ["4"]
    with pytest.raises(BadInput, match=r"no wheel for Python 3\.11\. It has one for 3\.7, 3\.9\."):
        published.wheel("demo==1", python="3.11")


def test_a_page_cannot_name_a_file_outside_the_cache_or_on_this_machine(served, tmp_path):
    mine = build_wheel(tmp_path, {"demo.py": ""}, version="2.0")
    escaping = "/files/..%2F..%2Fdemo-3.0-py3-none-any.whl%2F.."
    served.marks[served.publish().name] = f'><a href="{mine.as_uri()}"><a href="{escaping}"'
    assert published.versions("demo") == ["1.0"]
    assert published.wheel("demo").is_relative_to(cache.root())
