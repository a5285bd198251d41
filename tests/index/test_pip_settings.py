"""pip's settings reach both clients: wheelgap's own, and uv."""

import os
import socket
import sys
from pathlib import Path

import pytest

from tests import certificates
from wheelgap import cache
from wheelgap.environments import installer
from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.index import pipconfig, published
from wheelgap.system.secrets import redact

PASSWORD = "p@ss/w0rd of ours"


@pytest.fixture
def configure(served, tmp_path, monkeypatch):
    """Give pip a new file of settings, and no variables."""
    served.publish()
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)

    def write(text, **settings):
        # The machine's own pip.conf is read too, so its places are emptied.
        settings = {"extra_index_url": "", "find_links": "", **settings}
        lines = "".join(f"{name.replace('_', '-')} = {value}\n" for name, value in settings.items())
        path = tmp_path / f"pip-{len(list(tmp_path.glob('*.conf')))}.conf"
        path.write_text(f"[global]\n{lines}{text}")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(path))

    return write


def assert_both_clients_fetch():
    assert published.wheel("demo==1.0").exists()
    log = cache.new_log("install")
    with cache.scratch() as folder:
        installer.install(Path(sys.executable), "--target", folder, "demo", what="It", log=log)
        assert (folder / "demo").is_dir()
    assert PASSWORD not in log.read_text()


def test_precedence_is_pips_and_uvs_own_settings_do_not_count(configure, served, monkeypatch):
    absent = "file:///absent"
    sections = f"[install]\nindex-url = {served.url}\n[download]\nindex-url = {absent}\nretries = 1"
    configure(sections, index_url=f"{absent}/too")
    monkeypatch.setenv("PIP_INDEX_URL", "")
    monkeypatch.setenv("UV_DEFAULT_INDEX", absent)
    monkeypatch.setenv("UV_CONSTRAINT", "/absent.txt")
    assert (pipconfig.index_urls(), pipconfig.settings().retries) == ([served.url], 1)
    assert_both_clients_fetch()


def test_constraints_do_not_apply(configure, served, tmp_path):
    (tmp_path / "constraints.txt").write_text("demo==9")
    configure("", index_url=served.url, constraint=tmp_path / "constraints.txt")
    assert_both_clients_fetch()


def test_a_relative_folder_beside_a_missing_one(configure, served, monkeypatch):
    monkeypatch.chdir(served.folder.parent)
    configure("", no_index="yes", find_links=f"absent {served.folder.name}")
    assert_both_clients_fetch()
    assert not served.downloads


@pytest.mark.parametrize("store", ["netrc", "keyring"])
def test_stored_credentials(configure, served, tmp_path, monkeypatch, store):
    served.password = PASSWORD
    if store == "netrc":
        (tmp_path / "netrc").write_text(f'machine 127.0.0.1 login robot password "{PASSWORD}"')
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    else:
        (tmp_path / "keyring.py").write_text(f"def get_password(url, name): return {PASSWORD!r}")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    configure("", index_url=served.url.replace("//", "//robot@"))
    assert_both_clients_fetch()
    assert PASSWORD not in redact(f"said {PASSWORD}")


@pytest.mark.parametrize("setting", ["cert", "trusted_host"])
def test_certificates(configure, served, tmp_path, setting):
    authority, identity = certificates.secure(served, tmp_path, ask_client=True)
    configure("", index_url=served.url, client_cert=identity)
    with pytest.raises(EnvironmentLacks, match=r"(?i)certificate"):
        published.versions("demo")
    trust = {setting: authority if setting == "cert" else "127.0.0.1"}
    configure("", index_url=served.url, client_cert=identity, **trust)
    assert_both_clients_fetch()


def test_pips_proxy_overrides_the_variables(configure, served):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        behind = f"http://127.0.0.1:{closed.getsockname()[1]}/simple"
        configure("", index_url=behind, proxy=served.url.removesuffix("/simple/"))
        assert_both_clients_fetch()


def test_plain_http_is_passed_over_and_a_token_in_a_path_is_masked(configure, capfd):
    configure("", index_url="http://index.invalid/Tk4nOf0urs9x8y7z6w/simple")
    assert pipconfig.index_urls() == []
    assert "Passing over http://index.invalid/****/simple" in capfd.readouterr().err


def test_a_broken_setting_is_named(configure):
    configure("", no_index="perhaps")
    with pytest.raises(BadInput, match="perhaps is not a valid value"):
        pipconfig.settings()
