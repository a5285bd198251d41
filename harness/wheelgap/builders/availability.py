"""The published releases that cells name: whether they exist, and their sources."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidSdistFilename, parse_sdist_filename
from packaging.version import Version

from wheelgap.builders import pins
from wheelgap.environments import conda
from wheelgap.errors import EnvironmentLacks, did_you_mean
from wheelgap.index import download_cache, downloads, network, published, sdists
from wheelgap.matrix import Cell
from wheelgap.matrix.projects import LATEST
from wheelgap.system.secrets import redact


class Catalogue:
    """Asks each registry about each package once. A refusal names the line of the matrix."""

    def __init__(self) -> None:
        self._on_index: dict[str, list[str]] = {}
        self._on_conda: dict[str, list[str]] = {}

    def on_index(self, distribution: str) -> list[str]:
        """The releases that pip's indexes offer, oldest first."""
        if distribution not in self._on_index:
            self._on_index[distribution] = published.versions(distribution)
        return self._on_index[distribution]

    def on_conda(self, package: str) -> list[str]:
        """The versions that the conda channel offers; if it is out of reach, its last answer."""
        if package not in self._on_conda:
            self._on_conda[package] = conda.versions_or_last(package)
        return self._on_conda[package]

    def expect_release(self, cell: Cell, distribution: str | None = None) -> None:
        """Refuse a project or a version that the package index lacks."""
        name = distribution or cell.project
        if not (known := self.on_index(name)):
            raise cell.refused(
                "project",
                f"The package index has no project '{name}' for this platform. Check its "
                "spelling, and pip's index settings (`pip config list`).",
            )
        if cell.version != LATEST and Version(cell.version) not in map(Version, known):
            raise _unavailable(cell, cell.definition.version_key, name, cell.version, known)

    def expect_conda_packages(self, cell: Cell) -> None:
        """Refuse a value of an axis whose package or version conda-forge lacks."""
        for key, value in cell.values.items():
            if wanted := cell.definition.axis[key].conda:
                self.expect_conda(cell, key, *wanted(value))

    def expect_conda(self, cell: Cell, key: str, package: str, version: str | None) -> None:
        """Refuse a package that conda-forge lacks in this version, or in one that starts so."""
        known = self.on_conda(package)
        if not known:
            raise cell.refused(key, f"conda-forge has no package '{package}'. Check its spelling.")
        if version and not any(f"{each}.".startswith(f"{version}.") for each in known):
            raise _unavailable(cell, key, package, version, known)


@dataclass(frozen=True)
class Sdist:
    """A release's source distribution on pip's index. `project` is a canonical name."""

    project: str
    version: str

    @classmethod
    def offered(cls, project: str) -> list["Sdist"]:
        """The project's sdists, newest first. Nothing is downloaded.

        While a wheel is built again, that is only the one which it recorded. Raises
        `EnvironmentLacks` if that one is gone.
        """
        versions = sdists.versions(project)
        for file in pins.of("files") if versions else ():
            with contextlib.suppress(InvalidSdistFilename):
                name, version = parse_sdist_filename(file)
                if name == project and str(version) not in versions:
                    raise EnvironmentLacks(f"The package index no longer has {file}.")
                if name == project:
                    return [cls(project, str(version))]
        return [cls(project, version) for version in versions]

    def digest(self) -> str:
        """A digest such as "sha256:1f0c…". The file is fetched only if the index states none."""
        return download_cache.digest(sdists.check(self.project, self.version))

    def is_cached(self) -> bool:
        return sdists.cached(self.project, self.version) is not None

    def fetch(self) -> Path:
        """The file in the cache, downloaded if need be. Raises `EnvironmentLacks` if that fails."""
        return sdists.fetch(self.project, self.version)


def download(address: str, file: Path, sha256: str) -> None:
    """Save a file with this hash. Raises `EnvironmentLacks`, with no password, if that fails."""
    network.mask_credentials(address)
    try:
        downloads.save(address, file, f"sha256:{sha256}")
    except downloads.Failed as failure:
        raise EnvironmentLacks(redact(f"Cannot download {address}: {failure}.")) from None


def _unavailable(cell: Cell, key: str, name: str, version: str, known: list[str]) -> Exception:
    return cell.refused(key, f"{name} {version} is not available. {did_you_mean(version, known)}")
