"""The environment variables that MXNet reads."""

from wheelgap.system.variables import Variables

VARIABLES = (Variables(influential=("(MXNET|DMLC)_.*",), locating=("MXNET_LIBRARY_PATH",)),)
