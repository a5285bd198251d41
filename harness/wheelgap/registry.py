"""The core's only way to what `wheelgap.plugins` and `wheelgap.plugins` know.

A module there offers a topic, such as "families", as a tuple under the topic's name in capitals
(`FAMILIES`). A package keeps that tuple in a module named after the topic (`families.py`),
which is imported only when the topic is asked for. The core package that asks for a topic defines
the type of its items.

Reading a matrix imports every plain module there, so these import nothing from outside the
standard library, PyYAML and packaging at their top.
"""

import functools
import importlib
import importlib.util
import pkgutil
from typing import TypeVar

Item = TypeVar("Item")

_HOMES = ("wheelgap.plugins",)


def collect(topic: str, kind: type[Item]) -> tuple[Item, ...]:
    """Every item offered under a topic: the libraries' first, each home in order of module name.

    >>> collect("families", Family)
    """
    items = _offered(topic)
    found = tuple(item for item in items if isinstance(item, kind))
    assert len(found) == len(items), f"{topic.upper()} may hold only {kind.__name__} records"
    return found


@functools.cache
def _offered(topic: str) -> tuple[object, ...]:
    names = [
        f"{home}.{module.name}.{topic}" if module.ispkg else f"{home}.{module.name}"
        for home in _HOMES
        for module in pkgutil.iter_modules(importlib.import_module(home).__path__)
    ]
    modules = map(importlib.import_module, filter(importlib.util.find_spec, names))
    return tuple(item for module in modules for item in getattr(module, topic.upper(), ()))
