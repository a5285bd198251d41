"""`stable-abi`: an abi3 tag that the symbols which the wheel needs of Python contradict."""

import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.tags import parse_tag

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Severity, Subject, listed
from wheelgap.gate.rules import tags

# Symbols that CPython exported before they joined the stable ABI, by the first minor release from
# 3.7 on that does. abi3info does not record that; they were looked up in conda-forge's builds.
_EXPORTED_EARLIER = {
    7: """PyBuffer_FillContiguousStrides PyBuffer_FillInfo PyBuffer_FromContiguous
        PyBuffer_GetPointer PyBuffer_IsContiguous PyBuffer_Release PyBuffer_ToContiguous
        PyFrame_GetLineNumber PyImport_GetModule PyMem_RawCalloc PyMem_RawFree PyMem_RawMalloc
        PyMem_RawRealloc PyMemoryView_FromBuffer PyObject_CallFinalizerFromDealloc
        PyObject_CopyData PyObject_GenericGetDict PyObject_GetBuffer PyUnicode_AsUTF8AndSize
        Py_FileSystemDefaultEncodeErrors Py_GetArgcArgv Py_UTF8Mode""",
    8: "PySys_Audit PyVectorcall_Call",
    9: """PyBuffer_SizeFromFormat PyFrame_GetCode PyModule_AddType PyObject_CallNoArgs
        PyObject_CheckBuffer PyObject_VectorcallMethod PyThreadState_GetFrame PyThreadState_GetID
        PyThreadState_GetInterpreter PyType_FromModuleAndSpec PyType_GetModule
        PyType_GetModuleState""",
    11: "PyObject_Vectorcall PyType_GetModuleByDef",
    13: """PyCriticalSection2_Begin PyCriticalSection2_End PyCriticalSection_Begin
        PyCriticalSection_End PyDict_SetDefaultRef PyLong_AsNativeBytes PyLong_FromNativeBytes
        PyLong_FromUnsignedNativeBytes""",
    14: """PyLongWriter_Create PyLongWriter_Discard PyLongWriter_Finish PyLong_Export
        PyLong_FreeExport PyLong_GetNativeLayout Py_HashBuffer""",
}
_FIRST_LOOKED_UP = min(_EXPORTED_EARLIER)
_CPYTHON = re.compile(r"_?Py(?!Init)[A-Z_]")
_FOR_ONE_PYTHON = re.compile(r"\.cpython-[^/]*$")


def contradicted(subject: Subject) -> Iterator[Answer]:
    if (oldest := _oldest_minor(subject)) is None:
        return
    added = _minor_that_added()
    # Its name keeps other Pythons from loading a module for one; `platform-tag` judges that.
    files = [
        binary for binary in scope.analysed(subject) if not _FOR_ONE_PYTHON.search(binary.file)
    ]
    found: dict[Severity, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for binary in files:
        for name in filter(_CPYTHON.match, binary.undefined):
            if name not in added or added[name] > oldest:
                is_absent = name in added and not _is_exported(name, oldest)
                found["error" if is_absent else "warning"][name].append(binary.file)
    for severity, users in sorted(found.items()):
        names = sorted(users, key=lambda name: -added.get(name, 0))
        shown = listed(f"{n} (stable from 3.{added[n]})" if n in added else n for n in names)
        holders = tuple(dict.fromkeys(file for name in names for file in users[name]))
        harm = (
            f"pip installs it on Python 3.{oldest}, where loading fails with 'undefined symbol'."
            if severity == "error"
            else "Such a symbol is outside that ABI, so a Python may lack it or have changed it."
        )
        yield Defect(
            severity,
            f"The abi3 tag promises the stable ABI of Python 3.{oldest}, but {listed(holders, 3)} "
            f"needs {shown}. {harm}",
            f"Compile with -DPy_LIMITED_API=0x03{oldest:02X}0000, or tag the wheel for the "
            "Python whose interface it uses.",
            holders,
        )
    yield from scope.unread(subject, "symbols")


def _oldest_minor(subject: Subject) -> int | None:
    """The first Python 3.N that installs the wheel by an abi3 tag; `None` if none does."""
    wheel = subject.fingerprint.wheel
    assert wheel
    named = (tag for text in wheel.tags for tag in parse_tag(text) if tag.abi.startswith("abi3"))
    return min((int(each.partition(".")[2]) for each in tags.pythons(wheel, named)), default=None)


def _minor_that_added() -> dict[str, int]:
    """Each symbol of the stable ABI, with the Python 3.N that added it."""
    import abi3info  # slow to import, and only an abi3 wheel needs it

    tables = abi3info.FUNCTIONS, abi3info.DATAS
    return {symbol.name: item.added.minor for table in tables for symbol, item in table.items()}


def _is_exported(name: str, minor: int) -> bool:
    known = max(minor, _FIRST_LOOKED_UP)
    return any(
        name in names.split() for since, names in _EXPORTED_EARLIER.items() if since <= known
    )
