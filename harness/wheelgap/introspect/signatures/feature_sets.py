"""What a project can read from its own compiled code."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wheelgap import registry
from wheelgap.introspect.model import Component, Fingerprint

if TYPE_CHECKING:
    from wheelgap.introspect.binaries.constants import Image
    from wheelgap.introspect.binaries.elf import Elf


@dataclass(frozen=True)
class FeatureSet:
    """A project's `features`: the build features of the package that imports as `name`.

    - `read` takes a file, the components in it and the names of those that it needs. It gives
      nothing unless the file is the package's main library.
    - `find_unused` names the components that a file holds but no longer runs, with the evidence.
    - `find_patches` names the patches of wheelgap's that the main library calls.
    - `idle` features do not bear on speed, and `ranks` are as `families.TraitKind.rank`.
    - `renamed` maps a feature's old name to its present one.
    - `device` is the feature without which the package cannot use an accelerator.
    - `owns_unnamed` claims the features of a fingerprint that has no `features_of`.
    """

    name: str
    title: str
    read: Callable[["Image", Sequence[Component], Collection[str]], dict[str, bool]]
    find_unused: Callable[["Elf"], dict[str, str]] = lambda elf: {}
    find_patches: Callable[["Elf"], tuple[str, ...]] = lambda elf: ()
    idle: tuple[str, ...] = ()
    ranks: Mapping[str, int] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    device: str | None = None
    owns_unnamed: bool = False


def known() -> tuple[FeatureSet, ...]:
    return registry.collect("features", FeatureSet)


def of(found: Fingerprint) -> FeatureSet | None:
    """The set that a fingerprint's features belong to; `None` if it has none."""
    name = found.features_of
    sets = known() if found.features else ()
    return next((each for each in sets if (each.name == name if name else each.owns_unnamed)), None)


def current(found: Fingerprint) -> dict[str, bool]:
    """A fingerprint's features, each under its present name."""
    renamed = owner.renamed if (owner := of(found)) else {}
    return {renamed.get(name, name): enabled for name, enabled in found.features.items()}
