"""Decides from a published wheel's bytes what to redirect, or refuses it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from wheelgap.plugin import BuildFailed, Cell, Code, Fingerprint, families, fingerprint, open_elf
from wheelgap.plugin import elf as layout
from wheelgap.plugins.gpu import fatbin
from wheelgap.plugins.mxnet import entrypoints, redirects
from wheelgap.plugins.mxnet.frontend import LIBRARY
from wheelgap.plugins.mxnet.patches import catalog, choosing, hooks

OPENCV_ADAPTER = "libwheelgap_adapter.so"
TURBOJPEG_ADAPTER = "libwheelgap_turbojpeg.so"
# The adapter takes its arguments as this series passes them.
_ADAPTED_SERIES = "3.4."
_CODECS = (*families.members("jpeg"), "libpng", "libtiff", "zlib")


@dataclass(frozen=True)
class Plan:
    """`entries` gives, for each adapter library, the address of each function that it replaces.

    `hidden` are the symbols that libmxnet.so stops exporting. `cuda_code` is the digest of what
    must stay as it is.
    """

    entries: dict[str, dict[str, int]]
    hidden: tuple[str, ...]
    executable_stacks: tuple[str, ...]
    cuda_code: str | None = None
    patches: choosing.Choice = field(default_factory=choosing.Choice)

    @property
    def names(self) -> set[str]:
        return {name for entries in self.entries.values() for name in entries}

    @property
    def bindings(self) -> dict[str, str]:
        """The patches' hook for each symbol that one stands in for."""
        return hooks.bindings(catalog.named(self.patches.applied), self.names)

    @property
    def libraries(self) -> list[str]:
        """The files that go beside libmxnet.so."""
        return [*self.entries, *([catalog.LIBRARY] if self.patches.applied else [])]


def make(cell: Cell, wheel: Path, tree: Path) -> Plan:
    """The plan for a wheel that is unpacked in `tree`. Raises `BuildFailed` if none is safe."""
    inside = fingerprint(wheel, quick=True)
    try:
        _check_contents(inside)
        entries = _entries(tree / LIBRARY)
    except entrypoints.NotFound as reason:
        raise BuildFailed(
            f"{wheel.name} cannot be relinked safely: {reason}. Choose another MXNet release."
        ) from None
    leaked = [copy.exported for copy in inside.active(*_CODECS) if copy.file == LIBRARY]
    return Plan(
        entries,
        hidden=tuple(sorted({name for names in leaked for name in names})),
        executable_stacks=tuple(binary.file for binary in inside.binaries if binary.exec_stack),
        cuda_code=cuda_code(tree / LIBRARY),
        patches=choosing.choose(cell, tree / LIBRARY),
    )


def cuda_code(library: Path) -> str | None:
    """A digest of a library's GPU code; None if it has none."""
    with open_elf(library) as elf:
        return fatbin.digest(elf)


def clashes(library: Path, added: Iterable[Path], bundled: Path) -> set[str]:
    """The exports of `library` that would capture a symbol of the added libraries or of theirs.

    The loader searches `library` first, so their own calls would run its old code, which may take
    other arguments.

    Those are the names that both export, and the functions that they expect of another library,
    such as libstdc++. What they want of `library` itself they import weakly.
    `bundled` is the folder from which the libraries that they need are copied into the wheel.
    """
    files, exports, imports = list(added), set[str](), set[str]()
    for file in files:
        with open_elf(file) as elf:
            needed = [bundled / name for name in elf.dynamic_strings(layout.DT_NEEDED)]
            symbols = elf.dynamic_symbols
            is_strong = symbols.table["info"] >> 4 == layout.STB_GLOBAL
            exports.update(symbols.names(symbols.exported))
            imports.update(symbols.names(is_strong & ~symbols.defined))
        files += [each for each in needed if each.exists() and each not in files]
    with open_elf(library) as elf:
        own = elf.dynamic_symbols
        # Hiding a variable that another library defines would leave two where there must be one.
        functions = own.names(own.exported & own.functions)
        return exports.intersection(own.names(own.exported)) | imports.intersection(functions)


def _check_contents(inside: Fingerprint) -> None:
    for opaque in inside.opaque:
        raise entrypoints.NotFound(f"{opaque.file} is opaque ({opaque.reason.rstrip('.')})")
    if not any(one.file == LIBRARY and one.architecture == "x86_64" for one in inside.binaries):
        raise entrypoints.NotFound(f"it has no {LIBRARY} for x86-64")
    embedded = [copy for copy in inside.active("opencv") if copy.file == LIBRARY]
    if [copy.linkage for copy in embedded] != ["static"]:
        raise entrypoints.NotFound(f"{LIBRARY} has no OpenCV of its own in use")
    if not (version := embedded[0].version or "of unknown version").startswith(_ADAPTED_SERIES):
        raise entrypoints.NotFound(f"it embeds OpenCV {version}, and the adapter fits only 3.4")


def _entries(library: Path) -> dict[str, dict[str, int]]:
    with open_elf(library) as elf:
        code = Code(elf)
        found = {
            OPENCV_ADAPTER: entrypoints.opencv(code),
            TURBOJPEG_ADAPTER: entrypoints.turbojpeg(code),
        }
        for name, address in (found[OPENCV_ADAPTER] | found[TURBOJPEG_ADAPTER]).items():
            if code.size(address) < redirects.JUMP.size:
                raise entrypoints.NotFound(f"the start of {name} has no room for a jump")
    return {adapter: entries for adapter, entries in found.items() if entries}
