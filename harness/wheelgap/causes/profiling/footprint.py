"""What one side's process really ran: its Python, its packages' files and its shared libraries."""

import functools
import re
from collections import defaultdict
from pathlib import Path

from wheelgap.causes.profiling import distributions
from wheelgap.causes.profiling.distributions import Package
from wheelgap.introspect import elf_files
from wheelgap.introspect.loaded_libraries import Mapped
from wheelgap.introspect.model import stem
from wheelgap.introspect.signatures import import_names
from wheelgap.introspect.signatures.components import component_name
from wheelgap.measure.workers.imports import Imported
from wheelgap.wheelfile import dist_info

PYTHON = "python"
_SITE_NAMES = ("site-packages", "dist-packages")
_C_LIBRARY = re.compile(r"(ld|lib(c|m|mvec|dl|rt|pthread|util|nss_\w+|resolv))([-.].*)?\.so[.\d]*")
_MODULE_TAG = re.compile(r"\.(abi3|cpython-[\w-]+)\.so$")


class Footprint:
    """Files go by their real paths. `python` is the interpreter as it was started.

    `packages` has all that are installed. Those that the worker did not import have no `modules`.
    """

    def __init__(self, imported: Imported, python: Path) -> None:
        self.imported, self.python = imported, python
        self.stdlib, self.prefix = Path(imported.stdlib).resolve(), Path(imported.prefix).resolve()
        self.path = [Path(each).resolve() for each in imported.path]
        self.sites = [each for each in dict.fromkeys(self.path) if each.name in _SITE_NAMES]
        self.packages: dict[str, Package] = {}
        # The package of each file that lies in one, and its place below that package's root.
        self.places: dict[Path, tuple[Package, Path]] = {}
        self._read_packages()
        modules = {Path(f).resolve() for f in imported.modules.values() if f.endswith(".so")}
        loaded = set(map(Path, imported.libraries))
        self.interpreter = {python.resolve()}
        self.interpreter |= {file for file in loaded if file.name.startswith("libpython")}
        self.mapped = Mapped(sorted(loaded | modules))
        self.binaries = set(self.mapped.needs)
        self._modules = modules | {f for f in self.binaries if _MODULE_TAG.search(f.name)}
        self._owners = {
            each.root / name: each for each in self.packages.values() for name in each.entries
        }
        for file in sorted(self.binaries - self.interpreter - self.places.keys()):
            self._add(file)
        modules |= self._modules & self.places.keys()
        self.libraries = {
            file
            for file in self.binaries - modules - self.interpreter
            if not _C_LIBRARY.fullmatch(file.name)
        }
        self.build = functools.cache(elf_files.build)

    def component(self, file: Path) -> str | None:
        """Whose code a file is. None for the C library, whose time is its caller's."""
        if file in self.libraries:
            known = self.build(file).library
            return known.name if known else component_name(file.name) or stem(file.name)
        if found := self.place(file):
            return found[0].name
        if file in self.interpreter or file.is_relative_to(self.stdlib):
            return PYTHON
        return stem(file.name) if file in self._modules else None

    def place(self, file: Path) -> tuple[Package, Path] | None:
        """As `places`, but also for a file that only a child process loads."""
        if file in self.places:
            return self.places[file]
        package = next(filter(None, map(self._owners.get, (file, *file.parents))), None)
        return (package, file.relative_to(package.root)) if package else None

    @functools.cached_property
    def holders(self) -> list[Path]:
        """The files that may hold a known library: shared libraries, and packages' modules."""
        return sorted(self.libraries | (self.binaries & self.places.keys()))

    def packed_files(self) -> list[str]:
        """The names of its packages' ELF files that unpack themselves as they are loaded."""
        own = self.binaries & self.places.keys()
        return sorted(file.name for file in own if self.build(file).packed)

    def users(self, libraries: set[Path]) -> set[Path]:
        """The files that need one of these libraries."""
        return {file for file in self.binaries - libraries if libraries & self.needs(file)}

    def needs(self, file: Path) -> set[Path]:
        """The loaded libraries that a file links to."""
        return set(filter(None, map(self.mapped.find, self.mapped.needs.get(file, ()))))

    def counterpart(self, package: Package) -> Package | None:
        """This side's package of the same name, or else one that is imported under the same."""
        alike = (each for each in self.packages.values() if each.imported_as & package.imported_as)
        return self.packages.get(package.name) or next(alike, None)

    def root_for(self, package: Package) -> Path:
        """The folder in which a package of either side lies, or would be installed, on this one."""
        if own := self.counterpart(package):
            return own.root
        return self.sites[0] if self.sites else package.root

    def is_stdlib(self, folder: Path) -> bool:
        """Whether an entry of sys.path is the interpreter's own."""
        is_archive = folder.suffix == ".zip" and folder.parent == self.stdlib.parent
        return is_archive or folder in (self.stdlib, self.stdlib / "lib-dynload")

    def _add(self, file: Path) -> None:
        """A module that a package loads by hand, as cv2 does, is named by where it lies."""
        if found := self.place(file):
            package, place = self.places[file] = found
            if file in self._modules and (name := dist_info.module_name(str(place))):
                package.modules[name] = file

    def _read_packages(self) -> None:
        files = {name: Path(file) for name, file in self.imported.modules.items()}
        by_root: dict[Path, list[tuple[str, Path]]] = defaultdict(list)
        for name, file in files.items():
            module = file.parent if file.name.startswith("__init__.") else file
            if len(module.parents) > (depth := name.count(".")):
                place = file.relative_to(root := module.parents[depth])
                if dist_info.module_name(str(place)) == name:
                    by_root[root].append((name, place))
        installed = functools.cache(distributions.installed)
        for root, modules in ((each.resolve(), found) for each, found in by_root.items()):
            if self.is_stdlib(root):
                continue
            owners = {file: each for each in installed(root) for file in each.listed}
            for name, place in modules:
                parts = name.split(".")
                owner = owners.get(str(place)) or Package(import_names.package(parts[0]), root)
                package = self.packages.setdefault(owner.name, owner)
                if package.root != root:
                    continue
                if str(place) not in package.listed:
                    # A namespace has no file, and may be shared by several distributions.
                    depth = next(n for n, _ in enumerate(parts, 1) if ".".join(parts[:n]) in files)
                    package.entries.add(str(Path(*place.parts[:depth])))
                package.modules[name] = (root / place).resolve()
                self.places[package.modules[name]] = package, place
        for package in (each for site in self.sites for each in installed(site)):
            self.packages.setdefault(package.name, package)
