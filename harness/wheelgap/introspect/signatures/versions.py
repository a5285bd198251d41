"""Ways to read a library's version. A reader gives the version and the evidence, or `None`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wheelgap.introspect.binaries.constants import Image

Reading = tuple[str, str] | None
Reader = Callable[["Image"], Reading]


@dataclass(frozen=True)
class Text:
    """A string that holds `anchor` and matches `pattern`, whose first group is the version."""

    anchor: bytes
    pattern: bytes

    def __call__(self, image: "Image") -> Reading:
        if not (found := image.search(self.anchor, self.pattern)):
            return None
        return found[1].decode(), f"the text '{' '.join(found[0].decode('latin-1').split())}'"


@dataclass(frozen=True)
class Returned:
    """The number that a function returns, which `split` turns into the version's parts."""

    function: str
    split: Callable[[int], tuple[int, ...]]

    def __call__(self, image: "Image") -> Reading:
        from wheelgap.introspect.binaries import functions

        if not (number := functions.constant_result(image, self.function)):
            return None
        return dotted(*self.split(number)), f"{self.function} returns {number}"


def in_soname(pattern: str, template: str = r"\1") -> Callable[[str], str | None]:
    """A `Signature.release` that fills the template with the pattern's groups in a soname."""
    return lambda soname: found.expand(template) if (found := re.search(pattern, soname)) else None


def dotted(*parts: int) -> str:
    return ".".join(map(str, parts))
