"""py-rattler on the user's mirror of conda-forge."""

import socket
import urllib.parse

import pytest

from tests import certificates
from tests.conda_channel import PACKAGE, SECRET, Mirror, holding_secret
from wheelgap import cache
from wheelgap.environments import conda, condarc
from wheelgap.errors import BadInput, EnvironmentLacks


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("XDG_CONFIG_HOME", "NETRC", "CONDARC", "CONDA_CHANNEL_ALIAS", condarc.VARIABLE):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def mirror(home):
    with Mirror() as server:
        yield server


def assert_installs():
    assert (conda.environment("demo", [PACKAGE]) / "share/mirrored").exists()
    assert not holding_secret(cache.root())


@pytest.mark.parametrize(
    "text",
    [
        "channel_alias: https://mirror.invalid/c/",
        "custom_channels: {conda-forge: 'https://mirror.invalid/c'}\nchannel_alias: https://x.invalid",
        "custom_multichannels: {conda-forge: ['https://mirror.invalid/c/conda-forge']}",
        "mirrored_channels: {conda-forge: ['https://${SITE}/c/conda-forge']}",
        "channels: [defaults, 'https://mirror.invalid/c/conda-forge/']",
    ],
)
def test_each_way_to_name_a_mirror(home, monkeypatch, text):
    monkeypatch.setenv("SITE", "mirror.invalid")
    (home / ".condarc").write_text(text)
    assert condarc.channel().url == "https://mirror.invalid/c/conda-forge"


def test_later_files_and_then_variables_win_unless_they_are_empty(home, monkeypatch):
    (home / ".conda/condarc.d").mkdir(parents=True)
    (home / ".conda/condarc.d/site.yml").write_text("channel_alias: https://first.invalid")
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "")
    assert condarc.channel().host == "first.invalid"
    (home / ".condarc").write_text("channel_alias: https://second.invalid")
    assert condarc.channel().host == "second.invalid"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://third.invalid")
    assert condarc.channel().host == "third.invalid"
    monkeypatch.setenv(condarc.VARIABLE, "https://fourth.invalid/forge-remote")
    assert condarc.channel().url == "https://fourth.invalid/forge-remote"


@pytest.mark.parametrize(
    "text",
    [f"channel_alias: [https://me:{SECRET}@x", "- a", "custom_channels: x", "channel_alias: x"],
)
def test_a_broken_file_is_refused_without_quoting_it(home, text):
    (home / ".condarc").write_text(text)
    with pytest.raises(BadInput, match="condarc") as caught:
        condarc.channel()
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("way", ["password", "netrc", "token", "stored token"])
def test_credentials_reach_the_mirror_and_no_file(mirror, home, way):
    mirror.wants = ["token" if "token" in way else "password"]
    (home / ".condarc").write_text(f"channel_alias: {mirror.url}")
    with pytest.raises(EnvironmentLacks, match="401"):
        conda.versions(PACKAGE)
    stored = f".config/binstar/{urllib.parse.quote_plus(mirror.url)}.token"
    name, text = {
        "password": (
            ".condarc",
            f"channel_alias: {mirror.url.replace('//', f'//robot:{SECRET}@')}",
        ),
        "netrc": (".netrc", f"machine 127.0.0.1 login robot password {SECRET}"),
        "token": (".condarc", f"channel_alias: {mirror.url}/t/{SECRET}"),
        "stored token": (stored, SECRET),
    }[way]
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(text)
    assert_installs()


def test_ssl_verify(mirror, home):
    authority, _ = certificates.secure(mirror, home)
    (home / ".condarc").write_text(f"channel_alias: {mirror.url}\nssl_verify: {authority}")
    assert_installs()
    with Mirror() as unknown:
        certificates.secure(unknown, home)
        (home / ".condarc").write_text(f"channel_alias: {unknown.url}")
        with pytest.raises(EnvironmentLacks):
            conda.versions(PACKAGE)
        (home / ".condarc").write_text(f"channel_alias: {unknown.url}\nssl_verify: false")
        assert conda.versions(PACKAGE) == ["1.0"]


def test_proxy_servers(mirror, home, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        alias = f"channel_alias: http://127.0.0.1:{closed.getsockname()[1]}"
        (home / ".condarc").write_text(f"{alias}\nproxy_servers: {{http: '{mirror.url}'}}")
        assert_installs()
