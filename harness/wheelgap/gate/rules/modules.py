"""`extension-module`: files that are named as modules, and that Python cannot import."""

import re
from collections.abc import Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Severity, Subject, listed
from wheelgap.introspect.model import is_named_as_module

_TEST_DATA = re.compile(r"(^|/)(tests?|testdata|fixtures)/")


def unloadable(subject: Subject) -> Iterator[Answer]:
    yield from scope.unread(subject, "symbols")
    if not (analysis := subject.analysis):
        return
    foreign = {file: what for file, what in analysis.not_elf.items() if not _TEST_DATA.search(file)}
    # A wheel for every system may well carry the modules of another.
    if foreign and subject.fingerprint.platform.architectures:
        yield Defect(
            "error",
            f"In place of Linux code, {listed(foreign, 3)} holds {listed(foreign.values())}. "
            "Importing that module fails with 'invalid ELF header' or 'file too short'.",
            "Build the wheel from a clean checkout, so that no file of another build gets in.",
            tuple(foreign),
        )
    found: dict[Severity, list[str]] = {"error": [], "warning": []}
    for binary in scope.analysed(subject):
        is_skipped = (
            binary.loaded_by or "symbols" in binary.unread or _TEST_DATA.search(binary.file)
        )
        if binary.module == "sound" or is_skipped or not is_named_as_module(binary.file):
            continue
        # setuptools names a plain library as a module, and Python code then opens it by path.
        may_be_library = analysis.opens_libraries or binary.file.count(".") == 1
        if not may_be_library or (binary.module and not analysis.opens_libraries):
            found["error"].append(binary.file)
        elif binary.module:
            found["warning"].append(binary.file)
    for severity, files in found.items():
        if files:
            doubt = "" if severity == "error" else " It works only if it is opened as a library."
            yield Defect(
                severity,
                f"No init function for its own name is exported by {listed(files, 3)}. Importing "
                f"it fails with 'dynamic module does not define module export function'.{doubt}",
                "Export PyInit_NAME with PyMODINIT_FUNC, where NAME starts the file's name.",
                tuple(files),
            )
