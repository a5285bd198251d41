"""The parts of a target that are meant for the machines that it is tagged for."""

import re
from collections.abc import Iterable, Iterator

from wheelgap.gate.rule import Subject, Undecided
from wheelgap.introspect.model import Binary, Component, ElfFile, Fingerprint, Opaque, Part

TEST_DATA = re.compile(r"(^|/)(tests?|testdata|fixtures)/")


def native(fingerprint: Fingerprint) -> list[Binary]:
    """The files for a processor that the tag names. `platform-tag` reports the others."""
    tagged = fingerprint.platform.architectures
    return [each for each in fingerprint.binaries if not tagged or each.architecture in tagged]


def hidden(fingerprint: Fingerprint) -> list[Opaque]:
    """The files that cannot be read and might be loaded, which leaves out a stray 32-bit one."""
    unsupported = {each.file for each in fingerprint.opaque if each.cause == "unsupported"}
    own = {binary.file for binary in native(fingerprint)}
    judged = own - unsupported or (fingerprint.platform.architectures and not own & unsupported)
    return [each for each in fingerprint.opaque if not (judged and each.file in unsupported)]


def analysed(subject: Subject) -> list[ElfFile]:
    """The native files whose code could be read, with all that is known of each."""
    own = {each.file for each in native(subject.fingerprint)}
    files = subject.analysis.files if subject.analysis else ()
    return [each for each in files if each.readable and each.file in own]


def unread(subject: Subject, *parts: Part) -> Iterator[Undecided]:
    """Why a rule that needs these parts of each file cannot answer for all of them."""
    if not subject.analysis and subject.fingerprint.binaries:
        yield Undecided("Its files were not examined.")
    for binary in analysed(subject):
        for reason in filter(None, map(binary.unread.get, parts)):
            yield Undecided(f"{binary.file} is damaged: {reason}.")


def modules(subject: Subject) -> list[str]:
    """The extension modules: the files with an init function for their own name."""
    files = subject.analysis.files if subject.analysis else ()
    sound = {each.file for each in files if each.module == "sound" and each.file.endswith(".so")}
    binaries = subject.fingerprint.binaries
    return [each.file for each in binaries if each.role == "extension" or each.file in sound]


def loaded_with(file: str, fingerprint: Fingerprint) -> list[str]:
    """A file, and the files of the target that the loader brings in with it."""
    by_file, files = {binary.file: binary for binary in fingerprint.binaries}, [file]
    for each in files:
        needs = (need.file for need in by_file[each].needed if need.resolution == "bundled")
        files += [need for need in dict.fromkeys(needs) if need in by_file and need not in files]
    return files


def in_python(subject: Subject) -> set[str]:
    """The files that may be loaded into Python: all in use that are not only for a program."""
    roots = [each.file for each in subject.fingerprint.binaries if each.role == "extension"]
    roots += [
        b.file for b in subject.fingerprint.binaries if b.role == "library" and not b.loaded_by
    ]
    used = set(roots) - unused(subject)
    return {file for root in used for file in loaded_with(root, subject.fingerprint)}


def unused(subject: Subject) -> set[str]:
    """The libraries that no module, program or Python code of the target is seen to load."""
    files = subject.analysis.files if subject.analysis else ()
    return {each.file for each in files if each.use == "unused"}


def loaded(subject: Subject, components: Iterable[Component]) -> list[Component]:
    """The components but for those that only an unused library holds or needs."""
    files = unused(subject)
    needs = {
        in_use: {
            need.name
            for binary in subject.fingerprint.binaries
            if (binary.file not in files) == in_use
            for need in binary.needed
        }
        for in_use in (True, False)
    }
    left_out = files | (needs[False] - needs[True])
    return [each for each in components if each.file not in left_out]
