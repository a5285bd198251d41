"""Pillow: the generic project, with a starter that varies its JPEG library and its flags."""

from wheelgap.plugin import Project, Starter, distribution

_SCRIPT = '''\
"""What both sides of a comparison do: decode JPEG files. It runs in each wheel's environment."""

import io
from pathlib import Path

from PIL import Image


def setup(context):
    """Read a few images. This is not timed, and `turn` gets what it returns."""
    return [Path(path).read_bytes() for path in context.images[:8]]


def decode(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def turn(files):
    """Do a little work, best under 100 ms, and return how many items that was."""
    for data in files:
        decode(data)
    return len(files)


def sample(context):
    """The output for a fixed input, which both sides should agree on."""
    return decode(setup(context)[0])
'''
_SOURCE = ("libjpeg: [turbo-3.1.2, ijg-9e]", "cflags: [-O3, -O0]", "host: [zlib]")


PROJECT = Project(
    "pillow",
    distributions=(distribution("pillow", starter=Starter(source=_SOURCE, script=_SCRIPT)),),
)
