"""Targets and dependencies are the files that pip itself takes, from indexes on loopback."""

import email.utils
import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from tests import package_index
from tests.wheels import build_wheel
from wheelgap import cache
from wheelgap.environments import conda, creating
from wheelgap.errors import EnvironmentLacks
from wheelgap.index import download_cache, downloads, network, published, resolution
from wheelgap.index.pythons import OWN_PYTHON

YANKED = 'data-yanked=""'
OWN_TAG = "py{}{}-none-any".format(*sys.version_info)


def pips_files(*requirements):
    """The SHA-256 of each file that pip would install, by project."""
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "-q"]
    command += ["--only-binary=:all:", "--disable-pip-version-check", "--report=-", *requirements]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return {
        each["metadata"]["name"]: each["download_info"]["archive_info"]["hashes"]["sha256"]
        for each in json.loads(done.stdout)["install"]
    }


def our_targets(*requirements):
    wheels = {Requirement(r).name: published.wheel(r, python=OWN_PYTHON) for r in requirements}
    return {name: cache.sha256(path) for name, path in wheels.items()}


def our_dependencies(*requirements):
    table = resolution.resolve(resolution.Request(OWN_PYTHON, requirements))
    return {pin.name: cache.sha256(download_cache.fetch(pin.source)) for pin in table.pins}


@pytest.fixture
def second(tmp_path):
    server = package_index.Index(tmp_path / "second")
    yield server
    server.stop()


@pytest.fixture
def publish(served, second, tmp_path, monkeypatch):
    """Put a wheel in one of four places. No two places get the same bytes."""
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", second.url)
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path / 'links'} {tmp_path / 'more'}")
    servers = {"first": served, "second": second}

    def put(place, name, version="1.0", *metadata, tag="py3-none-any", build=None, mark=""):
        folder = servers[place].folder if place in servers else tmp_path / place
        files = {f"{name}.py": f"FROM = '{place} {version} {tag} {build}'"}
        path = build_wheel(folder, files, name=name, version=version, tag=tag, metadata=metadata)
        if build:
            path = path.rename(folder / f"{name}-{version}-{build}-{tag}.whl")
        if mark:
            servers[place].marks[path.name] = mark

    return put


def test_each_choice_among_files(publish):
    for name, places in {
        "twoindexes": ("first", "second"),
        "linksandindex": ("links", "first"),
        "twofolders": ("links", "more"),
    }.items():
        for place in places:
            publish(place, name)
    for build in "2", "10", "9z":
        publish("first", "buildtag", build=build)
    publish("links", "bettertag", tag=OWN_TAG)
    publish("first", "onlylocal", "2.5.1+cpu")
    publish("first", "local", "1.0+cpu")
    publish("first", "yankedcopy")
    publish("second", "yankedcopy", mark=YANKED)
    publish("first", "yankednewest", "2.0", mark=YANKED)
    publish("first", "yankedpin", "2.0", mark=YANKED)
    publish("first", "yankedlocal", "1.0+cpu", mark=YANKED)
    for name in "final", "namedpre", "onlypre", "prefits":
        publish("first", name, "2.0rc1")
    publish("first", "prefits", "2.0", tag="cp27-cp27m-win32")
    for name, python in {"star": ">=3.6.*", "words": "three", "capped": "<3.7"}.items():
        mark = f'data-requires-python="{python}"'
        publish("first", name, "2.0", f"Requires-Python: {python}", mark=mark)
    publish("links", "toonew", "2.0", "Requires-Python: >=3.99")
    wanted = [
        *("buildtag", "bettertag", "local==1.0", "yankednewest", "yankedpin==2.0,>1"),
        *("yankedlocal==1.0", "final", "namedpre>=1.0a1", "onlypre>1", "prefits>1"),
        *("star", "words", "capped", "toonew"),
    ]
    for each in wanted:
        publish("second", Requirement(each).name)
    wanted += ["twoindexes", "linksandindex", "twofolders", "onlylocal==2.5.1", "yankedcopy==1.0"]

    expected = pips_files(*wanted)

    assert len(expected) == len(wanted)
    assert our_targets(*wanted) == expected
    assert our_dependencies(*wanted) == expected
    assert published.versions("onlylocal") == ["2.5.1"]


def test_each_choice_among_dependencies(publish):
    def needing(name, version, *lines):
        publish("first", name, version, *(f"Requires-Dist: {line}" for line in lines))

    for name in "low", "unstated", "malformed", "pre", "speedup", "unasked", "windows":
        needing(name, "1.0")
    needing("low", "2.0")
    needing("pre", "2.0rc1")
    needing("malformed", "2.0", "low>=1.*")
    publish("first", "unstated", "2.0", "Requires-Python: >=3.99")
    publish("first", "yanked", mark=YANKED)
    needing("backtracked", "1.0", "low")
    needing("backtracked", "2.0", "low>=2")
    extras = "Provides-Extra: very-fast", "Provides-Extra: other"
    for version, low in ("1.0", "low"), ("2.0", "low>=2"):
        lines = (f"Requires-Dist: {each}; extra == 'very_fast'" for each in ("speedup", low))
        publish("first", "ext", version, *extras, *lines, "Requires-Dist: unasked; extra=='other'")
    needing("capper", "1.0", "low<2", "Ext[Very-Fast]", "windows; os_name == 'nt'", "top")
    needing("top", "1.0", "backtracked", "capper", "pre>=2.0rc1", "yanked==1.0", "ext")

    expected = pips_files("top", "unstated", "malformed")

    assert {"speedup", "yanked"} <= expected.keys() and len(expected) == 10
    assert our_dependencies("top", "unstated", "malformed") == expected


@pytest.mark.parametrize(
    ("variable", "value", "version"),
    [("PIP_PRE", "1", "3.0rc1"), ("PIP_UPLOADED_PRIOR_TO", "2021-01-01T00:00:00Z", "1.0")],
)
def test_settings_that_say_which_releases_count(served, monkeypatch, variable, value, version):
    for each, year in ("1.0", 2020), ("2.0", 2022), ("3.0rc1", 2023):
        served.uploaded[served.publish(version=each).name] = f"{year}-01-01T00:00:00Z"
    monkeypatch.setenv(variable, value)
    assert str(published.offered("demo").version) == version
    assert our_targets("demo") == our_dependencies("demo") == pips_files("demo")


def test_a_malformed_requires_python_stops_no_installation(publish, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(conda, "python", lambda _: Path(sys.executable))
    publish("first", "low", "1.0")
    publish("first", "low", "2.0", "Requires-Python: >=3.6.*")
    publish("mine", "top", "1.0", "Requires-Python: >=3.6 <4", "Requires-Dist: low")
    found = creating.for_wheel(next((tmp_path / "mine").iterdir()))
    assert "first 2.0" in next(found.prefix.rglob("low.py")).read_text()
    assert "damaged" not in capfd.readouterr().err


def test_a_redirect_gets_its_own_proxy_and_not_the_indexs_password(served, second, monkeypatch):
    """The store refuses a direct request. As a proxy is given whole URLs, it can play both."""
    wheel, seen = served.publish(), []
    (second.folder / wheel.name).write_bytes(wheel.read_bytes())
    store = second.url.removesuffix("/simple/")

    def only_as_proxy(request):
        seen.append(request.headers["Authorization"])
        return None if request.path.startswith("http") else (403, {})

    second.intercept = only_as_proxy
    served.intercept = lambda r: "/files/" in r.path and (302, {"Location": store + r.path})
    served.password = "secret"
    monkeypatch.setenv(
        "PIP_INDEX_URL", served.url.replace("//127.0.0.1", "//robot:secret@localhost")
    )
    monkeypatch.setenv("http_proxy", store)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.setenv(name, "localhost")
    assert our_dependencies("demo") == our_targets("demo") == pips_files("demo")
    assert set(seen) == {None}


@pytest.mark.parametrize(
    "settings", [{"no_proxy": "127.0.0.0/8"}, {"PIP_NO_PROXY_ENV": "1"}], ids=str
)
def test_settings_that_turn_the_proxy_off(served, monkeypatch, settings):
    served.publish()
    package_index.cut_network(monkeypatch)
    assert network.outage([served.url])
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert our_targets("demo") == pips_files("demo")


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_rate_limit_is_waited_out_on_pages_and_files(served, monkeypatch, form):
    wheel, waits, asked = served.publish(), [], set()

    def once_each(request):
        if (what := (request.path, request.headers["Range"])) not in asked:
            asked.add(what)
            later = email.utils.formatdate(time.time() + 600, usegmt=True)
            return 429, {"Retry-After": "600" if form == "seconds" else later}
        return None

    served.intercept = once_each
    monkeypatch.setattr(downloads, "time", SimpleNamespace(time=time.time, sleep=waits.append))
    assert our_dependencies("demo") == {"demo": cache.sha256(wheel)}
    assert len(waits) == len(asked) > 1
    assert all(500 < each <= 600 for each in waits)


def test_a_rate_limit_of_hours_is_reported_at_once(served):
    served.intercept = lambda _: (429, {"Retry-After": "7200"})
    with pytest.raises(EnvironmentLacks, match="429 Too Many Requests, and asks to wait for 120"):
        published.wheel("demo")
