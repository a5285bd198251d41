"""The known libraries that a file holds, and those that a soname stands for."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from wheelgap.introspect.binaries.constants import Image
from wheelgap.introspect.binaries.elf import STB_GLOBAL
from wheelgap.introspect.model import Component
from wheelgap.introspect.signatures import families, feature_sets
from wheelgap.introspect.signatures.families import Marks, Signature


def held(image: Image, file: str, soname: str | None) -> Iterator[Component]:
    """Each known library whose signature a file has, with its version, traits and evidence."""
    firsts = (group[0] for signature in families.signatures() for group in signature.marks)
    image.prepare(mark for mark in firsts if isinstance(mark, bytes))
    unused = (each.find_unused(image.elf) for each in feature_sets.known())
    retired = {name: evidence for found in unused for name, evidence in found.items()}
    own_name = soname or posixpath.basename(file)
    for signature in families.signatures():
        is_own_file = any(
            _names(p, own_name) for p in (signature.files, signature.borrowed_files) if p
        )
        if not (proof := _proof(signature, image, is_own_file)):
            continue
        reading = next(filter(None, (read(image) for read in signature.versions)), None)
        if not reading and is_own_file and (release := signature.release(own_name)):
            reading = release, f"the soname {own_name}"
        traits, evidence = signature.read_traits(image)
        evidence = [proof, *(reading or ())[1:], *evidence]
        if signature.name in retired:
            evidence.append(f"not in use: {retired[signature.name]}")
        yield Component(
            signature.name,
            version=reading[0] if reading else None,
            linkage="bundled" if is_own_file else "static",
            file=file,
            active=signature.name not in retired,
            traits=traits,
            evidence=tuple(evidence),
            exported=() if is_own_file else _exported(signature, image),
        )


def component_name(library: str) -> str | None:
    """The component that a file's name suggests: `libgomp` for `libgomp-a34b3233.so.1`."""
    name = posixpath.basename(library)
    return next((each.name for each in families.signatures() if _names(each.files, name)), None)


def external(library: str, evidence: str) -> Component | None:
    """The component that a needed library stands for. Only its name is known."""
    if not (name := component_name(library)):
        return None
    signature = next(each for each in families.signatures() if each.name == name)
    version = signature.release(posixpath.basename(library))
    traits, notes = signature.external_traits(version)
    return Component(name, version, "external", library, traits=traits, evidence=(evidence, *notes))


def ordered(found: Iterable[Component]) -> tuple[Component, ...]:
    """In the order of the signatures, with the copies in use first among those of a name."""
    order = {signature.name: index for index, signature in enumerate(families.signatures())}
    return tuple(sorted(found, key=lambda c: (order[c.name], not c.active, c.file)))


def _names(files: str, name: str) -> bool:
    """Repair tools put a hash, and some libraries their version, between the name and `.so`."""
    return bool(re.fullmatch(rf"(?:{files})([-.](r0|dev|[0-9a-f]+))*\.so[\d.]*", name))


def _proof(signature: Signature, image: Image, is_own_file: bool) -> str | None:
    if group := _group_found(signature.marks, image):
        if _group_found(signature.unless, image):
            return None
        if signature.confirm:
            return signature.confirm(image)
        return f"it holds {', '.join(map(_shown, group))}"
    if is_own_file and signature.function and image.function(signature.function):
        return f"it defines {signature.function}"
    return None


def _shown(mark: bytes | str) -> str:
    if isinstance(mark, str):
        return mark
    text = mark.decode(errors="replace").strip("\0\n ")
    return f"a table of {len(mark)} bytes" if "\0" in text else repr(text)


def _group_found(marks: Marks, image: Image) -> tuple[bytes | str, ...] | None:
    def has(mark: bytes | str, first: bytes | str) -> bool:
        if isinstance(mark, str):
            return bool(image.function(mark))
        return image.holds(mark, near=first if isinstance(first, bytes) else mark)

    return next((group for group in marks if all(has(mark, group[0]) for mark in group)), None)


def _exported(signature: Signature, image: Image) -> tuple[str, ...]:
    """Weak symbols are left out: those are inline functions that the file's own code compiled."""
    symbols = image.elf.dynamic_symbols
    strong = symbols.table["info"] >> 4 == STB_GLOBAL
    chosen = symbols.starting_with(*signature.prefixes) & symbols.exported & strong
    names = set(symbols.names(chosen))
    return tuple(sorted(names)) if len(names) >= signature.fewest_exported else ()
