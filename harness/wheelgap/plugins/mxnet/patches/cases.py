"""Seeded images and arguments on which a patched wheel must give the unpatched one's output."""

import io
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from wheelgap.plugins.images import photographs, recordio

Case = dict[str, Any]

ITERATOR_CASES, NORMALIZE_CASES, OPERATOR_CASES, REPEATING_CASES = 160, 120, 360, 24
# Each oversized image, given as rows and columns, breaks just one of these. No other breaks any.
OPENCV_LIMITS = {
    "OPENCV_IO_MAX_IMAGE_WIDTH": "200",
    "OPENCV_IO_MAX_IMAGE_HEIGHT": "190",
    "OPENCV_IO_MAX_IMAGE_PIXELS": "24KB",
}
_OVERSIZED = {"wide": (40, 201), "tall": (191, 40), "large": (157, 157)}
# The patch `normalize` shares only such large tensors among threads.
_LARGE = (("in place", (5, 3, 379, 373)), ("backward, adding", (1, 1451, 1447)))
# Every file holds this many records, and every batch size divides it.
_RECORDS, _BATCHES = 24, (1, 2, 3, 4, 8, 12)
# Iterators take these in turn. The lengths share no factor, so that every pairing comes up.
_CHANNELS, _DTYPES = (1, 3, 3, 3, 3, 3, 3, 4), ("float32",) * 7 + ("uint8", "int8")
_SMALLEST_SIDE = 40
_HUFFMAN_TABLE, _TABLE_HEADER = b"\xff\xc4", 21
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_FRAME, _FIRST_SAMPLING = b"\xff\xc0", 11
_JFIF_END, _UPRIGHT_AND_TURNED = 20, (1, 1, 1, 0, 2, 3, 6, 8)
_XMP = b"http://ns.adobe.com/xap/1.0/\0<x:xmpmeta tiff:Orientation='6'/>"
_KINDS = ("sound", "unusual", "damaged", "small", "alike", "alpha", "described")


def write(folder: Path, seed: int = 1, scale: int = 1) -> None:
    """Write the record files and cases.json. `scale` multiplies the number of cases."""
    draws = random.Random(seed)
    for kind in _KINDS:
        recordio.write(folder / f"{kind}.rec", list(_images(draws, kind)))
    cases = {
        "iterators": [_iterator(draws, number) for number in range(ITERATOR_CASES * scale)],
        "normalize": [
            *(_normalize(draws) for _ in range(NORMALIZE_CASES * scale)),
            *(_normalize(draws, shape) | {"dtype": "float32", "way": way} for way, shape in _LARGE),
        ],
        "operators": [_operator(draws) for _ in range(OPERATOR_CASES * scale)],
        "decodes": [
            {"records": f"{kind}.rec", **arguments}
            for kind in _KINDS
            for arguments in ({}, {"to_rgb": False}, {"flag": 0})
        ],
        "repeating": [_repeating(draws, number) for number in range(REPEATING_CASES * scale)],
        "oversized": list(_OVERSIZED),
    }
    for kind, size in _OVERSIZED.items():
        recordio.write(folder / f"{kind}.rec", [_jpeg(draws, _picture(draws, *size, 3))] * _RECORDS)
    (folder / "cases.json").write_text(json.dumps(cases))


def _images(draws: random.Random, kind: str) -> Iterator[bytes]:
    for number in range(_RECORDS):
        low, high = (1, 48) if kind == "small" else (_SMALLEST_SIDE, 150)
        # The first has the size of a common output, which makes the augmenter resize in place.
        size = (draws.randint(low, high), draws.randint(low, high))
        size = size if number and kind != "alike" else (64, 64)
        pixels = _picture(draws, *size, bands=4 if kind == "alpha" else 3)
        if kind == "alpha":
            yield _encode(pixels, "PNG")
        elif kind == "unusual":
            yield _unusual(draws, pixels, number % 6)
        elif kind == "described":
            yield _described(draws, _jpeg(draws, pixels))
        else:
            jpeg = _jpeg(draws, pixels.convert("L") if number % 6 == 5 else pixels)
            yield _damaged(draws, jpeg, number % 5) if kind == "damaged" else jpeg


def _picture(draws: random.Random, rows: int, columns: int, bands: int) -> Image.Image:
    """Patches of colour under grain, from black to white, so that a misplaced pixel shows."""
    noise = np.random.default_rng(draws.getrandbits(32))
    patches = noise.uniform(-40, 295, (rows // 5 + 1, columns // 5 + 1, bands))
    enlarged = patches.repeat(5, 0).repeat(5, 1)[:rows, :columns]
    grainy = enlarged + noise.normal(0, 12, enlarged.shape)
    return Image.fromarray(np.clip(grainy, 0, 255).astype(np.uint8))


def _encode(pixels: Image.Image, kind: str, **options: Any) -> bytes:
    pixels.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _jpeg(draws: random.Random, pixels: Image.Image, **options: Any) -> bytes:
    samplings = ("4:4:4",) if pixels.mode != "RGB" else ("4:4:4", "4:2:2", "4:2:0", "4:2:0")
    drawn = {
        "quality": draws.choice((30, 75, 95, 100)),
        "subsampling": draws.choice(samplings),
        "restart_marker_blocks": draws.choice((0, 0, 0, 0, 1, 7)),
        "optimize": draws.random() < 0.5,
    }
    return _encode(pixels, "JPEG", **drawn | options)


def _unusual(draws: random.Random, pixels: Image.Image, kind: int) -> bytes:
    """A PNG, or a JPEG that is turned, CMYK, sampled 4:1:1, or progressive in grey or colour."""
    if kind == 0:
        return _encode(pixels, "PNG")
    if kind == 1:
        return _jpeg(draws, pixels, exif=photographs.camera_data(orientation=6))
    if kind == 2:
        return _jpeg(draws, pixels.convert("CMYK"))
    if kind == 3:
        # Pillow cannot write 4:1:1, whose units have as many blocks as those of 4:2:0.
        jpeg = _jpeg(draws, pixels, subsampling="4:2:0")
        at = jpeg.index(_FRAME) + _FIRST_SAMPLING
        return jpeg[:at] + b"\x41" + jpeg[at + 1 :]
    return _jpeg(draws, pixels.convert("L") if kind == 4 else pixels, progressive=True)


def _described(draws: random.Random, jpeg: bytes) -> bytes:
    """With EXIF data that may ask for a turn or be cut short, with XMP data, or with both."""
    (exif := Image.Exif()).endian = draws.choice("<>")
    exif.update(
        {
            ExifTags.Base.Make: "wheelgap",
            ExifTags.Base.Orientation: draws.choice(_UPRIGHT_AND_TURNED),
        }
    )
    whole = exif.tobytes()
    bodies = [whole, whole, whole, whole[: draws.randrange(len(whole))], _XMP]
    segments = b"".join(
        b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body
        for body in draws.sample(bodies, draws.choice((1, 1, 2)))
    )
    # A camera writes no JFIF segment, without which image.imdecode takes another way.
    return jpeg[: draws.choice((2, _JFIF_END))] + segments + jpeg[_JFIF_END:]


def _damaged(draws: random.Random, jpeg: bytes, kind: int) -> bytes:
    """Cut short with or without an end marker, with a gap, with noise, or with a wrong code."""
    if kind == 4:
        # The second table is the first for AC coefficients. Its commonest symbols come first.
        table = jpeg.index(_HUFFMAN_TABLE, jpeg.index(_HUFFMAN_TABLE) + 1)
        at = table + _TABLE_HEADER + draws.randrange(3)
        return jpeg[:at] + bytes([draws.randrange(255)]) + jpeg[at + 1 :]
    first = jpeg.index(_START_OF_SCAN) + 20
    at = draws.randrange(first, len(jpeg) - 4)
    if kind < 2:
        return jpeg[:at] + _END_OF_IMAGE * kind
    noise = bytes(draws.randrange(255) for _ in range(6)) if kind == 3 else b""
    return jpeg[:at].rstrip(b"\xff") + noise + jpeg[at + 40 : -2] + _END_OF_IMAGE


def _iterator(draws: random.Random, number: int) -> Case:
    channels, dtype = _CHANNELS[number % len(_CHANNELS)], _DTYPES[number % len(_DTYPES)]
    kinds = ("sound", "sound", "sound", "described", "unusual", "damaged", "damaged", "small")
    records = "alpha" if channels == 4 else draws.choice(kinds)
    # The patch `jitter` takes only a multiple of 32 pixels.
    sizes = [(draws.randint(1, 70), draws.randint(1, 70))] * 3 + [(64, 64), (40, 56)]
    size = draws.choice(sizes)
    case = {
        "path_imgrec": f"{records}.rec",
        "data_shape": (channels, *size),
        "batch_size": draws.choice(_BATCHES),
        "dtype": dtype,
        "preprocess_threads": draws.randint(1, 3),
        # With this seed, an image's random numbers do not depend on which thread takes it. It is
        # fit only for comparing: it gives the same numbers to the same place in every chunk.
        "seed_aug": draws.randrange(1000),
        **_some(draws, 0.15, shuffle=True, ctx="cpu", inter_method=draws.choice((0, 2, 3, 9, 10))),
        **_geometry(draws, is_small=records == "small"),
        **_colour(draws, channels),
        **_normalisation(draws),
    }
    if "resize" in case and not case.get("inter_method", 1):
        del case["inter_method"]  # MXNet refuses this pair
    if case["dtype"] == "float32" and draws.random() < 0.05:
        case["mean_img"] = "made by the iterator"
    return case


def _repeating(draws: random.Random, number: int) -> Case:
    """A case whose random numbers repeat only while one thread decodes."""
    case = _iterator(draws, number) | {"preprocess_threads": 2}
    # With `ctx`, the unpatched iterator has no cap on its threads.
    return {name: value for name, value in case.items() if name not in ("seed_aug", "ctx")}


def _geometry(draws: random.Random, is_small: bool) -> Case:
    """MXNet allows only some of these together."""
    way = draws.choice(("plain", "plain", "resized", "resized", "resized", "sized", "warped"))
    case = _some(draws, 0.3, resize=draws.randint(_SMALLEST_SIDE, 120))
    case |= _some(draws, 0.12, pad=draws.randint(1, 9))
    case |= _some(draws, 0.3, fill_value=draws.randrange(256))
    if way == "resized":
        return case | {
            "random_resized_crop": True,
            "min_random_area": draws.uniform(0.3 if is_small else 0.02, 0.6),
            "max_random_area": draws.uniform(0.6, 1),
            "min_aspect_ratio": draws.uniform(0.5, 1),
            "max_aspect_ratio": draws.uniform(1, 2),
        }
    case |= _some(draws, 0.6, rand_crop=True)
    if way == "sized" and not is_small:
        least = draws.randint(1, _SMALLEST_SIDE)
        case |= {"min_crop_size": least, "max_crop_size": draws.randint(least, _SMALLEST_SIDE)}
    if way == "warped":
        case |= {"min_img_size": draws.randint(8, 60), "inter_method": draws.randint(1, 3)}
        case |= _some(
            draws,
            0.4,
            max_img_size=draws.randint(60, 120),
            max_rotate_angle=draws.randint(1, 90),
            rotate=draws.randint(1, 90),
            rotate_list="10,45,200",
            max_shear_ratio=draws.uniform(0, 0.4),
            max_aspect_ratio=draws.uniform(0, 0.4),
            min_random_scale=draws.uniform(0.5, 1),
            max_random_scale=draws.uniform(1, 1.5),
        )
    return case


def _colour(draws: random.Random, channels: int) -> Case:
    # On a grey image MXNet's noise loop writes past the pixels, and the other steps refuse it.
    if channels == 1:
        return {}
    case = _some(draws, 0.55, pca_noise=draws.choice((0.1, draws.random(), 30, 1e9)))
    if channels == 3 and draws.random() < 0.5:
        case |= _some(draws, 0.7, **_uniform(draws, 0, 0.9, "brightness", "contrast", "saturation"))
    if channels == 3 and draws.random() < 0.2:
        case |= _some(draws, 0.7, **{f"random_{band}": draws.randint(1, 50) for band in "hsl"})
    return case


def _normalisation(draws: random.Random) -> Case:
    return {
        **_some(draws, 0.3, mirror=True, rand_mirror=True, scale=draws.uniform(0.001, 3)),
        **_some(draws, 0.6, **_uniform(draws, -50, 200, *(f"mean_{band}" for band in "rgba"))),
        **_some(draws, 0.6, **_uniform(draws, 0.1, 80, *(f"std_{band}" for band in "rgba"))),
        **_some(draws, 0.3, **_uniform(draws, 0, 0.9, "max_random_contrast")),
        **_some(draws, 0.3, **_uniform(draws, 0, 30, "max_random_illumination")),
    }


def _normalize(draws: random.Random, shape: tuple[int, ...] = ()) -> Case:
    batch = draws.choice(((), (), (1,), (draws.randint(2, 5),)))
    shape = shape or (*batch, draws.choice((1, 3, 3)), draws.randint(1, 40), draws.randint(1, 40))
    count = draws.choice((1, shape[-3]))
    return {
        "seed": draws.getrandbits(31),
        "shape": shape,
        "dtype": draws.choice(("float32",) * 6 + ("float64", "float16", "uint8")),
        "mean": [draws.uniform(-2, 2) for _ in range(count)],
        "std": [draws.choice((draws.uniform(-3, 3), draws.random(), 1e-30)) for _ in range(count)],
        "way": draws.choice(("forward", "in place", "backward", "backward, adding")),
    }


def _operator(draws: random.Random) -> Case:
    """A call of one of the operators that Gluon's transforms use."""
    # A contrast's sum takes other ways as it grows, so some images are as large as real ones.
    rows, columns = (draws.randint(1, draws.choice((8, 60, 60, 300))) for _ in range(2))
    shape: tuple[int, ...] = (rows, columns, draws.choice((1, 3, 3, 3, 3, 3)))
    factor = draws.choice((*[draws.uniform(0.6, 1.4)] * 4, draws.uniform(0, 9), 0, 1, 1e9))
    enhancing = {"min_factor": factor, "max_factor": factor}
    top, left = draws.randrange(rows), draws.randrange(columns)
    calls: dict[str, Case] = {
        **dict.fromkeys(("random_brightness", "random_contrast", "random_saturation"), enhancing),
        "random_color_jitter": _uniform(draws, 0, 0.9, "brightness", "contrast", "saturation")
        | {"hue": 0},
        "adjust_lighting": {"alpha": [draws.gauss(0, factor / 4) for _ in range(3)]},
        "to_tensor": {},
        "flip_left_right": {},
        "imresize": {
            "w": draws.choice(
                (draws.randint(1, 90), draws.randint(1, 300), columns, -(-columns // 2))
            ),
            "h": draws.choice((draws.randint(1, 90), draws.randint(1, 300), rows, -(-rows // 2))),
            "interp": draws.choice((1, 1, 1, 1, 2)),
        },
        "slice": {
            "begin": (top, left, 0),
            "end": (
                draws.randint(top + 1, rows),
                draws.randint(left + 1, columns),
                draws.choice((1, None, None)),
            ),
            "step": draws.choice(((), (), (1, 1, 1), (2, 1, 1), (1, 2, 1))),
        },
    }
    name = draws.choice([*calls, "random_contrast", "imresize", "imresize"])
    if name == "to_tensor" and draws.random() < 0.3:
        shape = (draws.randint(1, 3), *shape)
    if name == "adjust_lighting":
        shape = (rows, columns, 3)  # on a grey image it writes nothing
    return {
        "operator": name,
        "arguments": calls[name],
        "seed": draws.getrandbits(31),
        "shape": shape,
        "dtype": draws.choice(("uint8",) * 7 + ("float32",)),
        "levels": draws.choice((256, 256, 256, 3)),
        "in place": draws.random() < 0.3,
    }


def _some(draws: random.Random, chance: float, **arguments: Any) -> Case:
    return {name: value for name, value in arguments.items() if draws.random() < chance}


def _uniform(draws: random.Random, low: float, high: float, *names: str) -> Case:
    return {name: draws.uniform(low, high) for name in names}
