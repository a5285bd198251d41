"""MXNet's axes and routes, and the combinations that each route can build."""

from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelgap.plugin import (
    VERSION,
    Axis,
    Cell,
    Distribution,
    FlagAxis,
    OptionsAxis,
    PathAxis,
    Route,
    Starter,
    three_parts,
)
from wheelgap.plugins import jpeg, opencv
from wheelgap.plugins.gpu import releases
from wheelgap.plugins.mxnet import cuda_wheels
from wheelgap.plugins.mxnet.patches import choosing

# The release whose build files the source recipe follows.
SOURCE_RELEASE = "1.9.1"

# The OpenCV releases whose source opencv-python-headless ships, and whose `Mat` matches MXNet's.
_OPENCV_RELEASES = (((3, 4, 10), (3, 5)), ((4, 3), (5,)))
_OPENCV_CHECKOUTS = (((3, 4), (3, 5)), ((4,), (5,)))

# CMake options that the cell's other keys decide, so that a wheel holds what its id says.
_DECIDED = {
    "cmake": {
        "USE_CUDA": "cuda",
        "USE_OPENCV": "opencv",
        "OpenCV_DIR": "opencv_source",
        "USE_LIBJPEG_TURBO": "libjpeg",
    },
    "opencv_cmake": dict.fromkeys(
        ("WITH_JPEG", "BUILD_JPEG", "JPEG_LIBRARY", "JPEG_INCLUDE_DIR"), "libjpeg"
    ),
}
_FIXED = ("CMAKE_INSTALL_PREFIX", "BUILD_SHARED_LIBS")


def _release(text: str) -> str:
    try:
        version = Version(text)
    except InvalidVersion:
        version = None
    if version is None or version.local or version.epoch:
        raise ValueError(
            f"'{text}' is not an MXNet version. Name one release, such as 1.9.1 or 1.7.0.post2."
        )
    return three_parts(version.base_version) + str(version).removeprefix(version.base_version)


def _check_relink(cell: Cell) -> None:
    _check_opencv(cell, "cannot be relinked")
    _check_options(cell)
    choosing.check(cell)
    cuda_wheels.check_published(cell)
    if cell.cuda and cell.cuda not in releases.TOOLKITS:
        raise cell.refused(
            "cuda",
            f"A relinked wheel is verified by running it, and conda-forge has no run time for CUDA "
            f"{cell.cuda}. Choose {releases.TOOLKITS[0]} or later, or use `route: pip`.",
        )


def _check_source(cell: Cell) -> None:
    if cell.mxnet != SOURCE_RELEASE and not (cell.mxnet_source and cell.mxnet.startswith("1.9.")):
        raise cell.refused(
            "mxnet",
            f"The source route compiles MXNet {SOURCE_RELEASE}, or your copy of a 1.9 release "
            f"under `mxnet_source`, but not {cell.mxnet}. For that, use `route: relink`, or build "
            "it yourself and use `route: local`.",
        )
    _check_opencv(cell, f"cannot be built into MXNet {cell.mxnet}")
    _check_options(cell)
    if cell.cuda and cell.cuda not in releases.TOOLKITS:
        problem = f"MXNet {cell.mxnet} cannot be compiled for CUDA {cell.cuda}."
        raise cell.refused("cuda", f"{problem} Choose from: {', '.join(releases.TOOLKITS)}.")


def _check_opencv(cell: Cell, problem: str) -> None:
    release = tuple(map(int, str(cell.opencv).split(".")))
    ranges = _OPENCV_CHECKOUTS if cell.opencv_source else _OPENCV_RELEASES
    if not any(first <= release < end for first, end in ranges):
        raise cell.refused(
            "opencv",
            f"OpenCV {cell.opencv} {problem}: the route needs 3.4.10 or a later 3.4, 4.3.0 or a "
            "later 4, or your copy of any 3.4 or 4 under `opencv_source`. "
            f"Try {'3.4.18' if release < (4,) else '4.10.0'}.",
        )


def _check_options(cell: Cell) -> None:
    for key, decided in _DECIDED.items():
        for name in (option.partition("=")[0] for option in getattr(cell, key)):
            if name in decided:
                raise cell.refused(
                    key, f"{name} follows from `{decided[name]}`. Set that key instead."
                )
            if name in _FIXED:
                raise cell.refused(key, f"The recipe depends on its own {name}. Remove it.")


_AXES = (
    Axis(
        "mxnet",
        "An MXNet release, such as 1.9.1 or 1.7.0.post2.",
        _release,
        pattern=VERSION,
        id_part=str,
        example="1.9.1",
        kind=str,
        blank="",
    ),
    opencv.AXIS,
    jpeg.AXIS,
    releases.AXIS,
    FlagAxis("mkl", "The published `mkl` variant.", id_part=lambda _: "mkl", joins="cuda"),
    # The order of these decides the digest that stands for them in an id.
    PathAxis(
        "path",
        "Your wheel, built tree or libmxnet.so, from this file's folder.",
        example="../my-mxnet",
        prefix="",
    ),
    PathAxis("mxnet_source", "Your checkout or archive of MXNet."),
    PathAxis("opencv_source", "Your checkout or archive of OpenCV."),
    OptionsAxis("cmake", "CMake options for MXNet. A list of mappings multiplies."),
    OptionsAxis("opencv_cmake", "CMake options for OpenCV. A list of mappings multiplies."),
    choosing.AXIS,
)
_LIBRARIES = ("mxnet", "opencv", "libjpeg")
_OWN_OPENCV = ("opencv_source", "opencv_cmake")
_ROUTES = (
    Route(
        "pip",
        "takes the published wheel as it is",
        ("mxnet", "cuda", "mkl"),
        ("mxnet",),
        f"{__package__}.pip:BUILDER",
        cuda_wheels.check_published,
        published=True,
    ),
    Route(
        "relink",
        "keeps MXNet's code as it was published",
        (*_LIBRARIES, "cuda", "mkl", *_OWN_OPENCV, "patches"),
        _LIBRARIES,
        f"{__package__}.relink.route:BUILDER",
        _check_relink,
        alters_published=True,
    ),
    Route(
        "source",
        "compiles MXNet itself",
        (*_LIBRARIES, "cuda", "mxnet_source", "cmake", *_OWN_OPENCV),
        _LIBRARIES,
        f"{__package__}.source.route:BUILDER",
        _check_source,
        instead={
            "mkl": "`mkl` names a published variant. A source build has oneDNN unless it sets "
            "`cmake: {USE_MKLDNN: OFF}`. Remove the key."
        },
    ),
    Route(
        "local",
        "takes your build as it is",
        ("mxnet", "path"),
        ("path",),
        f"{__package__}.local.route:BUILDER",
        in_place=True,
    ),
)

PROJECTS = (
    Distribution(
        "mxnet",
        _AXES,
        _ROUTES,
        workloads=("resnet50-input",),
        source_key="mxnet_source",
        job_keys=(*_LIBRARIES, "cuda"),
        starter=Starter(matrix=Path(__file__).with_name("matrix.yaml")),
        is_default=True,
    ),
)
