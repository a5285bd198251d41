"""What was read from files, in the cache, under keys that change whenever the answer could."""

import functools
from pathlib import Path

from wheelgap import cache, registry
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
    """Changes with the code that inspects, any plug-in, and auditwheel, but not with a comment."""
    auditwheel, own = policy.auditwheel_folder(), Path(__file__).parent
    plugins = registry.source_files()
    policies = [*auditwheel.glob("*.py"), *auditwheel.glob("policy/*.json")]
    code = cache.code_digest({own, *policies}.union(*plugins.values()))
    return cache.key("code", code, list(plugins))
