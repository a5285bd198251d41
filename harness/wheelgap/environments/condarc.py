"""Where the user's conda settings say that conda-forge is, and how to reach it.

Only the address, credentials, certificates and proxies are read. Nothing else in a `.condarc`
reaches a build.
"""

import os
import re
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from wheelgap.errors import BadInput
from wheelgap.index import network

CHANNEL = "conda-forge"
VARIABLE = "WHEELGAP_CONDA_MIRROR"

# conda's search path. A later folder overrides an earlier one.
_FOLDERS = (
    *("/etc/conda", "/var/lib/conda", "$CONDA_ROOT", "$XDG_CONFIG_HOME/conda", "~/.config/conda"),
    *("~/.conda", "~", "$CONDA_PREFIX"),
)
_KINDS: dict[str, type | tuple[type, ...]] = {
    "mirrored_channels": dict,
    "custom_multichannels": dict,
    "custom_channels": dict,
    "channels": list,
    "channel_alias": str,
    "ssl_verify": (str, bool),
    "proxy_servers": dict,
}
_TOKEN = re.compile(r"/t/[\w-]+(?=/)")


@dataclass(frozen=True)
class Channel:
    """conda-forge or its mirror. `url` holds no credentials, so tools may log and record it.

    `with_token` is the address with any token in its path. `verify` is a bundle of certificates, or
    whether to check against the system's. `proxies` are by scheme.
    """

    url: str
    login: tuple[str, str] | None = field(default=None, repr=False)
    with_token: str | None = field(default=None, repr=False)
    verify: bool | str = True
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def host(self) -> str:
        return urllib.parse.urlsplit(self.url).hostname or ""

    @property
    def proxy(self) -> str | None:
        scheme = self.url.partition(":")[0]
        return self.proxies.get(f"{scheme}://{self.host}") or self.proxies.get(scheme)


def channel() -> Channel:
    """The channel that the variables and `.condarc` files name now. Raises `BadInput`."""
    settings = _settings()
    address = os.environ.get(VARIABLE, "").strip() or _address(settings)
    address = Path(address).as_uri() if address.startswith("/") else address.rstrip("/")
    if not re.fullmatch(r"https?://[^/\s\[\]]+(/\S*)?|https?://\[[\w:]+\]\S*|file:///.+", address):
        raise BadInput(
            f"The mirror of {CHANNEL} must be an http, https or file URL. "
            f"Check {VARIABLE}, CONDA_CHANNEL_ALIAS and your .condarc."
        )
    bare = network.without_login(address)
    url = _TOKEN.sub("", bare, count=1) if bare.startswith("http") else bare
    for token in network.path_tokens(url):
        url = url.replace(f"/{token}/", "/")
    network.mask_credentials(address)
    return Channel(
        url,
        login=network.login_in(address) or network.netrc_login(url),
        with_token=bare if bare != url else _with_stored_token(url),
        verify=_verify(settings.get("ssl_verify", True)),
        proxies={k: _expanded(v) for k, v in settings.get("proxy_servers", {}).items() if v},
    )


def _address(settings: dict[str, Any]) -> str:
    import rattler

    for key in ("mirrored_channels", "custom_multichannels"):
        if listed := settings.get(key, {}).get(CHANNEL):
            first = _expanded(listed[0] if isinstance(listed, list) else listed)
            if first != CHANNEL:
                return first
    if base := settings.get("custom_channels", {}).get(CHANNEL):
        return f"{_expanded(base).rstrip('/')}/{CHANNEL}"
    for each in map(_expanded, settings.get("channels", [])):
        if "://" in each and each.rstrip("/").endswith(f"/{CHANNEL}"):
            return each
    if alias := settings.get("channel_alias"):
        return f"{_expanded(alias).rstrip('/')}/{CHANNEL}"
    return rattler.Channel(CHANNEL).base_url


def _settings() -> dict[str, Any]:
    """The files' settings merged as conda merges them, with its variables on top."""
    merged: dict[str, Any] = {}
    variables: dict[str, Any] = {
        "channel_alias": os.environ.get("CONDA_CHANNEL_ALIAS"),
        "ssl_verify": os.environ.get("CONDA_SSL_VERIFY"),
        "channels": os.environ.get("CONDA_CHANNELS", "").split(","),
    }
    for settings in [*map(_read, _files()), variables]:
        for key, value in settings.items():
            if isinstance(value, dict):
                merged[key] = merged.get(key, {}) | value
            elif isinstance(value, list):
                merged[key] = value + merged.get(key, [])
            elif value not in (None, ""):
                merged[key] = value
    return merged


def _files() -> Iterator[Path]:
    places = []
    for folder in _FOLDERS:
        if folder == "$CONDA_ROOT" and "CONDA_ROOT" not in os.environ and os.getenv("CONDA_EXE"):
            folder = str(Path(os.environ["CONDA_EXE"]).parent.parent)
        names = [".condarc"] if folder == "~" else [".condarc", "condarc", "condarc.d"]
        places += [f"{folder}/{name}" for name in names]
    for place in [*places, "$CONDARC", "~/.mambarc", "$MAMBARC"]:
        path = Path(os.path.expanduser(os.path.expandvars(place)))
        if os.path.isfile(path):
            yield path
        elif path.name and os.path.isdir(path):
            yield from sorted([*path.glob("*.yml"), *path.glob("*.yaml")])


def _read(path: Path) -> dict[str, Any]:
    """The settings of one file that bear on the channel. Raises `BadInput`.

    A broken file is refused, since passing over it would send requests to the public channel.
    """
    import yaml

    try:
        found = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f"{path}:{mark.line + 1}" if mark else path
        raise BadInput(f"{where}: this is not valid YAML. Correct it.") from None
    if not isinstance(found, dict):
        raise BadInput(f"{path} must hold `key: value` lines. Correct it.")
    wanted = {key: found[key] for key in _KINDS if found.get(key) is not None}
    for key, value in wanted.items():
        if not isinstance(value, _KINDS[key]):
            raise BadInput(f"{path}: `{key}` cannot be a {type(value).__name__}. Correct it.")
    return wanted


def _verify(value: str | bool) -> str | bool:
    word = str(value).lower()
    if word in ("false", "no", "off", "0"):
        return False
    if word in ("true", "yes", "on", "1", "truststore", "<system>"):
        return True
    if not os.path.exists(path := os.path.abspath(os.path.expanduser(_expanded(value)))):
        raise BadInput(f"conda's ssl_verify names {path}, which does not exist. Correct it.")
    return path


def _with_stored_token(url: str) -> str | None:
    """The address with the token that `anaconda login` or `conda token set` stored for it."""
    own = os.environ.get("BINSTAR_CONFIG_DIR")
    folder = Path(own, "data") if own else platformdirs.user_config_path("binstar")
    for path in sorted(folder.glob("*.token")):
        site = re.sub(r"(?<=[./])api(?=[./]|$)", "conda", urllib.parse.unquote_plus(path.stem))
        if any(
            f"{url}/".startswith(f"{each.rstrip('/')}/")
            for each in (site, urllib.parse.unquote_plus(path.stem))
        ):
            parts = urllib.parse.urlsplit(url)
            return parts._replace(path=f"/t/{path.read_text().strip()}{parts.path}").geturl()
    return None


def _expanded(value: object) -> str:
    return os.path.expandvars(str(value)).strip()
