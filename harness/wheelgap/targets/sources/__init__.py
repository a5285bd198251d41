"""A project's sources as a target: a folder as it stands, or a revision, built into a wheel."""

from wheelgap.targets.sources.building import build, folder_of, pythons_for
from wheelgap.targets.sources.trees import Folder, Revision, Source

__all__ = ["Folder", "Revision", "Source", "build", "folder_of", "pythons_for"]
