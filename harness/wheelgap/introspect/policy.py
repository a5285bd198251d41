"""What a platform tag promises, from the policy files that auditwheel ships."""

import functools
import importlib.util
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelgap.introspect.model import Binary

_ALIASES = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_TAG = re.compile(r"(?:(manylinux|musllinux)_(\d+)_(\d+)|(manylinux\d+)|linux)_(\w+)")
_LOADER = re.compile(r"ld-linux.*|ld64\.so\.\d")
# musl's loader answers for all of these names itself.
_MUSL = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\..*|ld-musl-.*")


@dataclass(frozen=True, order=True)
class Policy:
    """The promise of one tag: `Policy("manylinux", (2, 17))` is that of manylinux_2_17."""

    family: str
    libc: tuple[int, int]

    def __str__(self) -> str:
        return f"{self.family}_{self.libc[0]}_{self.libc[1]}"

    def promises(self, library: str) -> bool:
        own = _MUSL if self.family == "musllinux" else _LOADER
        return library in self._rules()["lib_whitelist"] or bool(own.fullmatch(library))

    def breaches(self, file: Binary, imports: Iterable[str]) -> tuple[str, ...]:
        """The symbols and versions that a file asks of the system beyond this policy, sorted."""
        found = set()
        for library in (need.name for need in file.needed if need.resolution == "system"):
            versions = file.symbol_versions.get(library, ())
            found |= {v for v in versions if not self.has_version(v, file.architecture, library)}
            found |= {*self._rules()["blacklist"].get(library, ())} & {*imports}
        return tuple(sorted(found))

    def has_version(self, version: str, architecture: str, library: str) -> bool:
        if glibc := re.fullmatch(r"GLIBC_(\d+)\.(\d+)[\d.]*", version):
            return self.family == "manylinux" and (int(glibc[1]), int(glibc[2])) <= self.libc
        if _LOADER.fullmatch(library) or self > known(self.family)[-1]:
            return True
        prefix, _, number = version.partition("_")
        listed = self._rules()["symbol_versions"].get(architecture, {})
        return prefix not in listed or number in listed[prefix]

    def _rules(self) -> dict[str, Any]:
        """A tag between two policies gets the later one, so that it is never blamed wrongly."""
        policies = _policies(self.family)
        return policies[next((one for one in policies if one >= self), max(policies))]


def auditwheel_folder() -> Path:
    """Where auditwheel is installed. It is not imported, which would take long."""
    spec = importlib.util.find_spec("auditwheel")
    assert spec and spec.origin
    return Path(spec.origin).parent


def known(family: str) -> list[Policy]:
    """Oldest first."""
    return list(_policies(family))


def claimed(platforms: Iterable[str]) -> Policy | None:
    """The oldest policy among some platform tags."""
    policies = []
    for tag in filter(None, map(_TAG.fullmatch, platforms)):
        if tag[1]:
            policies.append(Policy(tag[1], (int(tag[2]), int(tag[3]))))
        elif tag[4] in _ALIASES:
            policies.append(Policy("manylinux", _ALIASES[tag[4]]))
    return min(policies, default=None)


def architectures(platforms: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({tag[5] for tag in map(_TAG.fullmatch, platforms) if tag}))


@functools.cache
def forbidden_anywhere() -> frozenset[str]:
    rules = [*_policies("manylinux").values(), *_policies("musllinux").values()]
    return frozenset(s for one in rules for names in one["blacklist"].values() for s in names)


@functools.cache
def _policies(family: str) -> dict[Policy, dict[str, Any]]:
    source = auditwheel_folder() / "policy" / f"{family}-policy.json"
    named = {claimed([f"{rules['name']}_any"]): rules for rules in json.loads(source.read_bytes())}
    return {policy: named[policy] for policy in sorted(filter(None, named))}
