"""Seeded JPEGs that vary as a data set's photographs do, and cost as much to decode."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

# Images take these in turn. The lengths share no factor, so that every pairing comes up.
_SHAPES = (
    *((375, 500), (333, 500), (500, 375), (375, 500), (300, 400), (375, 500)),
    *((480, 640), (500, 333), (281, 500), (375, 500), (400, 400)),
)
_QUALITIES = (75, 90, 95, 80, 85, 92, 96)
_SAMPLINGS = ("4:4:4", "4:2:0", "4:4:4", "4:2:0", "4:2:2")
_OWN_HUFFMAN_TABLES = (False, True, False)
_HAS_EXIF = (False, False, False, True)
_OBJECTS = 14

Plane = NDArray[np.float32]


def photograph(seed: int) -> bytes:
    """Objects with sharp edges, each smooth or textured, under uneven light and sensor grain."""
    draws = np.random.default_rng(seed)

    def turn(choices: tuple[Any, ...]) -> Any:
        return choices[seed % len(choices)]

    rows, columns = turn(_SHAPES)
    # Three channels of colour, and one that says how rough the surface is.
    scene = np.empty((rows, columns, 4), np.float32)
    scene[:] = _surface(draws)
    for _ in range(_OBJECTS):
        centre = int(draws.integers(columns)), int(draws.integers(rows))
        axes = int(draws.integers(15, 170)), int(draws.integers(15, 120))
        inside = _ellipse(rows, columns, centre, axes, draws.uniform(0, 180))
        scene[inside] = _surface(draws)
    scene[:] = _blurred(scene, 0.7)
    light = 22 * _noise(draws, rows, columns, 1.5) + draws.normal(0, 1.2, (rows, columns))
    texture = scene[..., 3] * _noise(draws, rows, columns, 0.9)
    tint = np.dstack([_noise(draws, rows, columns, 1.15) for _ in range(3)])
    return encode(
        scene[..., :3] + (light + texture)[..., None] + 6 * tint,
        quality=turn(_QUALITIES),
        subsampling=turn(_SAMPLINGS),
        optimize=turn(_OWN_HUFFMAN_TABLES),
        exif=camera_data() if turn(_HAS_EXIF) else b"",
    )


def camera_data(orientation: int = 1) -> bytes:
    """EXIF data such as a camera writes. The orientation 1 is upright."""
    exif, tags = Image.Exif(), ExifTags.Base
    exif.update({tags.Make: "wheelgap", tags.Model: "generated", tags.Orientation: orientation})
    exif.update({tags.XResolution: 72, tags.YResolution: 72, tags.DateTime: "2009:06:20 12:00:00"})
    return exif.tobytes()


def blank() -> bytes:
    """A JPEG that takes next to no time to decode."""
    return encode(np.zeros((16, 16, 3), np.float32))


def encode(pixels: NDArray[np.floating], **options: Any) -> bytes:
    """A baseline JPEG with Pillow's `options`, from pixels in the order blue, green, red."""
    levels, file = np.clip(pixels[..., ::-1], 0, 255).astype(np.uint8), io.BytesIO()
    Image.fromarray(levels).save(file, "JPEG", **options)
    return file.getvalue()


def _ellipse(
    rows: int, columns: int, centre: tuple[int, int], axes: tuple[int, int], degrees: float
) -> NDArray[np.bool_]:
    offsets = np.arange(columns) - centre[0] + 1j * (np.arange(rows)[:, None] - centre[1])
    turned = offsets * np.exp(-1j * np.radians(degrees))
    return np.asarray((turned.real / axes[0]) ** 2 + (turned.imag / axes[1]) ** 2 <= 1)


def _blurred(scene: Plane, sigma: float) -> Plane:
    """A Gaussian blur, one axis at a time."""
    weights = np.exp(-0.5 * (np.arange(-3, 4, dtype=np.float32) / sigma) ** 2)
    weights /= weights.sum()
    for _ in range(2):
        padded = np.pad(scene, ((3, 3), (0, 0), (0, 0)), "reflect")
        shifted = (weight * padded[at : at + len(scene)] for at, weight in enumerate(weights))
        scene = np.asarray(sum(shifted)).swapaxes(0, 1)
    return scene


def _surface(draws: np.random.Generator) -> list[float]:
    colour = draws.uniform(50, 200) + draws.normal(0, 22, 3)
    return [*colour.tolist(), float(draws.choice([2, 5, 11, 24]))]


def _noise(draws: np.random.Generator, rows: int, columns: int, slope: float) -> Plane:
    """Noise whose amplitude falls with frequency, as it does in natural scenes."""
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))
    frequency[0, 0] = np.inf
    phases = np.exp(2j * np.pi * draws.random(frequency.shape, np.float32))
    noise = np.fft.irfft2(phases * frequency**-slope, (rows, columns))
    return np.asarray(noise / noise.std(), np.float32)
