"""What was read from files, in the cache, under keys that change whenever the answer could."""

import functools
import hashlib
from pathlib import Path

from wheelgap import cache, registry, wheelfile
from wheelgap.cache import digests
from wheelgap.introspect import policy
from wheelgap.introspect.model import Record

_KIND = "fingerprints"


def key(label: str, *inputs: object) -> str:
    """As `cache.key`, with the code that inspects among the inputs."""
    return cache.key(label, inputs, code_version())


def load(key: str, kind: type[Record]) -> Record | None:
    """The record that was saved under a key, unless it is gone or damaged."""
    return cache.recall(_KIND, key, kind)


def save(key: str, record: object) -> None:
    cache.remember(_KIND, key, record)


@functools.cache
def code_version() -> str:
    """Changes with the code that inspects, any plug-in, and auditwheel, but not with a comment.

    Parsing all that code takes as long as inspecting a large wheel. So its text is kept, and only
    after an edit is a file parsed, to see whether its syntax is still what it was.
    `cache.code_digest` parses at once, since its answer must be the same on every machine.
    """
    auditwheel, plugins = policy.auditwheel_folder(), registry.source_files()
    own = Path(__file__).parent, Path(wheelfile.__file__).parent
    paths = {*own, *auditwheel.glob("*.py"), *auditwheel.glob("policy/*.json")}
    files = sorted(map(str, digests.source_files(paths.union(*plugins.values()))))
    texts = [Path(file).read_bytes() for file in files]
    exact = cache.key("code", list(plugins), [hashlib.sha256(text).hexdigest() for text in texts])
    if version := load(exact, str):
        return version
    kept = cache.key("sources", list(plugins), files)
    version, earlier = load(kept, tuple[str, list[str]]) or (exact, [])
    # Latin-1 turns any bytes into text and back.
    pairs = zip((each.encode("latin-1") for each in earlier), texts, strict=False)
    if any(old != new and digests.of_syntax(old) != digests.of_syntax(new) for old, new in pairs):
        version = exact
    save(kept, (version, [text.decode("latin-1") for text in texts]))
    save(exact, version)
    return version
