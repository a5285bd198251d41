"""What `explain` knows of libmxnet.so: what can differ inside it, and how to tell its own code.

Two of them can differ in patches, in redirected functions, in the TurboJPEG path and in oneDNN.
"""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.plugin import (
    PATCHES_SWITCH,
    Difference,
    Edit,
    ElfFile,
    EnvironmentLacks,
    Finder,
    Landmarks,
    Side,
    Sides,
    Spot,
    Switch,
    Toggle,
    Value,
    by_side,
    namespaces,
    open_elf,
    relinked_from,
)
from wheelgap.plugins.jpeg import JPEG_LIBRARIES
from wheelgap.plugins.mxnet import redirects, rewrites
from wheelgap.plugins.mxnet.patches import catalog

_DECODE = "cv::imdecode"
# It multiplies what the others save, so they are measured with it off, as the capped side runs.
_THREADS = "decode-threads"
# What takes over a patch's work when it is off, and so must be off too while it is measured.
_STEPS_IN = {"crop-decode": ["imdecode"]}
_TURN = "wheelgap_patches_turn"
# The functions in which each patch saves time. The others' are not told by their names.
_PATCHED = {
    "pca-noise": r"DefaultImageAugmenter|augment|noise",
    "output-loop": r"ProcessImage|output",
    "normalize": r"[Nn]ormalize",
    "resize": r"[Rr]esize",
    "jitter": r"cvtScale|addWeighted|RGB2Gray",
    "colour": r"Adjust\w+Impl",
    "to-tensor": r"ToTensor|totensor",
    "slice": r"slice_forward",
    "flip": r"FlipImpl",
}


@dataclass(frozen=True)
class _Library:
    """One side's libmxnet.so. `added` are the files that relinking put beside it."""

    file: Path
    build: ElfFile
    side: Side
    jumps: dict[str, int]
    added: frozenset[Path]
    loaded: Sequence[Path]
    toggling_file: Path | None  # the file that can turn a patch off between two turns

    @property
    def patches(self) -> list[str]:
        """Those that are built in, and not switched off."""
        off = _patches_off(self.side)
        return [name for name in self.build.patches if name not in off and catalog.ALL not in off]


def _find(sides: Sides) -> Iterator[Difference]:
    a, b = (_library(sides, at) for at in (0, 1))
    if not a or not b:
        return
    seen = sides.observed
    is_capped = len({each.threads.granted for each in seen}) > 1
    found = [each for at in (0, 1) for each in _patches(at, *by_side(at, a, b), is_capped)]
    earlier = (*(each.id for each in found), "library:jpeg")
    for at in (0, 1):
        found += _redirected(sides, at, *by_side(at, a, b), earlier)
    found = _with_turbojpeg((a, b), found, earlier)
    # These account for all that relinking changes, so the files are no difference of their own.
    is_alike = len({relinked_from(each.side.wheel) or each.sha256 for each in seen}) == 1
    covers = {a.file, b.file} if is_alike and (a.jumps or b.jumps) else set()
    is_redirected = any(each.kind == "function" for each in found)
    covers |= {f for f in a.added | b.added if is_redirected or f.name == catalog.LIBRARY}
    yield from (replace(each, covers=frozenset(covers)) for each in found)


def _library(sides: Sides, at: int) -> _Library | None:
    footprint = sides.footprints[at]
    for file in (each for each in footprint.libraries if each.name == "libmxnet.so"):
        added = frozenset(f for f in footprint.needs(file) if f.name.startswith("libwheelgap_"))
        jumps = rewrites.jumps(file) if added else {}
        side, loaded = sides.settings[at], sorted(footprint.libraries)
        is_idle = sides.workload.idle_between_turns
        toggling_file = next(filter(_can_toggle, added), None) if is_idle else None
        return _Library(file, footprint.build(file), side, jumps, added, loaded, toggling_file)
    return None


def _can_toggle(file: Path) -> bool:
    with open_elf(file) as elf:
        return bool((elf.dynamic_symbols.named(_TURN) & elf.dynamic_symbols.exported).any())


def _patches(at: int, own: _Library, other: _Library, is_capped: bool) -> Iterator[Difference]:
    # What a patch saves inside a library must not be credited to that library.
    inside = frozenset([own.file, *own.added, *(f for f in own.loaded if "jpeg" in f.name)])
    for name in (each for each in own.patches if each not in other.build.patches):
        earlier = [_THREADS] * (is_capped and name != _THREADS) + _STEPS_IN.get(name, [])
        yield Difference(
            f"patch:{name}",
            "patch",
            "patches",
            f"the patch {name}",
            by_side(at, Value("applied"), Value("missing")),
            by_side(at, f"Relink with the patch {name}", f"Do without the patch {name}"),
            functools.partial(_without, name, at, own),
            functools.partial(_is_saved_by, name, is_capped),
            must_run=True,
            inside=inside,
            after=tuple(f"patch:{each}" for each in earlier),
        )


def _without(patch: str, at: int, own: _Library) -> list[tuple[Edit, ...]]:
    # `decode-threads` acts as an iterator is made, so it needs a process of its own.
    if own.toggling_file and patch != _THREADS:
        return [(Edit(at, toggles=(Toggle(own.toggling_file, _TURN, patch),)),)]
    return [(Edit(at, functools.partial(_switched_off, patch)),)]


def _patches_off(side: Side) -> list[str]:
    return side.variables.get(PATCHES_SWITCH, "").replace(",", " ").split()


def _switched_off(name: str, side: Side) -> Side:
    names = {name, *_patches_off(side)}
    return replace(side, variables=side.variables | {PATCHES_SWITCH: ",".join(sorted(names))})


def _is_saved_by(patch: str, is_capped: bool, spot: Spot) -> bool:
    if patch in _PATCHED:
        return bool(re.search(_PATCHED[patch], spot.function))
    if patch in ("crop-decode", "imdecode"):
        return spot.component in JPEG_LIBRARIES
    return is_capped and spot.is_waiting


def _redirected(
    sides: Sides, at: int, own: _Library, other: _Library, after: tuple[str, ...]
) -> Iterator[Difference]:
    """Each function that only one side redirects, where the other runs the OpenCV that it left."""
    left = next((c for c in own.build.components if c.name == "opencv" and not c.active), None)
    theirs = other.build.active("opencv")
    held = (sides.footprints[at].build(file).active("opencv") for file in own.added)
    if not (
        left
        and theirs
        and left.version == theirs.version
        and (ours := next(filter(None, held), None))
    ):
        return
    for name in (each for each in redirects.OPENCV_ENTRIES if "_" not in each):
        title = "cv::Mat::convertTo" if name == "convertTo" else f"cv::{name}"
        entries = [each for each in own.jumps if each.partition("_")[0] == name]
        # The embedded JPEG library comes back with the function that calls it.
        entries += [each for each in own.jumps if each.startswith("tj") and title == _DECODE]
        yield Difference(
            f"function:{name}",
            "function",
            "opencv",
            title,
            by_side(at, Value("OpenCV", ours.version), Value("OpenCV", theirs.version)),
            by_side(at, *(f"Build against OpenCV {each.version}" for each in (ours, theirs))),
            functools.partial(_restored, at, own, entries),
            _is_under(title),
            must_run=True,
            files=by_side(at, own.added if title == _DECODE else frozenset(), frozenset[Path]()),
            inside=frozenset([own.file]),
            after=after,
        )


def _is_under(operation: str) -> Callable[[Spot], bool]:
    decoders = JPEG_LIBRARIES if operation == _DECODE else ()
    return lambda spot: spot.operation == operation or spot.component in decoders


def _restored(at: int, own: _Library, entries: Sequence[str]) -> list[tuple[Edit, ...]]:
    addresses = [own.jumps[name] for name in entries]
    return [(Edit(at, rewrites=rewrites.published(own.side.wheel, own.file, addresses)),)]


def _with_turbojpeg(
    both: tuple[_Library, _Library], found: list[Difference], after: tuple[str, ...]
) -> list[Difference]:
    """The differences, with the TurboJPEG path if only one side has it."""
    having = [each.build.features.get("TURBOJPEG") for each in both]
    if set(having) != {True, False}:
        return found
    own = both[at := having.index(True)]

    def without() -> list[tuple[Edit, ...]]:
        if not (rewrite := rewrites.without_turbojpeg(own.file, own.loaded)):
            raise EnvironmentLacks("tjInitDecompress was not found in the library's code.")
        return [(Edit(at, rewrites=(rewrite,)),)]

    path = Difference(
        "feature:turbojpeg",
        "feature",
        "libjpeg-turbo",
        "the TurboJPEG path",
        by_side(at, Value("taken"), Value("missing")),
        by_side(
            at,
            "Build MXNet with -DMXNET_USE_LIBJPEG_TURBO=1 in its compiler flags and link "
            "turbojpeg, or build a `relink` cell against OpenCV 4.10",
            "Build MXNet without TurboJPEG",
        ),
        without,
        _is_under(_DECODE),
        must_run=True,
        inside=frozenset([own.file]),
        after=after,
    )
    decode = next((each for each in found if each.id == "function:imdecode"), None)
    if not decode or own.jumps:
        return [*found, path]
    # The other side replaces the same function in its own way, so only the balance is a cause.
    either = replace(
        decode,
        subject="decoding",
        values=by_side(
            at, Value("the TurboJPEG path"), Value(f"{_DECODE} of {decode.values[1 - at]}")
        ),
        remedies=by_side(at, path.remedies[at], decode.remedies[1 - at]),
        swaps=lambda: [decode.swaps()[0] + without()[0]],
        inside=decode.inside | path.inside,
    )
    return [either if each is decode else each for each in found]


DIFFERENCES = (Finder(_find),)

SWITCHES = (
    Switch(
        ("onednn",),
        "oneDNN",
        {"MXNET_MKLDNN_ENABLED": "0", "MXNET_ONEDNN_ENABLED": "0"},
        lambda _: "Build MXNet with oneDNN: -DUSE_MKLDNN=ON, or from 2.0 on -DUSE_ONEDNN=ON",
    ),
)

LANDMARKS = (
    Landmarks(
        ("mxnet",),
        (*namespaces("mxnet", "mshadow", "dmlc", "nnvm"), "MX"),
        (
            rb"src/(?:operator|io|engine|ndarray|imperative|executor|c_api|kvstore|storage)/",
            rb"mshadow/",
            rb"include/(?:mxnet|dmlc|nnvm)/",
        ),
        is_linked_first=True,
        parameters=r"(mxnet::op::[\w:]+)Param",
    ),
    # Its network libraries, which only mark where their neighbours end.
    Landmarks(
        (),
        ("Curl_", "SSL_", *namespaces("zmq", "google")),
        (rb"(?:crypto|ssl)/\w+", rb"google/protobuf/", rb"zmq[-\w.]*/src/"),
    ),
)
