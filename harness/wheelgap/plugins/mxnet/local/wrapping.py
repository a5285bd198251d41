"""A built tree or a bare libmxnet.so, wrapped in a wheel with the libraries that it loads."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.version import InvalidVersion, Version

from wheelgap import cache, introspect
from wheelgap.builders import condabuild, provenance
from wheelgap.errors import BadInput
from wheelgap.index import published as index
from wheelgap.introspect.binaries import elf
from wheelgap.matrix.model import Cell
from wheelgap.plugins.mxnet import feature_bits, frontend
from wheelgap.plugins.mxnet.local import grafting, licences, parts

_NOTICE = """\
This wheel is a local build of MXNet {version}, packed by wheelgap.
It is not an Apache MXNet release.

Its libraries are those that it loaded on the machine where it was packed, under new names:
{libraries}

{python}
../wheelgap.json lists the inputs and their hashes.
"""


@dataclass(frozen=True)
class Contents:
    """`published` is the wheel whose Python package stands in, for a library that has none."""

    own: parts.Parts
    version: str
    libraries: dict[str, Path]
    published: Path | None

    @property
    def identity(self) -> list[object]:
        """A value that changes with anything that the wheel would hold."""
        binaries = [self.own.library, *self.libraries.values(), *filter(None, [self.published])]
        package, root = self.own.package, self.own.root
        members = frontend.members(package, root) if package else {}
        sources = {place: cache.sha256(file) for place, file in members.items()}
        return [self.version, list(self.libraries), list(map(cache.sha256, binaries)), sources]


def survey(path: Path, asked: str = "") -> Contents:
    """What a wheel of this build would hold. `asked` is the release that the user says it is."""
    own = parts.find(path)
    _check_library(own.library)
    compiled = feature_bits.release(own.library)
    if not (version := own.version or asked or compiled):
        raise BadInput(
            f"{own.library} does not say which release it is, so no Python package can be chosen "
            "for it. Give the tree that it was built in."
        )
    if asked and _base(asked) != _base(found := own.version or compiled or asked):
        raise BadInput(f"{path} is MXNet {found}, not {asked}. Correct `mxnet`, or remove it.")
    if compiled and _base(version) != compiled:
        raise BadInput(
            f"{own.library} is MXNet {compiled}, but {own.package} is {version}. Build it again."
        )
    libraries = grafting.needed(own.library)
    published = None if own.package else _published(own.library, version, exact=bool(asked))
    return Contents(own, asked or version, libraries, published)


def wrap(contents: Contents, cell: Cell, scratch: Path, folder: Path, log: Path) -> Path:
    """Write the wheel into `folder`, uncompressed."""
    own, tree = contents.own, scratch / "wheel"
    if contents.published:
        introspect.unpack(contents.published, scratch / "published")
    package = own.package or parts.find(scratch / "published").package
    assert package
    version = f"{Version(contents.version).public}+{provenance.label(cell)}"
    dist_info = frontend.assemble(tree, own.library, package, own.root, "mxnet", version)
    grafting.graft(tree, contents.libraries, log)
    _describe(contents, cell, dist_info)
    frontend.set_platform(dist_info, platform := _platform(tree))
    return frontend.pack(tree, folder / f"mxnet-{version}-py3-none-{platform}.whl", compress=False)


def _check_library(path: Path) -> None:
    why = ""
    if path.is_file() and _is_elf(path):
        inside = introspect.fingerprint(path, quick=True)
        if inside.features:
            return
        why = f" ({inside.opaque[0].reason})" if inside.opaque else ""
    raise BadInput(
        f"{path} cannot be run: it is not a usable wheel, or MXNet's library{why}. "
        "Give a wheel, a built tree of MXNet, its libmxnet.so, or env:PYTHON."
    )


def _is_elf(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return stream.read(len(elf.MAGIC)) == elf.MAGIC
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def _base(version: str) -> str:
    try:
        return ".".join(map(str, (*Version(version).release, 0, 0)[:3]))
    except InvalidVersion:
        raise BadInput(f"'{version}' in libinfo.py is not a version. Correct it.") from None


def _published(library: Path, version: str, *, exact: bool) -> Path:
    """A library knows itself as 1.7.0 where the index has only 1.7.0.post2."""
    wanted = f"mxnet=={version}"
    try:
        return index.cached_wheel(wanted) or index.wheel(wanted if exact else f"{wanted}.*")
    except BadInput:
        raise BadInput(
            f"{library} is MXNet {version}, which has no published Python package to run it with. "
            "Give the tree that it was built in."
        ) from None


def _platform(tree: Path) -> str:
    """The oldest manylinux that the symbols allow, if an installer would accept it here."""
    inside = introspect.fingerprint(tree, quick=True)
    machine = inside.binaries[0].architecture
    oldest = f"{inside.platform.oldest_possible}_{machine}"
    return oldest if oldest in tags.platform_tags() else f"linux_{machine}"


def _describe(contents: Contents, cell: Cell, dist_info: Path) -> None:
    lines = []
    for name, library in sorted(contents.libraries.items()):
        package, texts = licences.of(library)
        for text in texts:
            (dist_info / provenance.LICENCES / package).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, dist_info / provenance.LICENCES / package / text.name)
        terms = f"see {package}/" if texts else "no licence was found; add it before you publish"
        lines.append(f"- {Path(name).name}: {terms}.")
    origin = contents.published.name if contents.published else "the same build"
    notice = _NOTICE.format(
        version=contents.version,
        libraries="\n".join(lines) or "- none",
        python=f"Its Python package comes from {origin}.",
    )
    provenance.write_licences(dist_info, notice, [condabuild.recipes() / "licences"])
    inputs = [contents.own.library, *filter(None, [contents.published])]
    provenance.write_inputs(
        dist_info, cell, [*inputs, *contents.libraries.values()], tools=["patchelf"]
    )
