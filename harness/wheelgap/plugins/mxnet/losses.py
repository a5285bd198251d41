"""The build features that a baseline's MXNet has, and its target's lacks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from wheelgap.gate.rule import FAILS, SLOWER, Loss, listed
from wheelgap.introspect.model import Fingerprint
from wheelgap.introspect.signatures import feature_sets
from wheelgap.plugins.mxnet.features import MXNET

if TYPE_CHECKING:
    pass

# Without these MXNet features some calls fail. Without any other, they only run slower.
_CAPABILITIES = ("CUDA", "OPENCV", "DIST_KVSTORE", "LAPACK", "NCCL", "INT64_TENSOR_SIZE")


def _capabilities(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    return _phrases([name for name in _lost(old, new) if name in _CAPABILITIES])


def _fast_paths(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    return _phrases([name for name in _lost(old, new) if name not in _CAPABILITIES])


def _lost(old: Fingerprint, new: Fingerprint) -> list[str]:
    had, has = (feature_sets.current(f) if feature_sets.of(f) is MXNET else {} for f in (old, new))
    return [name for name, enabled in had.items() if enabled and has.get(name) is False]


def _phrases(names: list[str]) -> Iterator[str]:
    if "TURBOJPEG" in names:
        yield "MXNet's TurboJPEG path"
    if others := [name for name in names if name != "TURBOJPEG"]:
        yield f"MXNet's build with {listed(others, 12)}"


LOSSES = (Loss(FAILS, _capabilities, 10), Loss(SLOWER, _fast_paths, 20))
