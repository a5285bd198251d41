"""What to do where MXNet's wheels fit a GPU badly."""

from wheelgap.builders.gpu_advice import GpuAdvice
from wheelgap.plugins.mxnet import cuda_wheels

# Fusion has NVRTC write PTX for the very GPU, whether or not NVRTC and the driver are up to that.
GPU_ADVICE = (
    GpuAdvice("mxnet", cuda_wheels.source_cell_for, "MXNet's fusion", {"MXNET_USE_FUSION": "0"}),
)
