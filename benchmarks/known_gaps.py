"""The gaps of `known_causes.py`.

A published gap's cause is model-labelled, from its wheels' bytes and its project's release notes.
That of a built one is the input that was changed.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache
from wheelgap.environments import conda
from wheelgap.system import process


@dataclass(frozen=True)
class Known:
    """`says` are words of the top cause's summary. `also` are components that have a real part."""

    a: str | Callable[[], str]
    b: str | Callable[[], str]
    workload: str
    component: str
    says: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    setup: str = ""
    matrix: str = ""


def pure_wheel(requirement: str) -> str:
    """The wheel that a project publishes for the platforms that it compiles nothing for."""

    def fill(folder: Path) -> None:
        options = ["--no-deps", "--only-binary=:all:", "--platform=any", f"--dest={folder}"]
        process.run([sys.executable, "-m", "pip", "download", *options, requirement], what="pip")

    return str(next(cache.entry("downloads", cache.key("pure", requirement), fill).glob("*.whl")))


def conda_numpy(blas: str) -> str:
    specs = ["python=3.11", "numpy=2.1.3", f"libblas * *{blas}"]
    return f"env:{conda.environment(f'numpy-{blas}', specs)}/bin/python"


def matrix(project: str, *entries: str) -> str:
    return f"project: {project}\nbuilds:\n" + "".join(f"  - {{{each}}}\n" for each in entries)


def unoptimised(project: str, version: str, setup: str, workload: str) -> Known:
    """A project's published wheel against its source at -O0."""
    cell = f"route: source, {project}: {version}, python: '3.11', cflags: -O0"
    return Known(
        f"{project}=={version}",
        f"source-{version}-py3.11-o0",
        workload,
        project,
        ("without optimisation",),
        setup=setup,
        matrix=matrix(project, cell),
    )


def pillow(
    a: str, b: str, work: str, component: str, says: str, harmless: tuple[str, ...] = ()
) -> Known:
    """Two cells of one Pillow release."""
    a, b = (f"source-13.0.0-py3.11-{each}-with-zlib" for each in (a, b))
    return Known(a, b, work, component, (says,), harmless, setup=PHOTO, matrix=PILLOW)


PHOTO = """\
import io, random
from PIL import Image, ImageFilter
random.seed(0)
small = Image.frombytes("RGB", (80, 60), bytes(random.getrandbits(8) for _ in range(14400)))
image, file = small.resize((640, 480), Image.BICUBIC), io.BytesIO()
image.save(file, "JPEG", quality=90)"""
DECODE = "Image.open(file).load(); None"
SOURCE_CODE = r"""import black
source = "".join("def f%d(a,b = 2):\n  return [a+b*%d,(a,b)]\n" % (n, n) for n in range(15))"""
MODEL = """\
import pydantic
class Row(pydantic.BaseModel):
    name: str
    sizes: "list[int]"
row = {"name": "a", "sizes": list(range(50))}"""
NUMBERS = "import numpy as np; random = np.random.default_rng(0)"
PILLOW = matrix(
    "pillow",
    "route: source, pillow: 13.0.0, python: '3.11', libjpeg: [turbo-3.1.2, ijg-9e], "
    "cflags: [-O3, -O0], host: [zlib]",
)
SORTED = "route: pip, sortedcontainers: 2.4.0, python: ['3.8', '3.11']"
RELINKED = "relink-1.9.1-cv4.10.0-turbo3.1.2"
MXNET = matrix(
    "mxnet",
    "route: relink, mxnet: 1.9.1, opencv: 4.10.0, libjpeg: turbo-3.1.2, patches: [none, all]",
)

GAPS = {
    # Published wheels.
    "pillow-libjpeg-o0": Known(
        "pillow==6.1.0", "pillow==6.0.0", DECODE, "libjpeg", ("without optimisation",),
        ("pillow 6", "pillow release"), setup=PHOTO,
    ),
    "pillow-turbo": Known(
        "pillow==8.4.0", "pillow==9.0.1", DECODE, "libjpeg", ("SIMD",), ("zlib",), setup=PHOTO
    ),
    "black-mypyc": Known(
        "black==23.7.0", "black==23.9.0", "black.format_str(source, mode=black.Mode())", "black",
        ("compiled",), ("black release", "black 23"), setup=SOURCE_CODE,
    ),
    "pydantic-cython": Known(
        "pydantic==1.10.13", functools.partial(pure_wheel, "pydantic==1.10.13"),
        "Row(**row).sizes", "pydantic", ("compiled",), setup=MODEL,
    ),
    "numpy-sort": Known(
        "numpy==1.24.4", "numpy==2.1.3", "np.sort(values)", "numpy", ("scalar",), ("blas", "-O"),
        setup=f"{NUMBERS}; values = random.random(100_000)",
    ),
    "numpy-reference-blas": Known(
        functools.partial(conda_numpy, "openblas"), functools.partial(conda_numpy, "netlib"),
        "square @ square", "netlib-blas", harmless=("-O",),
        setup=f"{NUMBERS}; square = random.random((256, 256))",
    ),
    "opencv-no-simd": Known(
        "opencv-python-headless==4.10.0.84", "opencv-python-headless==3.4.18.65", "cv2-decode",
        "libjpeg-turbo", ("SIMD",), ("blas", "BLAS", "IPP"), ("opencv",),
    ),
    "mxnet-turbojpeg": Known(
        "mxnet==1.7.0.post2", "mxnet==1.9.1", "decode", "libjpeg-turbo", ("TurboJPEG",),
        ("oneDNN",), ("mxnet", "opencv"),
    ),
    "mxnet-no-simd": Known(
        "mxnet==1.7.0.post2", "mxnet==2.0.0b1", "decode", "libjpeg-turbo", ("SIMD",), ("oneDNN",),
        ("mxnet", "opencv"),
    ),
    "mxnet-normalize": Known(
        "mxnet==1.4.1", "mxnet==1.9.1", "normalize", "mxnet", ("Normalize",), ("jpeg", "OpenCV")
    ),
    "python-release": Known(
        "pip-2.4.0-py3.11", "pip-2.4.0-py3.8", "[each.add(n) or each.remove(n) for n in range(99)]",
        "python", setup="import sortedcontainers; each = sortedcontainers.SortedList([0])",
        matrix=matrix("sortedcontainers", SORTED),
    ),
    # Built wheels.
    "mxnet-relinked": Known(
        "mxnet==1.9.1", RELINKED, "resnet50-input", "opencv", ("imdecode",), ("libjpeg",),
        matrix=MXNET,
    ),
    "mxnet-patched": Known(
        RELINKED, f"{RELINKED}-patched", "normalize", "patches", ("normalize",),
        ("crop", "pca", "output", "threads"), matrix=MXNET,
    ),
    "pillow-ijg": pillow("turbo3.1.2-o3", "ijg9e-o3", DECODE, "libjpeg", "SIMD"),
    "pillow-ijg-beside-o0": pillow(
        "turbo3.1.2-o0", "ijg9e-o3", DECODE, "libjpeg", "SIMD", ("-O", "module")
    ),
    "pillow-o0": pillow(
        "ijg9e-o3", "ijg9e-o0", "image.filter(ImageFilter.SMOOTH)", "pillow", "optimisation"
    ),
    "pillow-o0-beside-ijg": pillow(
        "turbo3.1.2-o3", "ijg9e-o0", "image.resize((320, 240))", "pillow", "optimisation",
        harmless=("jpeg", "JPEG"),
    ),
    "markupsafe-o0": unoptimised(
        "markupsafe", "3.0.2", "import markupsafe; text = 'a plain line, and <one> tag ' * 999",
        "str(markupsafe.escape(text))",
    ),
    "xxhash-o0": unoptimised(
        "xxhash", "3.5.0", "import xxhash; data = bytes(1 << 18)", "xxhash.xxh64_intdigest(data)"
    ),
    # Settings.
    "simd-switched-off": Known(
        "pillow==11.0.0", "pillow==10.4.0@env.JSIMD_FORCENONE=1", DECODE, "settings",
        ("JSIMD_FORCENONE",), ("pillow 1", "pillow release", "libjpeg-turbo 3"), setup=PHOTO,
    ),
    "needless-warp": Known(
        "mxnet==1.9.0", "mxnet==1.9.1@min_img_size=1", "resnet50-input", "settings",
        ("min_img_size", "warpAffine"), ("mxnet 1", "mxnet release"),
    ),
    # The script's own doing.
    "script-does-more": Known(
        "pillow==10.3.0", "pillow==10.4.0", "for _ in range(times): Image.open(file).load()",
        "workload", ("version",), ("jpeg", "JPEG", "release"),
        setup=f"{PHOTO}\nimport PIL; times = 3 if PIL.__version__ == '10.4.0' else 1",
    ),
}  # fmt: skip
