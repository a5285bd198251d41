"""The variables with which users choose GPUs."""

from wheelgap.plugin import Variables

VARIABLES = (Variables(inherited=("(CUDA|NVIDIA)_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")),)
