"""What MXNet needs of its process: the variables that it reads, and a Python and NumPy."""

from wheelgap.plugin import Pins, Variables

VARIABLES = (Variables(influential=("(MXNET|DMLC)_.*",), locating=("MXNET_LIBRARY_PATH",)),)


# It imports with a NumPy that then fails it in use, and its wheels' own bounds are wrong.
PINS = (
    Pins(
        "mxnet",
        pythons=("3.8", "3.7"),
        # The last release before NumPy deprecated `np.bool`, and the last before it was removed.
        requirements=(
            "numpy==1.19.5; python_version < '3.10'",
            "numpy==1.23.5; python_version >= '3.10'",
        ),
    ),
)
