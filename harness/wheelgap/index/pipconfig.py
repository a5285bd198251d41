"""The user's settings for pip, which decide where every Python package comes from.

Those that say where to look, how to connect and which releases count are used. A `constraint` file
describes the user's own environment: it could refuse the package under test, or the dependencies
that an old release needs.
"""

import functools
import json
import os
import sys
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from wheelgap.errors import BadInput
from wheelgap.index import network
from wheelgap.system import process, progress, secrets

ADVICE = "Try again, or check the network, and pip's settings and credentials (`pip config list`)."
_SCRIPT = Path(__file__).with_name("pip_options.py")
_TIMEOUT_SECONDS = 120  # a keyring may wait to be unlocked
_LOCATING = ("PIP_", "XDG_CONFIG_", "HOME", "NETRC")

_lock = threading.Lock()


@dataclass(frozen=True)
class Settings:
    """`indexes` and `find_links` are URLs, with the credentials that pip would use for them.

    An empty `proxy` means none at all, and None the one that the usual variables name.
    """

    indexes: tuple[str, ...] = field(repr=False)
    find_links: tuple[str, ...] = field(repr=False)
    trusted_hosts: tuple[str, ...]
    cert: str | None
    client_cert: str | None
    proxy: str | None = field(repr=False)
    timeout: float
    retries: int
    resume_retries: int
    all_releases: tuple[str, ...]  # projects, or ":all:"
    only_final: tuple[str, ...]
    uploaded_prior_to: float | None  # seconds since 1970

    def takes_prereleases(self, project: str) -> bool | None:
        """Whether pip is set to take a project's pre-releases; None if the requirement decides."""
        for name in project, ":all:":
            if name in (*self.all_releases, *self.only_final):
                return name in self.all_releases
        return None


def settings() -> Settings:
    """What `pip install` would use. pip is asked once, and again only if its variables change."""
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_LOCATING))
    with _lock:
        found = _ask_pip(tuple(variables))
    return replace(
        found,
        indexes=tuple(map(_url, found.indexes)),
        find_links=tuple(map(_url, found.find_links)),
    )


def index_urls() -> list[str]:
    """The indexes, with their credentials masked."""
    return list(map(secrets.redact, settings().indexes))


def places() -> list[str]:
    """The indexes and find-links without their credentials, for the key of what came from them."""
    return [network.without_login(url) for url in (*settings().indexes, *settings().find_links)]


def outage() -> str | None:
    """Why none of pip's servers can be reached, if that is so."""
    chosen = settings()
    return network.outage([*chosen.indexes, *chosen.find_links], chosen.proxy)


def _url(place: str) -> str:
    return place if urlsplit(place).scheme else Path(os.path.expanduser(place)).absolute().as_uri()


@functools.cache
def _ask_pip(_variables: object) -> Settings:
    # With -P, neither the user's folder nor the script's own can stand in for a module.
    command = [sys.executable, "-P", str(_SCRIPT)]
    done = process.run(
        command, what="Reading pip's settings", check=False, timeout=_TIMEOUT_SECONDS
    )
    if done.returncode:
        said = process.telling_lines(done.stdout + done.stderr, 4)
        raise BadInput(
            f"pip cannot read its settings:\n{said}\n"
            "  Correct them. `pip config debug` shows where they are."
        )
    # A keyring's backend may print before it.
    found = json.loads(done.stdout.splitlines()[-1])
    for url in (*found["indexes"], *found["find_links"], *found["ignored"]):
        network.mask_credentials(url)
    for url in found["ignored"]:
        progress.note(f"Passing over {url}, as pip does: use HTTPS, or add it to trusted-host.")
    return Settings(
        indexes=tuple(found["indexes"]),
        find_links=tuple(found["find_links"]),
        trusted_hosts=tuple(found["trusted_hosts"]),
        cert=found["cert"] or os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE"),
        client_cert=found["client_cert"],
        proxy=found["proxy"] or ("" if found["no_proxy_env"] else found["proxy"]),
        timeout=found["timeout"],
        retries=found["retries"],
        resume_retries=found["resume_retries"],
        all_releases=tuple(found["all_releases"]),
        only_final=tuple(found["only_final"]),
        uploaded_prior_to=found["uploaded_prior_to"],
    )
