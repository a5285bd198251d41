"""`platform-tag`: the wheel's tags send it to machines where it cannot run."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, parse_tag

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Subject, listed
from wheelgap.introspect.model import Fingerprint, Wheel

_LINUX = re.compile(r"(many|musl|)linux(?:\d+|_\d+_\d+)?_(\w+)")
_LIBC = {"many": "glibc", "musl": "musl"}
_KNOWN = re.compile(
    r"any|(linux|manylinux(1|2010|2014|_2_\d+)|musllinux_1_\d+|macosx|win)(_\w+|32)"
)
_EXTENSION = re.compile(r"(.*?)(?:\.([\w-]+))?\.so")
_FOR_ONE_PYTHON = re.compile(
    r"(cpython-(?P<version>\d+)(?P<flags>[a-z]*)|(?P<pypy>pypy\d+-pp\d+))"
    r"(-(?P<machine>[a-z]\w*)[\w-]*)?"
)
_SYSTEM_VERSION = re.compile(r"GLIBC(XX)?_[\d.]+")
_MOST_MINORS = _MOST_PATCHES = 40
# The processors whose name in a module's suffix is the one in the tag.
_MACHINES = ("x86_64", "aarch64")


def untrue(subject: Subject) -> Iterator[Answer]:
    fingerprint = subject.fingerprint
    assert fingerprint.wheel
    named, declared = fingerprint.wheel.tags, fingerprint.wheel.declared_tags
    tags = {tag for text in named or declared for tag in parse_tag(text)}
    yield from _promises_nothing(fingerprint, {tag.platform for tag in tags})
    for platform in sorted({tag.platform for tag in tags}):
        yield from _other_machine(fingerprint, platform)
    yield from _too_new(fingerprint)
    yield from _other_python(subject, tags)
    yield from _no_python(fingerprint.wheel, tags)
    if named and declared and set(named) != set(declared):
        yield Defect(
            "warning",
            f"The file name says {listed(named)}, but the WHEEL file says {listed(declared)}. "
            "Tools that read one and tools that read the other disagree on where it runs.",
            "Retag with `wheel tags` or `auditwheel repair` instead of renaming the file.",
        )


def _promises_nothing(fingerprint: Fingerprint, platforms: set[str]) -> Iterator[Defect]:
    readable = [binary.file for binary in fingerprint.binaries]
    files = tuple(dict.fromkeys([*readable, *fingerprint.packed]))
    fix = "Build it as a platform wheel, and let `auditwheel repair` choose the manylinux tag."
    if "any" in platforms and files:
        message = (
            f"The wheel is tagged 'any', but holds Linux machine code: {listed(files, 3)}. "
            "pip installs it on macOS, Windows and every processor, where that code cannot load."
            + _system_needed(fingerprint)
        )
        # A pure package may carry programs, or a library for each platform, and choose at run time.
        chooses = len({binary.architecture for binary in fingerprint.binaries}) > 1
        programs = {binary.file for binary in fingerprint.binaries if binary.role == "program"}
        yield Defect("warning" if chooses or programs >= {*files} else "error", message, fix, files)
    if unknown := sorted(name for name in platforms if not _KNOWN.fullmatch(name)):
        yield Defect(
            "error",
            f"No installer knows the tag {listed(unknown)}, so it matches no machine.",
            "Use manylinux_2_N_ARCH or musllinux_1_N_ARCH, as `auditwheel repair` writes them.",
        )
    if bare := [platform for platform in sorted(platforms) if platform.startswith("linux_")]:
        message = (
            f"The tag {listed(bare)} promises nothing about system libraries. PyPI refuses it, "
            "and pip installs it on distributions that may be too old for it."
            + _system_needed(fingerprint)
        )
        yield Defect("warning", message, "Run `auditwheel repair` to get a manylinux tag.")


def _system_needed(fingerprint: Fingerprint) -> str:
    """A sentence on the newest glibc and libstdc++ that the files need; empty if they need none."""
    versions = [
        version
        for binary in fingerprint.binaries
        for need in binary.needed
        if need.resolution != "bundled"
        for version in binary.symbol_versions.get(need.name, ())
        if _SYSTEM_VERSION.fullmatch(version)
    ]
    if not versions:
        return ""
    return f" It needs {listed(_newest(versions))}, so it fails on musl and on an older Linux."


def _other_machine(fingerprint: Fingerprint, platform: str) -> Iterator[Defect]:
    if not (found := _LINUX.fullmatch(platform)):
        return
    libc, architecture = _LIBC.get(found[1]), found[2]
    foreign = {
        binary.file: binary.architecture if binary.architecture != architecture else binary.libc
        for binary in fingerprint.binaries
        if binary.architecture != architecture or (libc and binary.libc not in (libc, None))
    }
    if foreign:
        files = tuple(foreign)
        own = [binary for binary in fingerprint.binaries if binary.file in foreign]
        unused = all(binary.role != "extension" and not binary.loaded_by for binary in own)
        spare = len(own) < len(fingerprint.binaries) or all(map(scope.TEST_DATA.search, files))
        yield Defect(
            "warning" if unused and spare else "error",
            f"The tag is {platform}, but {listed(files, 3)} holds code for "
            f"{listed(foreign.values())}. It cannot load where pip installs it.",
            "Build in an image of the platform that the tag names, or correct the tag.",
            files,
        )


def _too_new(fingerprint: Fingerprint) -> Iterator[Defect]:
    if binaries := [binary for binary in fingerprint.binaries if binary.beyond_policy]:
        files = tuple(binary.file for binary in binaries)
        symbols = listed(_newest(name for binary in binaries for name in binary.beyond_policy))
        platform = fingerprint.platform
        retag = f", or retag it as {platform.oldest_possible}" if platform.oldest_possible else ""
        yield Defect(
            "error",
            f"{platform.policy} does not promise {symbols}, needed by {listed(files, 3)}. "
            "pip installs the wheel on older distributions, where loading fails.",
            f"Build in the {platform.policy} image{retag}.",
            files,
        )


def _newest(symbols: Iterable[str]) -> list[str]:
    """The highest of each family of versions, such as GLIBC_2.17 among GLIBC's."""
    ordered = sorted(symbols, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    return sorted({name.rstrip("0123456789."): name for name in ordered}.values())


def _other_python(subject: Subject, tags: set[Tag]) -> Iterator[Defect]:
    """Each module needs one variant whose name the tag's Python looks for."""
    variants: dict[str, list[re.Match[str]]] = defaultdict(list)
    for file in scope.modules(subject):
        if found := _EXTENSION.fullmatch(file):
            variants[found[1]].append(found)
    unserved = [
        (tag, named)
        for tag in sorted(tags, key=str)
        for named in variants.values()
        if not any(_serves(name, tag) for name in named)
    ]
    if unserved:
        files = tuple(dict.fromkeys(name[0] for _, named in unserved for name in named))
        # Under `none`, such modules are mostly optional speed-ups beside Python code.
        optional = all(tag.abi == "none" for tag, _ in unserved)
        yield Defect(
            "warning" if optional else "error",
            f"The wheel is tagged {listed((tag for tag, _ in unserved), 2)}, but not every such "
            f"Python looks for a module named like {listed(files, 3)}. It installs, and then "
            "that module is not found.",
            "Tag it for the Python that built it, or build for the stable ABI as *.abi3.so.",
            files,
        )


def _serves(name: re.Match[str], tag: Tag) -> bool:
    """Whether the tag's Python looks for a module with this name's suffix."""
    suffix = name[2] or ""
    if not (own := _FOR_ONE_PYTHON.fullmatch(suffix)):
        return not (suffix == "abi3" and tag.interpreter.startswith("pp"))
    machine = own["machine"]
    if machine and tag.platform.endswith(_MACHINES) and not tag.platform.endswith(machine):
        return False
    if own["pypy"]:
        return tag.abi == own["pypy"].replace("-", "_")
    is_same_build = ("t" in own["flags"]) == ("t" in tag.abi)
    is_one_python = tag.abi != "none" and not tag.abi.startswith("abi3")
    return is_one_python and tag.interpreter == f"cp{own['version']}" and is_same_build


def _no_python(wheel: Wheel, tags: set[Tag]) -> Iterator[Defect]:
    """Requires-Python must leave at least one of the Pythons that the tags name."""
    if any(map(_releases, tags)) and not pythons(wheel, tags):
        yield Defect(
            "error",
            f"The wheel is tagged {listed(sorted({tag.interpreter for tag in tags}))}, but its "
            f"Requires-Python is '{wheel.requires_python}'. No Python meets both, so pip installs "
            "it nowhere.",
            "Correct `requires-python`, or do not build for that Python.",
        )


def pythons(wheel: Wheel, tags: Iterable[Tag]) -> set[str]:
    """The Python releases, as in "3.11", that take one of the tags and meet Requires-Python."""
    allowed = SpecifierSet()
    with contextlib.suppress(InvalidSpecifier):  # pip ignores a malformed one
        allowed = SpecifierSet(wheel.requires_python or "")
    return {
        release
        for release in {release for tag in tags for release in _releases(tag)}
        if any(allowed.contains(f"{release}.{n}", prereleases=True) for n in range(_MOST_PATCHES))
    }


def _releases(tag: Tag) -> list[str]:
    """The Python releases, as in "3.11", that take a wheel with this tag."""
    if not (found := re.fullmatch(r"[a-z]+(\d)(\d{0,2})", tag.interpreter)):
        return []
    first = int(found[2] or 0)
    is_open = not found[2] or tag.abi.startswith("abi3") or tag.interpreter.startswith("py")
    return [f"{found[1]}.{minor}" for minor in range(first, _MOST_MINORS if is_open else first + 1)]
