"""The Pythons that wheelgap can choose, and what follows from a Python's name.

A name is a release such as "3.11", with a "t" for its free-threaded build: "3.14t".
"""

import functools
import re
import sys
from collections.abc import Callable, Iterable

from packaging.specifiers import InvalidSpecifier, SpecifierSet

FIRST_FREE_THREADED = (3, 13)
OWN_PYTHON = "{}.{}".format(*sys.version_info) + "t" * ("t" in getattr(sys, "abiflags", ""))
# A program that prints the name of the Python that runs it.
PRINT_NAME = "import sys; print('%d.%d' % sys.version_info[:2] + 't' * ('t' in sys.abiflags))"
# In the order of trying: wheelgap's own, the two that tolerate old packages best, and the rest.
PYTHONS = tuple(
    dict.fromkeys(
        [
            *(OWN_PYTHON, "3.8", "3.7", "3.12", "3.11", "3.13", "3.14", "3.15", "3.10", "3.9"),
            *("3.14t", "3.15t", "3.13t"),
        ]
    )
)


def is_name(text: str) -> bool:
    """Whether the text names a Python from 3.7 on. It may be newer than all of `PYTHONS`."""
    if not re.fullmatch(r"3\.([7-9]|[1-9]\d)t?", text):
        return False
    return not is_free_threaded(text) or version(text) >= FIRST_FREE_THREADED


def is_free_threaded(python: str) -> bool:
    return python.endswith("t")


def version(python: str) -> tuple[int, int]:
    """The major and minor version: (3, 14) for "3.14t"."""
    major, minor, *_ = python.removesuffix("t").split(".")
    return int(major), int(minor)


def release(python: str) -> str:
    """The release alone: "3.14" for "3.14t"."""
    return "{}.{}".format(*version(python))


@functools.cache
def parse_requires(requires_python: str) -> SpecifierSet | None:
    """A Requires-Python field; None if it is malformed, as `>=3.6.*` is."""
    try:
        return SpecifierSet(requires_python)
    except InvalidSpecifier:
        return None


@functools.cache
def is_admitted(python: str, requires_python: str | None) -> bool:
    """Whether a Requires-Python admits the Python's last patch. pip ignores a malformed one."""
    wanted = parse_requires(requires_python or "")
    return wanted is None or f"{release(python)}.99" in wanted


def interpreter_tag(python: str) -> str:
    """The first part of a wheel's tag: "cp314" for "3.14t"."""
    return "cp{}{}".format(*version(python))


def abi_tag(python: str) -> str:
    """The second part of a wheel's tag: "cp37m", "cp311" or "cp314t"."""
    flags = "t" if is_free_threaded(python) else "m" * (version(python) < (3, 8))
    return interpreter_tag(python) + flags


def conda_spec(python: str) -> str:
    """The spec of its conda-forge package. Where two builds exist, it admits only the right one."""
    build = f" *_{abi_tag(python)}" * (version(python) >= FIRST_FREE_THREADED)
    return f"python {release(python)}.*{build}"


def oldest_first(pythons: Iterable[str]) -> list[str]:
    """In order of release, with a free-threaded build after the usual one."""
    return sorted(pythons, key=lambda python: (version(python), is_free_threaded(python)))


def suiting(fits: Callable[[str], bool], pythons: Iterable[str]) -> list[str]:
    """Those of `pythons` on which to try a wheel, which `fits` the ones that can install it.

    A free-threaded Python is among them only if no other fits, or if wheelgap itself runs on it.
    """
    fitting = list(filter(fits, pythons))
    return [each for each in fitting if each == OWN_PYTHON or not is_free_threaded(each)] or fitting
