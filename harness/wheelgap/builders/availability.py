"""Whether the releases that cells name are published."""

from packaging.version import Version

from wheelgap.environments import conda
from wheelgap.errors import did_you_mean
from wheelgap.index import published
from wheelgap.matrix import Cell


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
        if Version(cell.version) not in map(Version, known):
            raise unavailable(cell, cell.definition.version_key, name, cell.version, known)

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
            raise unavailable(cell, key, package, version, known)


def unavailable(cell: Cell, key: str, name: str, version: str, known: list[str]) -> Exception:
    return cell.refused(key, f"{name} {version} is not available. {did_you_mean(version, known)}")
