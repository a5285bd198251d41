"""CUDA as a run time that wheels leave to their environment."""

from wheelgap.environments.creating import Libraries
from wheelgap.introspect.model import Fingerprint
from wheelgap.introspect.runtimes import Runtime
from wheelgap.plugins.gpu import needs, packages


def _supply(inside: Fingerprint, gpu: bool) -> Libraries:
    wanted = needs.wanted(inside)
    return packages.libraries(wanted, gpu=gpu) if wanted else Libraries()


RUNTIMES = (
    Runtime(
        "cuda",
        packages.LEFT_OUT,
        _supply,
        needs.mismatch,
        needs.compiler_mismatch,
    ),
)
