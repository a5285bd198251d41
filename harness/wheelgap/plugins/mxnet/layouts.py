"""How the source trees of MXNet and OpenCV are laid out."""

from wheelgap.builders.checkouts import Layout

MXNET = Layout(
    "MXNet",
    "mxnet",
    "source",
    "mxnet_source",
    "python/mxnet/libinfo.py",
    (r"__version__ *= *['\"]([\w.]+)['\"]",),
    tuple(
        f"3rdparty/{name}"
        for name in ("dmlc-core", "dlpack", "tvm", "googletest", "mkldnn", "intgemm")
    ),
)
OPENCV = Layout(
    "OpenCV",
    "opencv",
    "source/opencv",
    "opencv_source",
    "modules/core/include/opencv2/core/version.hpp",
    tuple(rf"#define +CV_VERSION_{part} +(\d+)" for part in ("MAJOR", "MINOR", "REVISION")),
)
