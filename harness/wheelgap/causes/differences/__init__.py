"""Every difference between what two sides ran."""

from dataclasses import replace

from wheelgap import registry
from wheelgap.causes.difference import FILE_KINDS, A, B, Difference, Sides
from wheelgap.causes.differences import features, inputs, libraries, packages, settings
from wheelgap.causes.knowledge import Finder
from wheelgap.measure.workers import imports


def find(sides: Sides, *, rebuild: bool = False) -> list[Difference]:
    """The differences in settings, features, packages and libraries, the narrowest first.

    With `rebuild`, two wheels that wheelgap built differ in their builds' inputs, not in files.
    """
    found = list(settings.of_sides(sides))
    one, other = sides.footprints
    # In one environment, whatever else differs follows from the settings.
    if one.python == other.python:
        return found
    if rebuild and (of_builds := list(inputs.find(sides))):
        return found + of_builds
    found += settings.of_versions(sides)
    found += [d for each in registry.collect("differences", Finder) for d in each.find(sides)]
    covered = {file for each in found for file in each.covers}
    for side, footprint in zip(sides.settings, sides.footprints, strict=True):
        ran = footprint.libraries | footprint.places.keys()
        covered |= {file for file in ran if side.variables and imports.is_asked_for(file, side)}
    found += features.find(sides)
    found += (of_packages := list(packages.find(sides, covered)))
    covered |= {file for each in of_packages for side in each.files for file in side}
    found += libraries.find(sides, covered)
    return [_linked(each, found, sides) for each in found]


def _linked(one: Difference, found: list[Difference], sides: Sides) -> Difference:
    """The difference with what is measured before it, and what it may have to be swapped with."""
    own = one.files[A] | one.files[B]
    after = (*one.after, *(each.id for each in found if each is not one and each.inside & own))
    if one.kind not in FILE_KINDS or one.is_unloaded:
        return replace(one, after=after)
    users = {f for at in (A, B) for f in sides.footprints[at].users(set(one.files[at]))}
    callers = [each for each in found if users & (each.files[A] | each.files[B])]
    # What no worker loaded may be read all the same by the package that it belongs to.
    loaded = {each.component for each in found if not each.is_unloaded}
    code = [each for each in found if each.kind in FILE_KINDS and each.component in loaded]
    names = {each.component for each in (one, *callers)}
    package = [each for each in code if each.component in names]
    held = [(sides.footprints[at], f) for each in package for at in (A, B) for f in each.files[at]]
    needs = {needed for footprint, file in held for needed in footprint.needs(file)}
    called = [each for each in code if needs & (each.files[A] | each.files[B])]
    widening = callers, package, package + called, code
    # A package that one side lacks stays behind, unless another swap takes it along.
    is_loose = one.kind != "library" and one.kind != "module" and not all(one.files)
    ties = () if is_loose else tuple(frozenset(each.id for each in tied) for tied in widening)
    return replace(one, after=after, ties=ties)
