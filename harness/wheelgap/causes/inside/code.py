"""One side's copy of a package as Python code: its modules, and where each name comes from."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from wheelgap.causes.inside.outline import Definition, Link, Source, Uses
from wheelgap.causes.profiling.distributions import Package
from wheelgap.wheelfile import dist_info

# A name is followed through this many imports, which ends any circle of them.
_MOST_HOPS = 8
# The names in a larger compiled module are not read, which would take seconds.
_MOST_BYTES = 30_000_000


class Code:
    """Reads a file when it is first asked for. `places` has each module's path in the package.

    `source` gives a module's outline, and `words` the names that a compiled module holds as text.
    Two sides that share the table `parsed` get the same `Source` for a file that is the same.
    """

    def __init__(
        self, package: Package, python: Path, parsed: dict[tuple[str, bytes], Source | None]
    ) -> None:
        self.package, self._python, self._parsed = package, python, parsed
        # Python prefers a compiled module to a source file of its name.
        files = sorted(package.files(), key=lambda place: place.endswith(".so"))
        self.places = {name: each for each in files if (name := dist_info.module_name(each))}
        self.source, self.words = functools.cache(self._read), functools.cache(self._read_words)

    def is_compiled(self, module: str) -> bool:
        return self.places.get(module, "").endswith(".so")

    def links(self, source: Source, uses: Uses, scope: str = "") -> Iterator[Link]:
        """The names and modules that some code in a file, and in the class `scope`, refers to."""
        yield from (self._plain(link) for _, link in sorted(uses.imports, key=repr))
        for first, *attributes in sorted(uses.chains):
            if f"{scope}.{first}" in source.definitions:
                yield source.module, f"{scope}.{first}"
            yield source.module, first
            bound = source.definitions.get(first)
            module = self._module_named(first, uses, *([bound.uses] if bound else []))
            for attribute in attributes:
                if module in self.places:
                    yield (link := self._plain((module, attribute)))
                    module = None if link[1] else link[0]

    def lookup(self, module: str, name: str, hops: int = _MOST_HOPS) -> Definition | None:
        """What binds a name in a module: a statement of its own, or one behind an `import *`."""
        if not hops or not (source := self.source(module)):
            return None
        behind = (self.lookup(each.name[1:], name, hops - 1) for each in stars(source))
        return source.definitions.get(name) or next(filter(None, behind), None)

    def origin(self, link: Link) -> Link:
        """Where a name is defined, past any imports of it."""
        for _ in range(_MOST_HOPS):
            if not link[1] or not (found := self.lookup(link[0], link[1])):
                break
            if not found.is_import:
                return found.source.module, found.path
            link = self._plain(min(found.uses.imports, key=repr)[1])
        return link

    def named_in(self, module: str) -> list[str]:
        """The package's modules that a compiled one may import: it holds their names."""
        words, beside = self.words(module), module.rpartition(".")[0] + "."
        return [
            e
            for e in self.places
            if e != module and not words.isdisjoint([e, e.removeprefix(beside)])
        ]

    def _read_words(self, module: str) -> frozenset[str]:
        file = self.package.root / self.places[module]
        content = file.read_bytes() if file.stat().st_size <= _MOST_BYTES else b""
        return frozenset(each.decode() for each in re.findall(rb"\0([\w.]{2,})(?=\0)", content))

    def _plain(self, link: Link) -> Link:
        """A name that is a module of the package is a link to that module."""
        return (whole, None) if (whole := f"{link[0]}.{link[1]}") in self.places else link

    def _module_named(self, name: str, *uses: Uses) -> str | None:
        for bound, link in (each for one in uses for each in one.imports):
            if bound.partition(".")[0] == name and not (plain := self._plain(link))[1]:
                return plain[0] if bound == name else name  # `import a.b` binds `a`
        return None

    def _read(self, module: str) -> Source | None:
        """None for a module that is missing, is compiled, or cannot be parsed."""
        if not (place := self.places.get(module, "")).endswith(".py"):
            return None
        try:
            key = place, (file := self.package.root / place).read_bytes()
            if key not in self._parsed:
                self._parsed[key] = None
                self._parsed[key] = Source(file, place, module, self._python)
        except (OSError, SyntaxError, UnicodeError, RecursionError):
            return None
        return self._parsed[key]


def stars(source: Source) -> list[Definition]:
    """The file's statements `from module import *`."""
    return [each for each in source.members[""] if each.name.startswith("*")]
