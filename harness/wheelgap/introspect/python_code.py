"""What a wheel's Python files say about its native ones, found by searching their text."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import installed_path

_LARGEST_FILE, _MOST_BYTES = 8 << 20, 256 << 20
_OPENS_LIBRARIES = (
    b"ctypes", b"cffi", b"load_library", b"load_op_library", b"load_extension",
    b"dlopen", b"loadable_path", b"register_plugin",
)  # fmt: skip
_CHANGES_BINDING = (b"RTLD_GLOBAL", b"RTLD_LAZY", b"setdlopenflags")
_ASKS_CPU = re.compile(rb"cpuinfo|cpuid|cpu_feature|cpu_supports|avx", re.I)
_QUOTED_FILE = re.compile(rb"""["'/]([\w.+-]+)(?=["'])""")
_COMMENT = re.compile(rb"^[ \t]*(#|>>>).*", re.M)
_TEST = re.compile(r"(^|/)(tests?/|test_|conftest\.py|setup\.py)")
_REPAIR_HASH = re.compile(r"(-[0-9a-f]{8})+$")


class PythonCode:
    """Files are read when they are first searched."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._members = {
            installed_path(member.filename): member
            for member in archive.members
            if member.filename.endswith(".py") and member.file_size <= _LARGEST_FILE
        }
        self._texts: dict[str, bytes] = {}
        self._left = _MOST_BYTES

    def names(self, file: str) -> bool:
        """Whether any Python file holds a native file's name."""
        return next(self._holding(_spellings(file), self._members), None) is not None

    def imports_at_top(self, file: str) -> bool:
        """Whether a file is a top-level module, or its top-level package's __init__.py names it.

        Indented lines do not count: an import under `try` or `if` is optional.
        """
        package, _, rest = installed_path(file).partition("/")
        if not rest or _stem(rest) == "__init__":
            return True
        word = re.compile(rb"^(from|import)\b[^#\n]*\b%s\b" % re.escape(_stem(file).encode()), re.M)
        top = {f"{package}/__init__.py"} & self._members.keys()
        return any(word.search(self._text(name)) for name in top)

    def asks_cpu_before(self, file: str) -> bool:
        """Whether a Python file that names a native one also asks what the CPU can do."""
        return any(map(_ASKS_CPU.search, self._holding(_spellings(file), self._members)))

    def quoted_among(self, names: set[str]) -> Iterator[tuple[str, str]]:
        """Each of some file names that ends a string in the code, with the file that holds it.

        Tests and comments do not count.
        """
        for file in (each for each in self._members if names and not _TEST.search(each)):
            found = set(_QUOTED_FILE.findall(_COMMENT.sub(b"", self._text(file))))
            yield from ((name, file) for name in names if name.encode() in found)

    @cached_property
    def opens_libraries(self) -> bool:
        return next(self._holding(_OPENS_LIBRARIES, self._members), None) is not None

    @cached_property
    def changes_binding(self) -> bool:
        return next(self._holding(_CHANGES_BINDING, self._members), None) is not None

    def _holding(self, words: Iterable[bytes], files: Iterable[str]) -> Iterator[bytes]:
        # The files nearest the top come first, as they are the likeliest to load a library.
        texts = map(self._text, sorted(files, key=lambda name: name.count("/")))
        return (text for text in texts if any(word in text for word in words))

    def _text(self, name: str) -> bytes:
        if name not in self._texts:
            member = self._members[name]
            self._left -= member.file_size
            self._texts[name] = b"".join(self._archive.chunks(member)) if self._left >= 0 else b""
        return self._texts[name]


def _stem(file: str) -> str:
    return _REPAIR_HASH.sub("", posixpath.basename(file).partition(".")[0])


def _spellings(file: str) -> list[bytes]:
    """libfoo.so.1 is found as libfoo, and as "foo" in quotes."""
    stem = _stem(file) or posixpath.basename(file)
    short = stem.removeprefix("lib")
    return [word.encode() for word in (stem, f'"{short}"', f"'{short}'")]
