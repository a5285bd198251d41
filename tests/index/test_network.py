"""An index that drops downloads, turns pip away, or is not there."""

import socket
import sys
from pathlib import Path

import pytest

from tests import package_index
from wheelgap import cache
from wheelgap.environments import conda, condarc, installer
from wheelgap.errors import EnvironmentLacks
from wheelgap.index import network, published, sdists


def test_a_dropped_wheel_is_fetched_again_or_else_named_and_not_kept(served, monkeypatch):
    wheel = served.publish()
    monkeypatch.setenv("PIP_RESUME_RETRIES", "1")
    served.drops = 99
    with pytest.raises(EnvironmentLacks, match=r"(?s)Cannot download demo-1\.0.*Try again"):
        published.wheel("demo==1.0")
    assert published.cached_wheel("demo==1.0") is None
    served.drops = 1
    assert published.wheel("demo==1.0").read_bytes() == wheel.read_bytes()


def test_a_dropped_source_archive_likewise(served, monkeypatch):
    monkeypatch.setenv("PIP_RESUME_RETRIES", "2")
    (served.folder / "demo-1.0.tar.gz").write_bytes(b"the source")
    served.drops = 99
    with pytest.raises(EnvironmentLacks, match=r"Cannot download demo-1\.0\.tar\.gz"):
        sdists.fetch("demo", "1.0")
    served.drops = 2
    assert sdists.fetch("demo", "1.0").read_bytes() == b"the source"


def test_a_dependency_that_does_not_arrive_is_not_held_against_the_wheel(served, monkeypatch):
    served.publish()
    served.drops = 99
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with cache.scratch() as folder:
        arguments = Path(sys.executable), "--target", folder, "demo"
        with pytest.raises(EnvironmentLacks, match="failed on a download"):
            installer.install(*arguments, what="Installing", log=cache.new_log("first"))
        package_index.cut_network(monkeypatch)
        with pytest.raises(EnvironmentLacks, match="packages that the cache lacks"):
            installer.install(*arguments, what="Installing", log=cache.new_log("second"))


def test_an_index_that_refuses_is_not_said_to_lack_the_project(served):
    served.publish()
    served.password = "secret"
    with pytest.raises(EnvironmentLacks, match=r"(?s)401.*credentials"):
        published.versions("demo")


def test_offline_a_range_means_what_it_last_did_and_a_miss_says_why(served, monkeypatch, capfd):
    served.publish()
    wheel = published.wheel("demo>=1")
    package_index.cut_network(monkeypatch)
    assert published.wheel("demo>=1") == wheel
    assert "using the index as of" in capfd.readouterr().err
    with pytest.raises(EnvironmentLacks, match=r"out of reach \(127.0.0.1:\d+: Connection refused"):
        published.wheel("demo==2.0")


def test_a_registry_that_fails_behind_a_working_proxy_gives_its_last_answer(monkeypatch, capfd):
    def versions(answer):
        def ask(_):
            if not answer:
                raise conda._unreachable("list", "502 Bad Gateway")
            return answer

        monkeypatch.setattr(conda, "versions", ask)
        return conda.versions_or_last("demo")

    monkeypatch.setenv(condarc.VARIABLE, "file:///one")
    with pytest.raises(EnvironmentLacks):
        versions(None)
    for answer in ["1"], ["1", "2"]:
        assert versions(answer) == answer
    assert versions(None) == ["1", "2"]
    assert "Offline (502 Bad Gateway): using the versions" in capfd.readouterr().err
    assert list(cache.root().glob("listings/*.json"))
    monkeypatch.setenv(condarc.VARIABLE, "file:///another")
    with pytest.raises(EnvironmentLacks):
        versions(None)


def test_an_outage_means_that_no_server_answers(served, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://robot:secret@127.0.0.1:{closed.getsockname()[1]}/"
        assert network.outage([dead, served.url]) is None
        assert network.outage(["file:///wheels", "wheels"]) is None
        assert network.outage([dead], proxy=served.url) is None
        reason = network.outage([served.url, "file:///wheels"], proxy=dead)
    assert "refused" in reason and "secret" not in reason


def test_a_server_that_never_answers_costs_one_short_wait(monkeypatch):
    monkeypatch.setattr(network, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # With its queue full, the kernel ignores further connections, as a firewall would.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as silent:
        address = silent.getsockname()
        with socket.create_connection(address):
            reason = network.outage([f"http://127.0.0.1:{address[1]}/"])
    assert "timed out" in reason or "no answer" in reason
    assert network.outage([f"http://127.0.0.1:{address[1]}/"]) == reason


def test_offline_a_wheel_that_find_links_names_by_its_address_still_serves(served, monkeypatch):
    address = served.url.replace("simple", "files") + served.publish().name
    monkeypatch.setenv("PIP_FIND_LINKS", address)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheel = published.wheel("demo==1.0")
    package_index.cut_network(monkeypatch)
    assert published.wheel("demo==1.0") == wheel
