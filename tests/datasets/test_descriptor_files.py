import gzip
import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from unburst.datasets import (
    Descriptors,
    InputError,
    densetrack,
    descriptor_files,
    descriptor_source,
    descriptors,
    is_densetrack,
    read_descriptors,
    settle_axes,
    write_descriptors,
)

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.arange(60, dtype=np.float32).reshape(15, 4)
# Format 1, spelled out as users' files have it. Never change this to suit the reader.
FORMAT_1 = {
    "unburst_format": 1,
    "axes": "xy",
    "extent": [64.0, 60.0],
    "positions": ROWS[:, :2],
    "channel_sift": ROWS.astype(np.uint8),
    "channel_colour": ROWS[:, 1:].astype(np.float16),
    "source": '{"step": "é"}',
}


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(descriptor_files, "VALUES_AT_A_TIME", 24)
    monkeypatch.setattr(descriptors, "VALUES_AT_A_TIME", 24)
    monkeypatch.setattr(densetrack, "_ROWS_AT_A_TIME", 2)


def read(path, axes=None):
    first, *_ = sets = list(read_descriptors(path, axes))
    assert {(part.axes, part.extent) for part in sets} == {(first.axes, first.extent)}
    channels = {name: np.concatenate([s.channels[name] for s in sets]) for name in first.channels}
    return first._replace(channels=channels, positions=np.concatenate([s.positions for s in sets]))


def save(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def npz(**arrays):
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def fvecs(rows):
    return np.insert(rows.astype("<f4").view("<i4"), 0, rows.shape[1], axis=1).tobytes()


def tracks(width=436):
    lines = []
    for frame, x, y in [(15, 40, 30), (20, 80, 12), (59, 16, 60)]:
        scaled = [x / 160, y / 120, (frame - 7.5) / 100][: width - 433]
        numbers = [x, y, 1, 1, 9, 1, *scaled, *range(426)]
        lines.append(f"{frame}\t" + "".join(f"{number:.6f}\t" for number in numbers) + "\n")
    return "".join(lines).encode()


def vast():
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**11, 128)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return buffer.getvalue() + bytes(512)


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        file.writestr("x.npy", content)
    return buffer.getvalue()


SETS = {
    "plain.npy": npy(ROWS),
    "half.NPY": npy(ROWS.astype(np.float16)),
    "bytes.npy": npy(ROWS.astype(np.uint8)),
    "big-endian.npy": npy(ROWS.astype(">f4")),
    "fortran.npy": npy(np.asfortranarray(ROWS[None])),
    "batch.npy": npy(ROWS[None]),
    "only.npz": npz(x=ROWS, times=np.arange(15), label="cat"),
    "named.npz": npz(keypoints=ROWS[:, :2], descriptors=ROWS, meta={"never": "unpickled"}),
    "a.fvecs": fvecs(ROWS),
}


@pytest.mark.parametrize("name", SETS)
def test_set_as_people_save_it(name):
    found = read(save(name, SETS[name]))
    assert_array_equal(found.channels["descriptors"], ROWS, strict=True)
    assert (found.axes, found.extent, found.positions.shape) == ("", (), (15, 0))
    assert len(list(read_descriptors(name))) == 3
    assert_array_equal(read(name, "T, C").positions[:, 0], np.arange(15) + 0.5)


def test_float64_keeps_its_precision():
    rows = ROWS.astype(float) + 1e9
    assert_array_equal(read(save("a.npy", npy(rows))).channels["descriptors"], rows)


@pytest.mark.parametrize("axes", ["ct", "chw", "hwc", "tchw", "cthw", "thwc", "tnc", "nwhc"])
def test_each_descriptor_lies_where_it_came_from(axes):
    lengths = {"c": 3, "t": 7, "h": 4, "w": 5, "n": 2}
    cells = dict(zip(axes, np.indices([lengths[letter] for letter in axes]), strict=True))
    # Each descriptor spells out its own x, y and t.
    array = np.choose(cells["c"], [cells.get(letter, 0) for letter in "wht"]) + 0.5
    found = read(save("a.npy", npy(array[None])), axes)
    known = [n for n, letter in enumerate("wht") if letter in axes]
    assert found.axes == "".join("xyt"[n] for n in known)
    assert found.extent == tuple((5, 4, 7)[n] for n in known)
    assert len(found.positions) == array.size // 3
    assert_array_equal(found.positions, found.channels["descriptors"][:, known])


def shaped(shapes):
    return [save(f"{n}.npy", npy(np.zeros(shape, bool))) for n, shape in enumerate(shapes)]


@pytest.mark.parametrize(
    ("shapes", "axes"),
    [
        ([(30, 8), (1, 8), (1, 5, 8), (0,)], "nc"),
        ([(8, 30), (8, 25)], "cn"),
        ([(1, 32, 7, 7), (32, 7, 7)], "chw"),
        ([(32, 4, 9), (32, 9, 4)], "chw"),
        ([(7, 7, 32), (1, 1, 32)], "hwc"),
        ([(1, 32, 7, 7), (3, 32, 7, 7)], "nchw"),
        ([(32, 2, 7, 7), (32, 3, 7, 7)], "cnhw"),
        ([(16, 7, 7, 32)], "nhwc"),
        ([], None),
    ],
)
def test_shapes_settle_the_axes(shapes, axes):
    assert settle_axes([*shaped(shapes), "a.fvecs", save("own.npz", npz(**FORMAT_1))]) == axes


@pytest.mark.parametrize(
    ("shapes", "axes", "message"),
    [
        ([(32, 4, 9)], None, "name them with --axes"),
        ([(7, 7, 7)], None, "name them with --axes"),
        ([(16, 49, 32), (20, 49, 32)], None, "name them with --axes"),
        ([(16, 32, 7, 7)], None, "name them with --axes"),
        ([(32,)], None, "name them with --axes"),
        ([(30, 8), (25, 9)], None, r"1.npy: shape \(25, 9\) does not go with"),
        ([(30, 8), (8, 7, 7)], None, "1.npy: .* does not go with"),
        ([(2, 8, 7, 7)], "chw", "0.npy: .* does not fit"),
        *(([], axes, "its own letter") for axes in ("", "tt", "hc", "tcc", "td")),
    ],
)
def test_doubtful_axes_are_refused(shapes, axes, message):
    with pytest.raises(InputError, match=message):
        settle_axes(shaped(shapes), axes)


def test_single_vector():
    assert_array_equal(read(save("a.npy", npy(ROWS[1])), "c").channels["descriptors"], ROWS[1:2])


@pytest.mark.parametrize(
    ("name", "content", "width"),
    [("a.npy", npy(ROWS[:0]), 4), ("a.npy", npy([]), 0), ("a.fvecs", b"", 0), ("a.txt", b"", 192)],
    ids=range(4),
)
def test_no_descriptors_give_one_empty_set(name, content, width):
    (found,) = read_descriptors(save(name, content), "tc")
    assert list(found.channels.values())[-1].shape == (0, width)
    assert found.positions.shape == (0, len(found.extent))


@pytest.mark.parametrize(("width", "extent"), [(436, (160, 120, 100)), (433, (80, 60, 60))])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a.txt", bytes),
        ("a.gz", gzip.compress),
        ("a.txt", lambda text: text.replace(b"15\t", b"1.5e+01\t")),
        ("a.features", lambda text: text.replace(b"\t\n", b"\n").replace(b"\t", b" ").strip()),
        ("a.txt", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")),
    ],
)
def test_densetrack(width, extent, name, change):
    found = read(save(name, change(tracks(width))))
    assert is_densetrack(name)
    assert (found.axes, found.extent) == ("xyt", extent)
    assert found.positions.tolist() == [[40, 30, 7.5], [80, 12, 12.5], [16, 60, 51.5]]
    spans = {key: (values[2, 0], values.shape[1]) for key, values in found.channels.items()}
    assert spans == {"shape": (0, 30), "hog": (30, 96), "hof": (126, 108), "mbh": (234, 192)}


@pytest.mark.parametrize(
    "line", [b"0\t" * 435 + b"Time", b"0.5\t" * 436, b"word " * 436], ids=range(3)
)
def test_other_wide_text_is_not_densetrack(line):
    assert not is_densetrack(save("a.txt", line))


def test_real_files(data, monkeypatch):
    monkeypatch.undo()
    found = read(data / "formats/densetrack/densetrack_v1.2.txt.gz")
    assert (len(found.positions), found.extent) == (2092, (160, 120, 360))
    # Each third of a track is the mean of five unit vectors.
    for name, bins in (("hog", 8), ("hof", 9), ("mbh", 8)):
        norms = np.linalg.norm(found.channels[name].reshape(-1, 4 * bins), axis=1)
        assert 0.9 < np.median(norms) <= norms.max() < 1.001
    for path in (data / "formats/densetrack").glob("*.txt"):
        assert is_densetrack(path)
        assert read(path).channels["mbh"].shape == (60, 192)
    assert read(data / "formats/siftsmall_query.fvecs").channels["descriptors"].shape == (100, 128)


WITH_NAN = np.where(ROWS == 53, np.nan, ROWS)
FAULTS = [
    ("a.npy", npy(WITH_NAN), r"row 13, column 1 \(from 0\): nan"),
    ("a.npy", npy(np.full((2, 2), np.inf, np.float16)), "row 0, column 0 .*: inf"),
    ("a.npy", npy(ROWS)[:-1], "cut short"),
    ("a.npy", npy(ROWS)[:40], "header"),
    ("a.npy", npy(ROWS) * 2, "one array in each file"),
    ("a.npy", vast(), "cut short"),
    ("a.npy", npy({"a": 1}), "pickled"),
    ("a.npy", npy(ROWS * 1j), "real numbers"),
    ("a.npy", npy(ROWS[:, :0]), "has no c"),
    ("a.npz", zipped(vast()), "cut short"),
    ("a.npz", npz(x=ROWS)[:-30], "cut short"),
    ("a.npz", npz(rgb=ROWS, flow=ROWS), r"which of the arrays \['rgb', 'flow'\]"),
    ("a.npz", npz(**FORMAT_1 | {"unburst_format": 2}), "format 2.*upgrade"),
    ("a.npz", npz(**FORMAT_1 | {"axes": "xyt"}), "do not agree"),
    ("a.npz", npz(**FORMAT_1 | {"axes": 1}), "'axes' is missing or of the wrong type"),
    ("a.npz", npz(**FORMAT_1 | {"extent": [9, 9]}), "outside the extent"),
    ("a.npz", npz(**FORMAT_1 | {"channel_sift": ROWS[1:]}), "one row for each position"),
    ("a.npz", npz(**FORMAT_1 | {"channel_sift": WITH_NAN}), "row 13"),
    ("a.fvecs", fvecs(WITH_NAN), "row 13"),
    ("a.fvecs", fvecs(ROWS)[:-4], "cut short"),
    ("a.fvecs", b"\xff\xff\xff\x7f" + bytes(8), "cut short"),
    ("a.fvecs", fvecs(ROWS) + fvecs(np.ones((1, 9))), "row 15 .*9 numbers, not 4"),
    ("a.txt", tracks().replace(b"0.515000", b"-nan"), "line 3: '-nan'"),
    ("a.txt", tracks().replace(b".", b","), "line 1: '40,000000'"),
    ("a.txt", tracks()[:-100], "line 3: 427 columns"),
    ("a.txt", tracks()[:-5], "line 3: cut short"),
    ("a.txt", b"time\tx\n0\t1\n", "line 1: 2 columns"),
    ("a.gz", gzip.compress(tracks())[:-20], "damaged"),
    ("a.jpg", b"", "not descriptors"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=range(len(FAULTS)))
def test_fault_is_named(name, content, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        read(save(name, content))


def test_format_1_is_read_and_written():
    found = read(save("old.npz", npz(**FORMAT_1)), "chw")
    assert (list(found.channels), found.axes, found.extent) == (["sift", "colour"], "xy", (64, 60))
    write_descriptors(read_descriptors("old.npz"), "new.npz", descriptor_source("old.npz"))
    with np.load("new.npz") as written:
        assert set(written) == set(FORMAT_1)
        for key, value in FORMAT_1.items():
            assert_array_equal(written[key], np.asarray(value), strict=True)


@pytest.mark.parametrize("rows", [ROWS[:0], np.asfortranarray(ROWS), ROWS[::2, ::3]])
def test_round_trip_without_positions_or_source(rows):
    part = Descriptors({"file": rows}, np.empty((len(rows), 0), np.float32), "", ())
    write_descriptors([part, part], "a.npz")
    assert_array_equal(read("a.npz").channels["file"], np.vstack([rows, rows]), strict=True)
    assert descriptor_source("a.npz") is None


def test_sets_that_differ_are_not_written(tmp_path):
    part = Descriptors({"a": ROWS}, ROWS[:, :1], "t", (60,))
    with pytest.raises(ValueError, match="differ only in rows"):
        write_descriptors([part, part._replace(channels={"a": ROWS[:, 1:]})], "a.npz")
    assert not list(tmp_path.iterdir())
