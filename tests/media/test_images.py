import dataclasses
import json
import re
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps
from scipy.ndimage import gaussian_filter

from unburst import InputError
from unburst.datasets import kind_of
from unburst.datasets.pictures import picture_header
from unburst.datasets.reading import Reading
from unburst.features.sift import PHOW, DenseSift
from unburst.media import image as media
from unburst.runtime import extras


def clouds(height, width, blur=2.0):
    smooth = gaussian_filter(np.random.default_rng(0).random((height, width)), blur)
    return (smooth - smooth.min()) / np.ptp(smooth)


def photo(height=40, width=56, blur=2.0):
    return Image.fromarray(np.uint8(255 * clouds(height, width, blur)))


def opened(path):
    return media.Image.from_file(path, Reading())


def shown(path):
    return opened(path).gray(1) * 255


def naive_sift(gray, x, y, size):
    """One descriptor and its contrast, pixel by pixel in float64."""
    radius = int(np.ceil(4 * size / 6))
    down, across = np.gradient(gaussian_filter(gray, size / 6, mode="nearest", radius=radius))
    length, angle = np.hypot(across, down), np.arctan2(down, across) / (np.pi / 4)
    histogram, offsets = np.zeros((4, 4, 8)), np.arange(1 - size, size)
    for i, j in np.ndindex(4, 4):
        dy, dx = np.meshgrid(offsets + (i - 1.5) * size, offsets + (j - 1.5) * size, indexing="ij")
        rows = np.floor(y + dy).astype(int).clip(0, gray.shape[0] - 1)
        columns = np.floor(x + dx).astype(int).clip(0, gray.shape[1] - 1)
        nearness = (1 - abs(dy / size - i + 1.5)) * (1 - abs(dx / size - j + 1.5))
        window = np.exp(-(dx**2 + dy**2) / (2 * (1.5 * size) ** 2)).mean()
        for b in range(8):
            share = (1 - abs((angle[rows, columns] - b + 4) % 8 - 4)).clip(0)
            histogram[i, j, b] = window * (nearness * share * length[rows, columns]).sum()
    clamped = np.minimum(histogram.ravel() / np.linalg.norm(histogram), 0.2)
    return clamped / np.linalg.norm(clamped), histogram.sum() / (3 * size + 1) ** 2


@pytest.mark.parametrize(("size", "step"), [(1, 9), (2, 6), (3, 7), (4, 4), (6, 4), (10, 3)])
def test_sift_follows_its_definition(size, step):
    gray = clouds(33, 38)
    values, positions = DenseSift((size,), (step,), root=False).describe_gray(gray)
    assert len(values) == ((32 - 3 * size) // step + 1) * ((37 - 3 * size) // step + 1)
    expected = np.array([naive_sift(gray, x, y, size)[0] for x, y in positions])
    np.testing.assert_allclose(values, expected, atol=2e-5)
    roots, _ = DenseSift((size,), (step,)).describe_gray(gray)
    np.testing.assert_allclose(roots**2, expected / expected.sum(1, keepdims=True), atol=1e-5)
    assert abs(positions.mean(axis=0) - [19, 16.5]).max() <= 0.5


def test_faint_patches_are_zeros():
    gray = clouds(20, 90) * np.linspace(0, 0.2, 90)
    values, positions = DenseSift((4,), (4,), least_contrast=0.005).describe_gray(gray)
    strong = [naive_sift(gray, x, y, 4)[1] >= 0.005 for x, y in positions]
    assert 0.2 < np.mean(strong) < 0.8
    assert values.any(axis=1).tolist() == strong


def cosines_with_opencv(pixels):
    values, positions = DenseSift((8,), (16,), root=False).describe_gray(pixels / 255)
    # OpenCV's bin is 1.5 keypoint sizes wide, and its angles turn the other way.
    points = [cv2.KeyPoint(x - 0.5, y - 0.5, 8 / 1.5, 0) for x, y in positions.tolist()]
    _, theirs = cv2.SIFT.create(sigma=8 / 6).compute(pixels, points)
    theirs = theirs.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)
    return (values * theirs).sum(axis=1) / np.linalg.norm(theirs, axis=1).clip(1)


def test_sift_agrees_with_opencv():
    assert np.median(cosines_with_opencv(np.asarray(photo(150, 180)))) > 0.99


def test_sift_agrees_with_opencv_on_photos(data):
    paths = sorted((data / "scene15" / "train").glob("*/*.jpg"))[::100]
    cosines = np.concatenate([cosines_with_opencv(np.uint8(shown(p).round())) for p in paths])
    assert np.median(cosines) > 0.99
    assert np.quantile(cosines, 0.05) > 0.95


def test_scales_follow_each_other_and_those_too_large_are_left_out():
    gray = clouds(30, 40)
    together = DenseSift((4, 10, 3), (5, 2, 4)).describe_gray(gray)
    apart = [DenseSift((size,), (step,)).describe_gray(gray) for size, step in [(4, 5), (3, 4)]]
    for whole, *parts in zip(together, *apart, strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts))


def test_any_layout_and_any_thread_gives_the_same():
    gray = clouds(90, 120).astype(np.float32)
    expected, _ = DenseSift().describe_gray(gray)
    layouts = [np.asfortranarray(gray), gray.astype(">f4"), gray.repeat(2, axis=1)[:, ::2]]
    with ThreadPoolExecutor(4) as pool:
        for values, _ in pool.map(DenseSift().describe_gray, layouts * 4):
            np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("gray", [np.ones((9, 9, 3)), np.full((9, 9), 255), [[np.nan]]])
def test_other_arrays_are_refused(gray):
    with pytest.raises(ValueError, match="gray must"):
        DenseSift().describe_gray(gray)


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (1, 1)),
        photo(5, 300),
        photo(1, 500_000),
        Image.new("RGB", (90, 70), (20, 130, 77)),
        Image.new("RGB", (901, 703), (20, 130, 77)),
        Image.new("I;16", (901, 703), 12345),
    ],
)
def test_tiny_or_blank_gives_an_empty_set(image, tmp_path):
    image.save(tmp_path / "a.png")
    (found,) = DenseSift().describe(tmp_path / "a.png")
    assert (found.channels["sift"].shape, found.positions.shape) == ((0, 128), (0, 2))
    assert found.extent == image.size


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_large_photo_is_described_as_its_small_copy(suffix, tmp_path):
    small, settings = photo(60, 80), DenseSift((4, 6), (4, 6), most_pixels=60 * 80)
    small.resize((803, 602), Image.Resampling.LANCZOS).save(tmp_path / f"a{suffix}", quality=95)
    (found,) = settings.describe(tmp_path / f"a{suffix}")
    values, positions = settings.describe_gray(np.asarray(small) / 255)
    assert (found.axes, found.extent) == ("xy", (803, 602))
    assert found.positions.dtype == found.channels["sift"].dtype == np.float32
    np.testing.assert_allclose(found.positions, positions * [803 / 80, 602 / 60], rtol=1e-6)
    assert (found.channels["sift"] * values).sum(axis=1).min() > 0.99


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation, suffix, tmp_path):
    image, path = photo(), tmp_path / f"a{suffix}"
    image.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(image)
    image.save(path, exif=image.getexif())
    assert opened(path).size == upright.size
    assert abs(shown(path) - upright).mean() < 5
    if suffix != ".avif":  # which has its own way to store a turn
        left, top, right, bottom = picture_header(path).upright_box((3, 5, 20, 11))
        box = np.asarray(upright)[top:bottom, left:right]
        assert sorted(box.flat) == sorted(np.asarray(image)[5:11, 3:20].flat)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("RGB", "é (1)!#.JPG"),
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tif"),
        ("P", "a.gif"),
        ("P", "a.png"),
        ("RGB", "a.bmp"),
        ("RGB", "a.ppm"),
        ("RGBA", "a.webp"),
    ],
)
def test_colour_becomes_luma(mode, name, tmp_path):
    colours = np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [51, 51, 51]]])
    Image.fromarray(colours.repeat(32, 0).repeat(32, 1)).convert(mode).save(tmp_path / name)
    assert kind_of(name) == "image" or name.endswith(".gif")
    np.testing.assert_allclose(shown(tmp_path / name)[16, 16::32], [76, 150, 29, 51], atol=3)


@pytest.mark.parametrize(("name", "kind"), [("a.png", "<u2"), ("a.tif", ">u2"), ("a.pgm", "<u2")])
def test_sixteen_bits_are_kept(name, kind, tmp_path):
    levels = (65535 * clouds(20, 30)).astype(kind)
    Image.fromarray(levels).save(tmp_path / name)
    np.testing.assert_allclose(shown(tmp_path / name) * 257, levels, atol=0.05)


@pytest.mark.parametrize(
    ("pixels", "mode", "options", "expected"),
    [
        (np.uint8([[[0, 0, 0, 0], [0, 0, 0, 51], [9, 9, 9, 255]]]), "RGBA", {}, [255, 204, 9]),
        (np.uint8([[[0, 0], [0, 51], [9, 255]]]), "LA", {}, [255, 204, 9]),
        (np.uint8([[0, 1, 9]]), "P", {"transparency": bytes([0, 0])}, [255, 255, 9]),
        (np.uint8([[0, 1, 9]]), "L", {"transparency": 1}, [0, 255, 9]),
        (np.uint16([[0, 300, 514]]), "I;16", {"transparency": 300}, [0, 255, 2]),
    ],
)
def test_transparency_is_over_white(pixels, mode, options, expected, tmp_path):
    Image.fromarray(pixels).convert(mode).save(tmp_path / "a.png", **options)
    np.testing.assert_allclose(shown(tmp_path / "a.png"), [expected], atol=0.01)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".gif", ".webp", ".pgm"])
def test_a_truncated_image_is_refused(suffix, tmp_path):
    path = tmp_path / f"cut{suffix}"
    photo(200, 200).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"cut\{suffix}: .*cut short.*; copy it again"):
        list(DenseSift().describe(path))


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}], ids=str
)
def test_a_jpeg_needs_all_its_pixels_but_not_its_end(options, tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (32, 24, 3), np.uint8)
    Image.fromarray(colours).save(path := tmp_path / "a.jpg", **options)
    content, whole = path.read_bytes(), [opened(path).gray(0.5), opened(path).color(1)]
    for missing in (1, 2):
        path.write_bytes(content[:-missing])
        np.testing.assert_array_equal(opened(path).gray(0.5), whole[0])
        np.testing.assert_array_equal(opened(path).color(1), whole[1])
    markers = [found.start() for found in re.finditer(rb"\xff[\xd0-\xda\xc4]", content)]
    for length in [*markers[:-1], *range(20, len(content) - 6, 13)]:
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"a\.jpg"):
            opened(path).gray(0.5)
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("colour", [False, True])
def test_an_image_in_memory(colour):
    gray = clouds(20, 30)
    pixels = np.dstack([gray] * 3) if colour else gray
    for given, error in ((pixels, 1e-4), (np.uint8((255 * pixels).round()), 2e-3)):
        image = media.Image.from_chunks("a", [given], Reading())
        assert image.size == (30, 20)
        np.testing.assert_allclose(image.gray(1), gray, atol=error)
        np.testing.assert_allclose(next(image.chunks())[..., 1], 255 * gray, atol=0.51)
    for wrong in (255 * pixels, pixels.ravel(), np.full((3, 3), np.nan)):
        with pytest.raises(InputError, match=r"a: .*; give"):
            media.Image.from_chunks("a", [wrong], Reading())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("Not found"), "not an image.*; save it as JPEG"),
        (lambda path: path.touch(), "not an image"),
        (lambda path: None, "No such file.*; check the path"),
        (lambda path: path.mkdir(), "check the path"),
        (lambda path: photo().convert("F").save(path, "TIFF"), "no agreed white; save it with 8"),
    ],
)
def test_what_is_no_picture_is_refused(make, message, tmp_path):
    make(tmp_path / "a.jpg")
    with pytest.raises(InputError, match=rf"a\.jpg: .*{message}"):
        opened(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    path = tmp_path / "a.png"
    photo().save(path)
    png = bytearray(path.read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    path.write_bytes(png)
    for read in (opened, shown):
        with pytest.raises(InputError, match="more than 120 megapixels; save a smaller copy"):
            read(path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_probing_decodes_nothing(suffix, tmp_path, monkeypatch):
    photo(40, 56).save(tmp_path / f"a{suffix}")
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))
    assert opened(tmp_path / f"a{suffix}").size == (56, 40)


def test_settings_survive_json():
    assert DenseSift(**json.loads(json.dumps(dataclasses.asdict(PHOW)))) == PHOW


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bin_sizes", ()),
        ("bin_sizes", 4),
        ("bin_sizes", (4, 6, 8, 0)),
        ("steps", (3, 3, 3, 2.5)),
        ("steps", (3,)),
        ("most_pixels", 10**9),
        ("least_contrast", float("nan")),
        ("least_contrast", "0"),
        ("root", "no"),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(ValueError, match=f"{name} must"):
        dataclasses.replace(PHOW, **{name: value})


def test_settings_need_no_extra():
    code = "import sys; sys.modules.update(PIL=None, cv2=None); import unburst.features.sift"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_reading_names_the_missing_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "PIL")
    with pytest.raises(extras.MissingExtraError, match=r"unburst\[vision\]"):
        opened(tmp_path / "a.jpg")
