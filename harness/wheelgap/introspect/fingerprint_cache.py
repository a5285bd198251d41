"""What was read from files, in the cache, under keys that change whenever the answer could."""

import functools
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
    """Changes with the code that inspects, any plug-in, and auditwheel.

    A comment counts too: parsing all that code would take as long as inspecting a large wheel.
    """
    auditwheel, plugins = policy.auditwheel_folder(), registry.source_files()
    own = Path(__file__).parent, Path(wheelfile.__file__).parent
    paths = {*own, *auditwheel.glob("*.py"), *auditwheel.glob("policy/*.json")}
    return cache.key("code", list(plugins), digests.of_code(paths.union(*plugins.values())))
