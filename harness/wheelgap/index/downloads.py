"""The one HTTP client, for index pages, packages and plain URLs. It connects as pip would."""

import contextlib
import email.utils
import functools
import hashlib
import io
import os
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.index import network, pipconfig
from wheelgap.system import progress
from wheelgap.system.secrets import redact
from wheelgap.system.text import amount

if TYPE_CHECKING:
    from httpx2 import Client, Response

Result = TypeVar("Result")

_PAUSE_SECONDS = 0.25  # doubled after each failure, as pip does
_LONGEST_PAUSE_SECONDS = 4
_LONGEST_WAIT_SECONDS = 900  # a server that asks for more is better reported than waited for
_MOST_REDIRECTS = 30  # as pip
_PART_BYTES = 256 << 10  # the least that is asked for: most wheels' list of members fits in it
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504, 520, 527)


class Failed(EnvironmentLacks):
    """A request got no usable answer. The message is the bare reason, for the caller to frame.

    `status` is the server's, if it gave one, and `wait` the seconds that it asked for before the
    next try. `lasting` means that trying again would not help.
    """

    def __init__(
        self, reason: str, *, status: int | None = None, wait: float = 0, lasting: bool = False
    ) -> None:
        super().__init__(redact(reason).rstrip("."))
        self.status, self.wait, self.lasting = status, wait, lasting


class RemoteFile(io.RawIOBase):
    """A file on a server, of which only the parts that are read are fetched.

    Raises `Failed`, also if the server does not give parts of a file.
    """

    def __init__(self, url: str, size: int | None = None) -> None:
        self._url, self._position = url, 0
        self._size = size or _retried(lambda: _part(url, 0, 1))[1]
        self._start, self._held = 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        first, end = self._position, min(self._position + len(buffer), self._size)
        if first < end and not self._start <= first < end <= self._start + len(self._held):
            # Near the end, the part reaches back: a zip file is read from its end.
            stop = min(max(end, first + _PART_BYTES), self._size)
            start = max(0, min(first, stop - _PART_BYTES))
            self._start, self._held = start, _retried(lambda: _part(self._url, start, stop))[0]
        data = self._held[first - self._start : end - self._start]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@dataclass
class _Transfer:
    done: int = 0
    size: int | None = None

    def fraction(self) -> float | None:
        return self.done / self.size if self.size else None

    def __str__(self) -> str:
        return " of ".join(amount(each) for each in (self.done, self.size) if each is not None)


def page(url: str, accept: str) -> "Response":
    """A whole response, asked for again after a passing failure. Raises `Failed`."""

    def attempt() -> "Response":
        with _request(url, {"Accept": accept}) as response:
            response.read()
            return response

    return _retried(attempt)


def revision(url: str) -> str | None:
    """What the server would change if the file changed, if it gives that. Raises `Failed`."""
    try:
        return _retried(lambda: _revision(url, "HEAD"))
    except Failed as failure:
        if not failure.status or failure.status == 429:
            raise
    # Some servers refuse HEAD, as does any link that was signed for GET. The body is left unread.
    return _retried(lambda: _revision(url, "GET"))


def save(url: str, path: Path, digest: str | None = None) -> Path:
    """Download a URL to a path, and check it against a digest such as "sha256:1f0c…".

    A download that breaks off or arrives damaged is tried again. Raises `Failed`, and then leaves
    no file.
    """
    transfer = _Transfer()

    def attempt() -> None:
        # Without a digest, nothing would show that two parts are of different files.
        transfer.done = transfer.done if digest else 0
        _receive(url, path, transfer)
        transfer.done = 0
        if digest:
            check(path, digest)

    with progress.step(f"Downloading {path.name}", transfer.__str__, transfer.fraction):
        try:
            _retried(attempt, pipconfig.settings().resume_retries)
        except Failed:
            path.unlink(missing_ok=True)
            raise
    return path


def check(path: Path, digest: str) -> None:
    """Raise `Failed` unless a file has a digest such as "sha256:1f0c…"."""
    algorithm, _, expected = digest.partition(":")
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, algorithm).hexdigest()
    if found != expected.lower():
        raise Failed(
            f"it arrived damaged, with the wrong checksum ({algorithm} {found}, not {expected})"
        )


def _revision(url: str, method: str) -> str | None:
    with _request(url, {"Accept-Encoding": "identity"}, method) as response:
        marks = [response.headers.get(name, "") for name in ("ETag", "Last-Modified")]
        length = response.headers.get("Content-Length", "")
    return " ".join([*marks, length]) if any(marks) else None


def _receive(url: str, path: Path, transfer: _Transfer) -> None:
    """Write the body to the file, after the part that is there already if the server can resume."""
    rest = {"Range": f"bytes={transfer.done}-"} if transfer.done else {}
    with _request(url, {"Accept-Encoding": "identity", **rest}) as response:
        transfer.done = transfer.done if response.status_code == 206 else 0
        length = response.headers.get("Content-Length", "")
        transfer.size = transfer.done + int(length) if length.isdigit() else None
        with path.open("ab" if transfer.done else "wb") as file:
            # Raw, because servers label a .tar.gz as gzip-encoded.
            for piece in response.iter_raw():
                transfer.done += file.write(piece)


def _part(url: str, start: int, stop: int) -> tuple[bytes, int]:
    """The bytes of a file from `start` to before `stop`, and the size of the whole file."""
    wanted = f"{start}-{stop - 1}"
    with _request(url, {"Accept-Encoding": "identity", "Range": f"bytes={wanted}"}) as response:
        given, _, size = response.headers.get("Content-Range", "").partition("/")
        if response.status_code != 206 or given != f"bytes {wanted}" or not size.isdigit():
            raise Failed("the server does not give parts of a file", lasting=True)
        return b"".join(response.iter_raw()), int(size)


def _retried(action: Callable[[], Result], resumes: int | None = None) -> Result:
    """An action's result, tried as often as pip would, and no sooner than the server asks.

    With `resumes`, that many tries follow a failure for which the server gave no status.
    """
    retries = pipconfig.settings().retries
    attempt = 0
    while True:
        try:
            return action()
        except Failed as failure:
            most = retries if failure.status or resumes is None else resumes
            if failure.lasting or attempt >= most:
                raise
            pause = failure.wait or min(_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS)
            with progress.step(f"Waiting to try again, as {failure}"):
                time.sleep(pause)
            attempt += 1


@contextlib.contextmanager
def _request(url: str, headers: Mapping[str, str], method: str = "GET") -> Iterator["Response"]:
    import httpx2

    try:
        with contextlib.closing(_send(url, headers, method)) as response:
            if not response.is_success:
                raise _refusal(response)
            yield response
    except httpx2.HTTPError as error:
        reason = str(error) or type(error).__name__
        raise Failed(reason, lasting="CERTIFICATE" in reason) from None
    except (httpx2.InvalidURL, ValueError):  # its text may quote a password
        raise Failed("its address, or the proxy's, is not a valid URL", lasting=True) from None
    except ImportError as error:  # a SOCKS proxy needs one more package, which the text names
        raise Failed(str(error), lasting=True) from None


def _send(url: str, headers: Mapping[str, str], method: str) -> "Response":
    """The response after all redirects, unread. Each address gets its own proxy and login."""
    chosen, request = pipconfig.settings(), None
    for _ in range(_MOST_REDIRECTS):
        if reason := network.outage([url], chosen.proxy):
            raise Failed(f"the server is out of reach ({reason})", lasting=True)
        client = _client(chosen, network.proxy_for(url, chosen.proxy))
        request = request or client.build_request(
            method, network.without_login(url), headers=headers
        )
        response = client.send(request, auth=_login(url, chosen), stream=True)
        # It lacks the Authorization header if it goes to another server.
        if not (request := response.next_request):
            return response
        response.close()
        url = str(request.url)
    raise Failed("the server redirects without end", lasting=True)


def _refusal(response: "Response") -> Failed:
    status, wait = response.status_code, _retry_after(response.headers.get("Retry-After", ""))
    answer = f"the server answered {status} {response.reason_phrase}"
    if wait > _LONGEST_WAIT_SECONDS:
        answer += f", and asks to wait for {progress.duration(wait)}"
    lasting = status not in _PASSING_STATUSES or wait > _LONGEST_WAIT_SECONDS
    return Failed(answer, status=status, wait=wait, lasting=lasting)


def _retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date; else 0."""
    if header.strip().isdecimal():
        return int(header.strip()[:12])
    moment = email.utils.parsedate_tz(header)
    return max(0.0, email.utils.mktime_tz(moment) - time.time()) if moment else 0


def _login(url: str, chosen: pipconfig.Settings) -> tuple[str, str] | None:
    """The URL's own credentials, or those of the nearest index on its server, or .netrc's."""
    bare = network.without_login(url)
    beside = {
        network.without_login(each): login
        for each in reversed((*chosen.indexes, *chosen.find_links))
        if urlsplit(network.without_login(each))[:2] == urlsplit(bare)[:2]
        and (login := network.login_in(each))
    }
    nearest = max(beside, key=lambda each: len(_shared_path(each, bare)), default="")
    return network.login_in(url) or beside.get(nearest) or network.netrc_login(url)


def _shared_path(one: str, other: str) -> str:
    return os.path.commonpath([urlsplit(each).path or "/" for each in (one, other)])


@functools.cache
def _client(chosen: pipconfig.Settings, proxy: str | None) -> "Client":
    import httpx2

    def transport(*, verify: bool) -> httpx2.HTTPTransport:
        return httpx2.HTTPTransport(verify=_tls(chosen, verify=verify), proxy=proxy)

    return httpx2.Client(
        transport=transport(verify=True),
        mounts={f"all://{host}": transport(verify=False) for host in chosen.trusted_hosts},
        timeout=chosen.timeout,
        trust_env=False,
        headers={"User-Agent": "wheelgap"},
    )


def _tls(chosen: pipconfig.Settings, *, verify: bool) -> ssl.SSLContext:
    """The system's authorities, and pip's `cert` or else pip's own bundle, as pip trusts them."""
    context = ssl.create_default_context()
    authorities = chosen.cert or _bundle_of_pip()
    try:
        if os.path.isdir(authorities):
            context.load_verify_locations(capath=authorities)
        else:
            context.load_verify_locations(cafile=authorities)
        if chosen.client_cert:
            context.load_cert_chain(chosen.client_cert)
    except OSError as error:
        named = " or ".join(filter(None, [authorities, chosen.client_cert]))
        raise BadInput(
            f"Cannot load the certificates in {named}: {error.strerror}. "
            "Check pip's `cert` and `client-cert` (`pip config list`)."
        ) from None
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _bundle_of_pip() -> str:
    from pip._vendor import certifi

    return str(certifi.where())
