"""uv, run with the user's pip settings: it installs into Pythons too old for today's pip."""

import errno
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelgap import cache
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.index import network, pipconfig
from wheelgap.system import process, progress
from wheelgap.system.text import some
from wheelgap.wheelfile import dist_info

_TIMEOUT_SECONDS = 3600
_UV_TIMEOUT_SECONDS, _UV_RETRIES = 30, 3  # its defaults
_NOT_CACHED = re.compile(r"network\s+(was|connectivity\s+is)\s+disabled", re.I)
_NOT_FETCHED = re.compile(r"Failed to fetch|Failed to download `|error sending request")
# The user's own settings for uv would pick other packages than pip's do, except these.
_KEPT_VARIABLES = ("UV_HTTP_", "UV_CONCURRENT_", "UV_LINK_MODE")


def uv(*arguments: str | Path, what: str, log: Path) -> None:
    """Run uv. Raises `EnvironmentLacks` if the index is at fault, and else `ToolFailed`."""
    from uv import find_uv_bin

    command: list[str | Path] = [find_uv_bin(), "--no-config", "--no-progress", *arguments]
    settings = pipconfig.settings()
    if arguments[0] == "pip" and not settings.indexes:
        command.append("--no-index")
    if outage := arguments[0] == "pip" and pipconfig.outage():
        command.append("--offline")
        network.note_offline(outage, "dependencies are as the index last listed them")
    variables = _variables(settings)
    variables["UV_CACHE_DIR"] = str(cache.folder("uv"))
    try:
        process.run(command, what=what, env=variables, log=log, timeout=_TIMEOUT_SECONDS)
    except ToolFailed:
        # The index's trouble says nothing against a wheel, and no other Python would cure it.
        said = log.read_text(errors="replace")
        if outage and _NOT_CACHED.search(said):
            raise EnvironmentLacks(
                f"{what} needs packages that the cache lacks, and the package index is out of "
                f"reach ({outage}). Run it once with the network."
            ) from None
        if _NOT_FETCHED.search(said) and os.strerror(errno.ENOSPC) not in said:
            raise EnvironmentLacks(
                f"{what} failed on a download:\n{process.telling_lines(said, 4)}\n"
                f"  {pipconfig.ADVICE}"
            ) from None
        raise


def install(python: Path, *arguments: str | Path, what: str, log: Path) -> None:
    """Install into an environment, and fetch again what uv linked from a damaged store."""
    command = "pip", "install", "--python", python, *arguments
    uv(*command, what=what, log=log)
    folders = python.parents[1].glob("lib/*/site-packages")
    if damaged := [name for folder in folders for name in _damaged(folder)]:
        progress.note(f"The cache's copy of {some(damaged)} is damaged; fetching it again.")
        uv("cache", "clean", *damaged, what=what, log=log)
        uv(*command, "--reinstall", what=what, log=log)


def _variables(settings: pipconfig.Settings) -> dict[str, str]:
    """uv's whole environment. pip's settings go there, to keep credentials off the command line."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if (not name.startswith("UV_") or name.startswith(_KEPT_VARIABLES))
        and not (settings.proxy is not None and name.lower().endswith("_proxy"))
    }
    indexes, links = (
        list(filter(_exists, each)) for each in (settings.indexes, settings.find_links)
    )
    # With no index left, uv would fall back on the public one.
    main, *extra = indexes or settings.indexes or [""]
    is_folder = os.path.isdir(settings.cert or "")
    chosen = {
        "UV_DEFAULT_INDEX": main,
        "UV_INDEX": " ".join(extra),
        "UV_FIND_LINKS": ",".join(link.replace(",", "%2C") for link in links),
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "SSL_CERT_DIR" if is_folder else "SSL_CERT_FILE": settings.cert,
        "SSL_CLIENT_CERT": settings.client_cert,
        "ALL_PROXY": settings.proxy,
        "UV_INDEX_STRATEGY": "unsafe-best-match",  # look in every index, as pip does
        "UV_SYSTEM_CERTS": "1",
        "UV_PYTHON_DOWNLOADS": "never",
    }
    patience = {
        "UV_HTTP_TIMEOUT": str(max(math.ceil(settings.timeout), _UV_TIMEOUT_SECONDS)),
        "UV_HTTP_RETRIES": str(min(settings.retries, _UV_RETRIES)),
    }
    return patience | kept | {name: value for name, value in chosen.items() if value}


def _exists(url: str) -> bool:
    """False for a local folder that is missing. pip passes over it, where uv would fail."""
    parts = urlsplit(url)
    return parts.scheme != "file" or os.path.exists(unquote(parts.path))


def _damaged(site_packages: Path) -> Iterator[str]:
    """The projects whose files are not as their RECORD says."""
    recorded = {each: _rows(each / "RECORD") for each in site_packages.glob("*.dist-info")}
    downloaded = f"{cache.location('downloads')}/"
    owners = Counter(name for hashes in recorded.values() for name in hashes)
    for folder, hashes in recorded.items():
        # A wheel from elsewhere was unpacked just now, and its RECORD may well be wrong.
        origin = folder / "direct_url.json"
        if not origin.exists() or downloaded in unquote(origin.read_text("utf-8", "replace")):
            own = {site_packages / name: hashes[name] for name in hashes if owners[name] == 1}
            if not hashes or not all(map(_has_hash, own, own.values())):
                yield folder.name.partition("-")[0]


def _rows(record: Path) -> dict[str, dist_info.Row]:
    """A RECORD's rows for the files in site-packages; none if the RECORD is damaged."""
    found = dist_info.parse_record(record.read_text("utf-8", "replace") if record.exists() else "")
    # Scripts lie outside, and are changed as they are installed.
    rows = {name: row for name, row in found.rows.items() if not name.startswith("../")}
    return {} if found.problems else rows


def _has_hash(path: Path, row: dist_info.Row) -> bool:
    if row.algorithm != "sha256":
        return True
    return path.is_file() and row.matches(bytes.fromhex(cache.sha256(path)))
