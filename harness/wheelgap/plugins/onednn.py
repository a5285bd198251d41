"""oneDNN, once MKL-DNN: its signature and version."""

import re
from typing import TYPE_CHECKING

from wheelgap.plugin import (
    Family,
    Landmarks,
    Library,
    Reading,
    Signature,
    Variables,
    dotted,
    namespaces,
)

if TYPE_CHECKING:
    from wheelgap.plugin import Elf, Image, Segment


def _version_of_onednn(image: "Image") -> Reading:
    """oneDNN's version, from its version record.

    dnnl_version_t: major, minor and patch, then a pointer to the commit's hash.
    """
    from wheelgap.plugin import PF_W

    elf, found = image.elf, set()
    for load in (load for load in elf.loads if load.flags & PF_W and load.file_size):
        for triple, target in _small_triples(elf, load):
            offset = elf.offset_of(target)
            if offset and re.fullmatch(r"[0-9a-f]{40}|N/A", image.text_at(offset, 41)):
                found.add(triple)
    # oneDNN Graph, once a library of its own, has the same record with a major of 0.
    found = {triple for triple in found if triple[0]} or found
    return (dotted(*found.pop()), "its version record") if len(found) == 1 else None


def _small_triples(elf: "Elf", load: "Segment") -> list[tuple[tuple[int, ...], int]]:
    """Each three small integers that padding and a pointer follow, with that pointer's value."""
    import numpy as np

    pointers = elf.relocations[elf.relocations["symbol"] == 0]
    words = np.frombuffer(elf.data, "<u4", load.file_size // 4, load.offset)
    firsts = (pointers["offset"] - np.uint64(load.address)) // 4 - np.uint64(4)
    inside = firsts < max(len(words) - 4, 0)
    records = words[firsts[inside].astype(np.int64)[:, None] + np.arange(4)]
    likely = (records < (10, 100, 100, 1)).all(axis=1) & records[:, :2].any(axis=1)
    triples = map(tuple, records[likely, :3].tolist())
    return list(zip(triples, pointers["addend"][inside][likely].tolist(), strict=True))


_ONEDNN = Signature(
    "onednn",
    r"lib(mkl|one)?dnnl?",
    marks=(
        (b"v%d.%d.%d (commit %s)", b"dnnl_verbose"),
        (b"v%d.%d.%d (commit %s)", b"onednn_verbose"),
        (b"mkldnn_verbose,exec,%s",),
    ),
    function="dnnl_version",
    versions=(_version_of_onednn,),
    prefixes=("dnnl_", "mkldnn_"),
)


LIBRARY = Library(
    "onednn",
    families=(Family("onednn", "oneDNN", 80, (_ONEDNN,)),),
    variables=(Variables(influential=("(MKLDNN|DNNL|ONEDNN)_.*",)),),
    landmarks=(
        Landmarks(
            ("onednn",),
            (*namespaces("dnnl", "mkldnn"), "dnnl_", "mkldnn_"),
            (rb"(?:dnnl|mkldnn)_",),
            generates_code=True,
        ),
    ),
)
