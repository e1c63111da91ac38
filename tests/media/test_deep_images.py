import struct

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageOps

from unburst.datasets.reading import Reading
from unburst.features.sift import PHOW
from unburst.media.image import Image

LIGHT = np.random.default_rng(0).random((24, 32))
LIGHT[0, :2] = 0, 1


def opened(path):
    return Image.from_file(path, Reading())


def write_tiff(path, levels, bits=16, order="<", photometric=1, tags=None):
    """Uncompressed. Pillow writes few of these kinds."""
    if bits == 16:
        data = levels.astype(f"{order}u2").tobytes()
    else:
        data = np.packbits(levels.astype(int)[..., None] >> np.arange(bits)[::-1] & 1).tobytes()
    height, width, channels = np.atleast_3d(levels).shape
    entries = {256: width, 257: height, 258: bits, 259: 1, 262: photometric, 273: 8}
    entries |= {277: channels, 278: height, 279: len(data), **(tags or {})}
    table = b"".join(struct.pack(f"{order}HHIH2x", t, 3, 1, v) for t, v in sorted(entries.items()))
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    path.write_bytes(header + data + struct.pack(f"{order}H", len(entries)) + table + bytes(4))
    return path


def assert_shows(path, light, white):
    np.testing.assert_allclose(opened(path).gray(1), light, atol=1.01 / white)
    np.testing.assert_allclose(opened(path).color(1)[..., 1], 255 * light, atol=0.8)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("photometric", [0, 1], ids=["WhiteIsZero", "BlackIsZero"])
@pytest.mark.parametrize(("bits", "depth"), [(16, 16), (16, 12), (10, 10), (12, 12), (14, 14)])
def test_deep_tiffs(tmp_path, bits, depth, photometric, order):
    white = 2**depth - 1
    levels = (white * (LIGHT if photometric else 1 - LIGHT)).round()
    assert_shows(write_tiff(tmp_path / "a.tif", levels, bits, order, photometric), LIGHT, white)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("white", [1023, 4095, 16383, 65535])
def test_fewer_bits_in_sixteen(tmp_path, white, channels, suffix):
    levels = np.dstack([np.uint16((white * LIGHT).round())] * channels)
    cv2.imwrite(path := tmp_path / f"a{suffix}", levels)
    assert_shows(path, LIGHT, white)
    assert PHOW.describe_gray(opened(path).gray(1))[0].any(axis=1).all()


def test_deep_colours_and_transparency(tmp_path):
    bgra = [[0, 0, 4095, 65535], [4095, 0, 0, 65535], [0, 0, 0, 0]]
    cv2.imwrite(path := tmp_path / "a.png", np.uint16([bgra]))
    assert opened(path).color(1).tolist() == [[[255, 0, 0], [0, 0, 255], [255, 255, 255]]]
    np.testing.assert_allclose(opened(path).gray(1), [[0.299, 0.114, 1]], atol=1e-3)


def test_a_stated_depth_keeps_a_dark_picture_dark(tmp_path):
    levels = (4095 * LIGHT / 10).round()
    assert_shows(write_tiff(tmp_path / "a.tif", levels, tags={281: 4095}), LIGHT / 10, 4095)
    assert_shows(write_tiff(tmp_path / "a.tif", levels, bits=12), LIGHT / 10, 4095)
    (tmp_path / "a.pgm").write_bytes(b"P5 32 24 4095\n" + levels.astype(">u2").tobytes())
    assert_shows(tmp_path / "a.pgm", LIGHT / 10, 4095)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("bits", "channels"), [(16, 1), (12, 1), (16, 3)])
def test_deep_tiffs_are_turned_once(tmp_path, bits, channels, orientation):
    levels = np.dstack([(4095 * LIGHT).round()] * channels)
    path = write_tiff(tmp_path / "a.tif", levels, bits, "<", 1 + channels // 3, {274: orientation})
    stored = Pillow.fromarray(np.float32(LIGHT))
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    assert opened(path).size == upright.size
    assert_shows(path, np.asarray(upright), 4095)
