"""What `wheelgap doctor` checks for MXNet's sake."""

from packaging.version import Version

from wheelgap.plugin import EnvironmentLacks, Probe, some
from wheelgap.plugins.gpu import needs, nvidia
from wheelgap.plugins.mxnet import cuda_wheels, toolkit
from wheelgap.plugins.mxnet.projects import SOURCE_RELEASE

_FIRST_CUDA_TOO_NEW = Version("12")


def _toolkit() -> str:
    usable, others = [], []
    for each in toolkit.installed():
        named = f"CUDA {each.release} in {each.home}"
        if Version(each.release) >= _FIRST_CUDA_TOO_NEW:
            others.append(f"{named} is too new for MXNet.")
        elif each.missing:
            others.append(f"{named} lacks {some(each.missing)}.")
        else:
            usable.append(named)
    if usable:
        return ", ".join(usable)
    fix = "Install NVIDIA's whole toolkit, of the cell's release, and set CUDA_HOME."
    raise EnvironmentLacks("\n".join([*(others or ["No nvcc was found."]), fix]))


def _published_wheel() -> str:
    try:
        gpus = nvidia.gpus()
    except EnvironmentLacks:
        raise EnvironmentLacks("There is no usable GPU; see `gpu`.") from None
    cuda = cuda_wheels.fitting(SOURCE_RELEASE, gpus)
    reason = needs.nvrtc_mismatch(cuda, gpus[0])
    fusion = f", with fusion off: {reason}" if reason else ""
    return f"the published MXNet {SOURCE_RELEASE} for CUDA {cuda} should fit {gpus[0]}{fusion}"


READINESS = (
    Probe("mxnet-gpu", _published_wheel, "MXNet's published wheels on the GPU"),
    Probe("cuda-toolkit", _toolkit, "source builds of MXNet for CUDA"),
)
