import errno
import io
import os
import shutil
import struct

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, JpegImagePlugin

from wheelgap.errors import BadInput
from wheelgap.plugins.images import data, photographs, recordio

PIXELS = np.random.default_rng(0).integers(0, 255, (40, 48, 3), np.uint8)


def jpeg(pixels=PIXELS, *options):
    return cv2.imencode(".jpg", pixels, list(options))[1].tobytes()


def flat_cmyk_jpeg():
    """One 8×8 block in each of four components, all zero, laid out as ITU T.81 says."""

    def segment(marker, body):
        return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body

    one_code = bytes([1, *[0] * 15, 0])
    components = b"".join(bytes([number, 0x11, 0]) for number in range(1, 5))
    scanned = b"".join(bytes([number, 0]) for number in range(1, 5))
    parts = [
        segment(0xDB, bytes([0, *[1] * 64])),
        segment(0xC0, struct.pack(">BHHB", 8, 8, 8, 4) + components),
        segment(0xC4, b"\x00" + one_code + b"\x10" + one_code),
        segment(0xDA, b"\x04" + scanned + bytes([0, 63, 0])),
    ]
    return b"\xff\xd8" + b"".join(parts) + b"\x00\xff\xd9"


def contents(data_set):
    path = data_set.context["records"]
    return [recordio.image_at(path, offset) for offset in recordio.offsets(path)]


pieces = st.lists(st.sampled_from([recordio.MAGIC, b"a", b"bcd", b"\0\0\0\0"]), max_size=8)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(pieces.map(b"".join), max_size=5))
def test_records_read_back_even_when_they_hold_the_magic(tmp_path, images):
    recordio.write(path := tmp_path / "a.rec", images)
    assert [recordio.image_at(path, offset) for offset in recordio.offsets(path)] == images


def test_record_layout(tmp_path):
    recordio.write(path := tmp_path / "a.rec", [b"abcde"])
    assert path.read_bytes() == bytes.fromhex("0a23d7ce 1d000000") + bytes(24) + b"abcde\0\0\0"


def test_extra_labels_are_not_taken_for_the_image(tmp_path):
    body = struct.pack("<IfQQ2f", 2, 0, 0, 0, 1.5, 2.5) + b"JPEG"
    (path := tmp_path / "a.rec").write_bytes(recordio.MAGIC + struct.pack("<I", len(body)) + body)
    assert recordio.image_at(path, 0) == b"JPEG"


@pytest.mark.parametrize("kept", [2, 4, 7, 8, 100])
def test_a_truncated_file_is_named_with_the_offset(tmp_path, kept):
    recordio.write(path := tmp_path / "cut.rec", [jpeg()] * 3)
    last = recordio.offsets(path)[-1]
    path.write_bytes(path.read_bytes()[: last + kept])
    with pytest.raises(BadInput, match=f"cut.rec is truncated: the record at offset {last} "):
        data.prepare(path)


def test_a_file_cut_between_records_is_named_if_its_index_shows_it(tmp_path):
    recordio.write(path := tmp_path / "cut.rec", [jpeg()] * 3)
    starts = recordio.offsets(path)
    rows = [f"{number}\t{start}\r\n" for number, start in enumerate(starts)]
    (tmp_path / "cut.idx").write_text("".join([*rows, "stray line\n"]))
    assert data.prepare(path).notes == ()
    path.write_bytes(path.read_bytes()[: starts[1]])
    (note,) = data.prepare(path).notes
    assert "2 records" in note and f"cut.rec is truncated at offset {starts[1]}." in note


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"0\t0\n1\t2048\n", "not a RecordIO file"), (b"", "holds no JPEG"), (None, "no data at")],
)
def test_other_files_are_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.rec").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        data.prepare(tmp_path / "a.rec")


def test_a_folder_as_people_keep_it(tmp_path):
    good = {
        "A.JPG": jpeg(),
        "n01/deep/grey é.JPEG": jpeg(PIXELS[..., 0]),
        "n01/progressive.jpg": jpeg(PIXELS, cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
        "n02/cmyk.jpeg": flat_cmyk_jpeg(),
        "n02/drawing.png": cv2.imencode(".png", PIXELS)[1].tobytes(),
    }
    bad = {"notes.txt": b"hello", "._A.JPG": b"\0\5", "n01/empty.jpg": b"", "page.jpg": b"<html>"}
    bad["cut.jpg"] = photographs.photograph(0)[:30_000]
    for name, content in (good | bad).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "n02" / "loop").symlink_to(tmp_path)

    prepared = data.prepare(tmp_path)

    assert sorted(contents(prepared)) == sorted(good.values())
    assert [path.read_bytes() for path in prepared.context["images"]] == contents(prepared)
    assert all(name in " ".join(prepared.notes) for name in bad)


def test_a_folder_that_cannot_be_opened_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(jpeg())
    (tmp_path / "private").mkdir()

    # Permissions would not keep out root, who runs many CI jobs.
    def scandir(path, listing=os.scandir):
        if str(path).endswith("private"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return listing(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert data.prepare(tmp_path).notes == (
        "Left out of the data (could not be opened): private/.",
    )


def test_a_large_file_gives_a_seeded_sample_from_all_of_it(tmp_path):
    images = [jpeg() + number.to_bytes(2) for number in range(600)]
    recordio.write(path := tmp_path / "many.rec", images)
    prepared = data.prepare(path)
    places = [images.index(image) for image in contents(prepared)]
    assert prepared.description.startswith("128 of the 600 images")
    assert len(set(places)) == 128
    assert max(places) > 500
    assert data.prepare(path) == prepared


def test_changed_data_is_not_served_from_the_cache(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg())
    data.prepare(tmp_path)
    (tmp_path / "a.jpg").write_bytes(changed := jpeg(PIXELS[::-1]))
    assert contents(data.prepare(tmp_path)) == [changed]


def test_a_portable_sample_reads_like_its_data_on_another_machine(tmp_path, monkeypatch):
    (folder := tmp_path / "my images").mkdir()
    for number in range(200):
        (folder / f"{number}.jpg").write_bytes(jpeg() + bytes([number]))
    (folder / "stray.txt").touch()
    here = data.prepare(folder, 2)
    copy = shutil.copytree(data.portable(folder, 2), tmp_path / "sent")
    shutil.rmtree(folder)
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "other cache"))

    there = data.prepare(copy, 2)

    assert contents(there) == contents(here)
    assert (there.description, there.notes) == (here.description, here.notes)
    assert len(list(copy.glob("*.image"))) == 128


def test_generated_images_vary_as_real_ones_do():
    files = [photographs.photograph(seed) for seed in range(8)]
    images = [Image.open(io.BytesIO(file)) for file in files]
    assert len({image.size for image in images}) >= 5
    assert len({tuple(image.quantization[0]) for image in images}) >= 5
    assert {JpegImagePlugin.get_sampling(image) for image in images} == {0, 1, 2}
    assert len({file[file.index(b"\xff\xc4") : file.index(b"\xff\xda")] for file in files}) >= 3
    assert sum(bool(image.getexif()) for image in images) == 2


def test_generated_images_are_seeded_and_weigh_what_photographs_do():
    images = [photographs.photograph(seed) for seed in range(6)]
    assert images[0] == photographs.photograph(0)
    assert len(set(images)) == 6
    assert 60_000 < np.mean([len(image) for image in images]) < 120_000
    assert cv2.imdecode(np.frombuffer(images[0], np.uint8), cv2.IMREAD_COLOR).shape == (375, 500, 3)
