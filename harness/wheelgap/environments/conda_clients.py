"""Gives the same channel, credentials, certificates and proxy to py-rattler and to conda-build."""

import contextlib
import json
import os
import ssl
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wheelgap import cache
from wheelgap.environments import condarc

if TYPE_CHECKING:
    from rattler.networking import Client

_LAUNCHER = Path(__file__).with_name("conda_launcher.py")
_environment_lock = threading.Lock()


@contextlib.contextmanager
def rattler_client(channel: condarc.Channel) -> Iterator["Client"]:
    """An HTTP client for py-rattler, valid inside the block."""
    from rattler.config import Config
    from rattler.networking import Client

    lines = [f"tls-no-verify = {json.dumps(channel.verify is False)}"]
    if channel.with_token:
        lines.append(f"mirrors.{json.dumps(channel.url)} = [{json.dumps(channel.with_token)}]")
    if proxy := channel.proxy:
        address = json.dumps(proxy if "://" in proxy else f"http://{proxy}")
        lines += [f"proxy-config.{scheme} = {address}" for scheme in ("http", "https")]
    with contextlib.ExitStack() as stack:
        if channel.login:
            login = dict(zip(("username", "password"), channel.login, strict=True))
            stored = stack.enter_context(cache.scratch()) / "credentials.json"
            stored.write_text(json.dumps({channel.host: {"BasicHTTP": login}}))
            lines.append(f"authentication-override-file = {json.dumps(str(stored))}")
        with _trusting(channel.verify):
            client = Client.from_config(Config.from_toml("\n".join(lines)))
        yield client


@contextlib.contextmanager
def launcher(python: Path) -> Iterator[list[str | Path]]:
    """The start of a command that runs a script on conda's Python, valid inside the block."""
    channel = condarc.channel()
    # conda trusts only its own certificates unless told otherwise.
    system = ssl.get_default_verify_paths().cafile or True
    settings = {
        "custom_multichannels": {condarc.CHANNEL: [channel.url]},
        "ssl_verify": system if channel.verify is True else channel.verify,
        "proxy_servers": dict(channel.proxies),
        "add_anaconda_token": False,
    }
    secrets = {"url": channel.url, "login": channel.login, "with_token": channel.with_token}
    with cache.scratch() as folder:  # which only its owner can enter
        (folder / "condarc").write_text(json.dumps(settings))
        (folder / "secrets.json").write_text(json.dumps(secrets))
        yield [python, "-Iu", _LAUNCHER, folder]


@contextlib.contextmanager
def _trusting(certificates: str | bool) -> Iterator[None]:
    """Make clients that are created inside the block trust these certificates.

    py-rattler takes certificates from a variable alone, which it reads as a client is made.
    """
    if isinstance(certificates, bool):
        yield
        return
    name = "SSL_CERT_DIR" if os.path.isdir(certificates) else "SSL_CERT_FILE"
    with _environment_lock:
        before = os.environ.get(name)
        os.environ[name] = certificates
        try:
            yield
        finally:
            if before is None:
                del os.environ[name]
            else:
                os.environ[name] = before
