"""What all clients share: a URL's proxy and login, whether a server is up, and its last answer."""

import contextlib
import ipaddress
import netrc
import os
import re
import socket
import threading
import time
import urllib.parse
from collections.abc import Iterable
from datetime import UTC, datetime
from types import GenericAlias
from typing import Any, Generic, TypeVar

from wheelgap import cache
from wheelgap.system import progress, secrets

Answer = TypeVar("Answer")

# Longer than the 5 s after which the C library tries its second name server.
PATIENCE_SECONDS = 8.0
_KNOWN_FOR_SECONDS = 60  # so that a dead server costs one wait, and not one for each request
_PORTS = {"http": 80, "https": 443}
# A folder in a URL's path that is more likely a token than a name: long, with letters and digits.
_PATH_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w=-]{16,}")

_probed: dict[tuple[str, int], tuple[float, str | None]] = {}


def outage(urls: Iterable[str], proxy: str | None = None) -> str | None:
    """Why none of the servers can be reached; nothing if one may be, or if all are local folders.

    Only a connection is tried, to the server or its proxy. Clients take minutes to give up.
    """
    reason = None
    for url in urls:
        if url.lower().startswith(("http://", "https://")):
            address = _first_hop(url, proxy)
            if not address or not (reason := _unreachable(address)):
                return None
    return reason


class LastAnswer(Generic[Answer]):
    """What a server last said, kept in the cache to stand in when it gives no answer.

    `what` names it for the user, as in "the index". `question` is all that tells this answer from
    another, and must hold no credentials.
    """

    def __init__(self, what: str, kind: type[Answer], *question: object) -> None:
        self._what, self._kind = what, kind
        self._name = cache.key(what, *question)

    def keep(self, answer: Answer) -> None:
        """Record what the server says today."""
        dated = f"{datetime.now(UTC):%Y-%m-%d}", answer
        if self._dated() != dated:
            cache.remember("listings", self._name, dated)

    def kept(self) -> Answer | None:
        """The last answer, if there was one."""
        return dated[1] if (dated := self._dated()) else None

    def instead(self, reason: object) -> Answer | None:
        """As `kept`, for a server that is out of reach: the user is told why, and of what day."""
        if not (dated := self._dated()):
            return None
        note_offline(reason, f"using {self._what} as of {dated[0]}")
        return dated[1]

    def _dated(self) -> tuple[str, Answer] | None:
        kind: Any = GenericAlias(tuple, (str, self._kind))
        return cache.recall("listings", self._name, kind)


def note_offline(reason: object, consequence: str) -> None:
    """Tell the user, once, what is done because a server is out of reach."""
    progress.note_once(f"Offline ({reason}): {consequence}.", cache.root())


def without_login(url: str) -> str:
    """A URL without its `user:password@`."""
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


def login_in(url: str) -> tuple[str, str] | None:
    """The user name and password that a URL holds. A lone token is a name with no password."""
    parts = urllib.parse.urlsplit(url)
    if parts.username is None:
        return None
    return urllib.parse.unquote(parts.username), urllib.parse.unquote(parts.password or "")


def path_tokens(url: str) -> list[str]:
    """The parts of a server's path that look like tokens, as some hosted registries have them."""
    parts = urllib.parse.urlsplit(url)
    return list(filter(_PATH_TOKEN.fullmatch, parts.path.split("/"))) if parts.netloc else []


def mask_credentials(url: str) -> None:
    """From now on, mask a registry's password and path tokens wherever they stand in a text."""
    name, password = login_in(url) or ("", "")
    for value in password or name, *path_tokens(url):
        secrets.learn({"TOKEN": value})


def netrc_login(url: str) -> tuple[str, str] | None:
    """The user name and password that $NETRC or ~/.netrc has for a URL's host."""
    path = os.path.expanduser(os.environ.get("NETRC") or "~/.netrc")
    with contextlib.suppress(OSError, ValueError, netrc.NetrcParseError):  # as pip and conda do
        if found := netrc.netrc(path).authenticators(urllib.parse.urlsplit(url).hostname or ""):
            return found[0] or found[1], found[2]
    return None


def proxy_for(url: str, chosen: str | None = None) -> str | None:
    """The proxy for a URL: the chosen one, none if that is empty, or else the variables' one."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urllib.parse.urlsplit(url), getproxies()
    host = parts.netloc.rpartition("@")[2]
    if chosen is None and not (proxy_bypass(host) or _in_networks(parts.hostname, proxies)):
        chosen = proxies.get(parts.scheme) or proxies.get("all")
    return (chosen if "://" in chosen else f"http://{chosen}") if chosen else None


def _in_networks(host: str | None, proxies: dict[str, str]) -> bool:
    """Whether a host is an address in one of no_proxy's networks, such as 10.0.0.0/8."""
    for item in proxies.get("no", "").split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host or "") in ipaddress.ip_network(item.strip(), strict=False):
                return True
    return False


def _first_hop(url: str, proxy: str | None) -> tuple[str, int] | None:
    try:
        parts = urllib.parse.urlsplit(proxy_for(url, proxy) or url)
        port = parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        return None
    return (parts.hostname, port) if parts.hostname and port else None


def _unreachable(address: tuple[str, int]) -> str | None:
    if address not in _probed or time.monotonic() - _probed[address][0] > _KNOWN_FOR_SECONDS:
        trouble = _connect(address)
        _probed[address] = time.monotonic(), trouble and f"{address[0]}:{address[1]}: {trouble}"
    return _probed[address][1]


def _connect(address: tuple[str, int]) -> str | None:
    outcome: list[str | None] = [f"no answer in {PATIENCE_SECONDS:g} s"]

    def attempt() -> None:
        try:
            # Short enough to get past a dead IPv6 address to a living IPv4 one.
            socket.create_connection(address, PATIENCE_SECONDS / 3).close()
            outcome[0] = None
        except (OSError, UnicodeError) as error:
            outcome[0] = getattr(error, "strerror", None) or str(error)

    # In a thread, because looking up a name takes no time-out.
    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)
    return outcome[0]
