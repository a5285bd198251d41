"""A side's settings as the user types them: `TARGET@name=value,env.NAME=value,threads=N`."""

import os
import re
from dataclasses import dataclass, field

from wheelgap.errors import BadInput
from wheelgap.system import secrets

MAX_THREADS = 1024
_NAME = r"(?:env\.)?[A-Za-z_]\w*"
_SETTINGS = re.compile(rf"@(?={_NAME}=)")
# A comma starts a new setting only before a name and its equals sign, so `(3,224,224)` is whole.
_NEXT = re.compile(rf"\s*,\s*(?={_NAME}=)")


@dataclass(frozen=True)
class Settings:
    """What follows the @: the workload's arguments, environment variables and a thread count."""

    arguments: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    threads: int | None = None


def split(typed: str) -> tuple[str, Settings]:
    """The target, which is empty where settings stand alone, and its settings.

    Raises `BadInput` if they cannot be read.

    >>> split("a.whl@size=8,env.MODE=fast")
    ('a.whl', Settings(arguments={'size': '8'}, variables={'MODE': 'fast'}, threads=None))
    """
    if os.path.exists(typed) or "@" not in typed:
        return typed, Settings()
    target, *rest = _SETTINGS.split(typed, maxsplit=1)
    if rest:
        return target, _parse(rest[0])
    # git spells revisions such as HEAD@{1} and @~2.
    if os.sep in typed.rpartition("@")[2] or typed.startswith("git:"):
        return typed, Settings()
    raise BadInput(
        f"Cannot read the settings in '{typed}'. Write them as TARGET@name=value,env.NAME=value."
    )


def of_workload(typed: str) -> dict[str, str]:
    """The arguments after a workload's colon, where a shape needs no name if it comes first."""
    found = _parse(typed if re.match(f"{_NAME}=", typed) else f"shape={typed}")
    if found.variables or found.threads:
        raise BadInput(
            f"'{typed}' holds more than a workload's arguments. Give threads with --threads, "
            "and variables as TARGET@env.NAME=value."
        )
    return found.arguments


def thread_count(text: str) -> int:
    """A typed number of threads. Raises `BadInput` unless it is from 1 to `MAX_THREADS`."""
    if not (text.strip().isdecimal() and 1 <= int(text) <= MAX_THREADS):
        raise BadInput(f"'{text}' is not a thread count. Give a number from 1 to {MAX_THREADS}.")
    return int(text)


def _parse(text: str) -> Settings:
    values: dict[str, str] = {}
    for name, _, value in (setting.partition("=") for setting in _NEXT.split(text)):
        secrets.learn({name.removeprefix("env."): value}, variables=name.startswith("env."))
        if name in values:
            raise BadInput(f"The setting '{name}' is given twice in '{text}'.")
        values[name] = value
    threads = values.pop("threads", None)
    return Settings(
        arguments={name: value for name, value in values.items() if "." not in name},
        variables={name[4:]: value for name, value in values.items() if name.startswith("env.")},
        threads=None if threads is None else thread_count(threads),
    )
