"""What MXNet's build features mean. The readers load late, as a cached fingerprint needs none."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from wheelgap.plugin import Component, FeatureSet, ImportName

if TYPE_CHECKING:
    from wheelgap.plugin import Elf, Image


def _read(image: "Image", held: Sequence[Component], needed: Collection[str]) -> dict[str, bool]:
    from wheelgap.plugins.mxnet import feature_bits

    return feature_bits.read(image, held, needed)


def _redirected(elf: "Elf") -> dict[str, str]:
    from wheelgap.plugins.mxnet import redirects

    return redirects.redirected(elf)


def _patches(elf: "Elf") -> tuple[str, ...]:
    from wheelgap.plugins.mxnet.patches import hooks

    return hooks.applied(elf)


MXNET = FeatureSet(
    "mxnet",
    "MXNet",
    _read,
    _redirected,
    _patches,
    idle=("CAFFE", "CXX14", "DIST_KVSTORE", "PROFILER", "SIGNAL_HANDLER"),
    ranks={"TURBOJPEG": 30, "DEBUG": 40},
    renamed={"MKLDNN": "ONEDNN"},
    device="CUDA",
    # Runs that were stored without `features_of` hold no features but MXNet's.
    owns_unnamed=True,
)
FEATURES = (MXNET,)
IMPORT_NAMES = (ImportName("mxnet", "mxnet"),)
