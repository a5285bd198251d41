"""Reads the links on a package index's page, in its HTML or its JSON form."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urljoin

_ALGORITHMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")


class Entry(NamedTuple):
    """What a page says of one file. It holds no address, so it can be kept in the cache."""

    name: str
    digest: str | None = None  # such as "sha256:1f0c…"
    requires_python: str | None = None
    yanked: bool = False
    size: int | None = None
    uploaded: float | None = None  # seconds since 1970


class Link(NamedTuple):
    url: str
    entry: Entry


def link(
    url: str,
    hashes: Mapping[str, str] | None = None,
    requires_python: str | None = None,
    yanked: bool = False,
    size: int | None = None,
    upload_time: str | None = None,
) -> Link:
    """The link to a URL, whose last part names the file and whose fragment may hold a digest."""
    bare, _, fragment = url.partition("#")
    stated = {**dict(parse_qsl(fragment)), **(hashes or {})}
    digests = (f"{each}:{stated[each].lower()}" for each in _ALGORITHMS if stated.get(each))
    name = unquote(bare.partition("?")[0].rpartition("/")[2])
    entry = Entry(name, next(digests, None), requires_python, yanked, size, _time(upload_time))
    return Link(bare, entry)


def links(url: str, content: bytes, content_type: str) -> list[Link]:
    """The links on the page at `url`, in its order. Raises `ValueError` if it is no index page."""
    if "json" in content_type.lower():
        try:
            return list(_in_json(url, content))
        except (TypeError, AttributeError) as error:
            raise ValueError(error) from None
    if "html" in content_type.lower():
        return list(_in_html(url, content))
    raise ValueError(content_type)


def _in_json(url: str, content: bytes) -> Iterator[Link]:
    for file in json.loads(content).get("files", []):
        if file.get("url"):
            yield link(
                _absolute(url, file["url"]),
                file.get("hashes"),
                str(file.get("requires-python") or "") or None,
                bool(file.get("yanked")),
                size if isinstance(size := file.get("size"), int) else None,
                file.get("upload-time"),
            )


class _Tags(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: dict[str, list[dict[str, str | None]]] = {"a": [], "base": []}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self.found and dict(attrs).get("href"):
            self.found[tag].append(dict(attrs))


def _in_html(url: str, content: bytes) -> Iterator[Link]:
    tags = _Tags()
    # Names and URLs are ASCII, and Latin-1 decodes whatever else the page holds.
    tags.feed(content.decode("latin-1"))
    base = next((urljoin(url, each["href"]) for each in tags.found["base"]), url)
    for anchor in tags.found["a"]:
        yield link(
            _absolute(base, anchor["href"] or ""),
            requires_python=anchor.get("data-requires-python"),
            yanked=anchor.get("data-yanked") is not None,
        )


def _absolute(base: str, url: str) -> str:
    # A page may have ten thousand links, and joining is half of the time that reading them takes.
    return url if url.startswith(("https://", "http://")) else urljoin(base, url)


def _time(text: str | None) -> float | None:
    with contextlib.suppress(ValueError, TypeError):
        moment = datetime.fromisoformat(text or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
