"""Past each limit of docs/reference/limits.md, the refusal comes before the allocation."""

import gzip
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from footage import opened
from PIL import Image
from recordings import sensor_recording, sliding_band, texture, write_video
from scenes import write_photos
from tampering import MODELS, entries_of, lying_npy, npy, tampered, write_zip

import unburst
from unburst import InputError, Localizer, Trajectories
from unburst.datasets import arrays, capacity, read_annotations, read_descriptors
from unburst.datasets.reading import Reading
from unburst.localization.limits import Limits, all_windows, count_windows
from unburst.media.opening import open_file
from unburst.media.video import container

SEQUENCE, VIDEO, FUSED, IMAGE = (
    MODELS / f"format{name}.unburst"
    for name in ("1-sequence", "1-video", "2-descriptors", "2-image")
)
LOAD = unburst.load  # imported before any memory is traced


@contextmanager
def refused(message, megabytes=10):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message) as caught:
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()
    assert len(str(caught.value).splitlines()) == 1
    assert len(str(caught.value)) < 500


def sparse_file(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(len(start) + size)
    return path


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (SEQUENCE, {"means.npy": lying_npy((10**9, 1))}, "cut short"),
        (SEQUENCE, {"means.npy": lying_npy((10**9, 0))}, r"means is \(1000000000, 0\)"),
        (SEQUENCE, {"means.npy": np.ones((8, 8), np.int8)}, "of int8"),
        (SEQUENCE, {"means.npy": lying_npy("(" * 3000)}, "no NumPy header"),
        (SEQUENCE, {"model.json": b"[" * 100_000}, "recursion"),
        (SEQUENCE, {"model.json": b" " * 20_000_001}, "larger than 20 MB"),
        (SEQUENCE, {"sizes.npy": np.full((2, 2), 2**50)}, "sizes are"),
        (SEQUENCE, {("threshold",): "long\n" * 10**4}, "threshold must be"),
        (SEQUENCE, {("cell_seconds",): 1e-320}, "must lie in"),
        (SEQUENCE, {("extractor", "steps"): 10**9}, "steps must be"),
        (SEQUENCE, {("extractor", "channels"): ["a", "a"]}, "repeated"),
        (SEQUENCE, {("window_axes",): "txy"}, "its axes are"),
        (VIDEO, {("extractor", "rate"): 10**400}, "too large"),
        (FUSED, {"bias.npy": np.full(3, 1e308)}, "bias exceeds"),
        (FUSED, {"words.dual.npy": np.ones((3, 0))}, "words.dual is"),
        (FUSED, {"fisher.0.axes.npy": np.ones((6, 7))}, "axes has shape"),
        (IMAGE, {("extractor", "steps"): [1] * 65}, "1 to 64"),
        (IMAGE, {("classes",): ["x" * 10**5] + [""] * 10**4}, "its classes"),
        (IMAGE, {("parts", "fisher", "plan_of"): ["x" * 10**5] + [0] * 10**4}, "convert"),
        (IMAGE, {("parts", "fisher", "levels"): [[1, 1], [1, 500], [500, 1]]}, "its pyramid"),
        (IMAGE, {("parts", "fisher", "mirror"): True}, "only video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_model_that_asks_too_much(tmp_path, model, changes, message):
    path = tampered(model, tmp_path / "bad", changes)
    with refused(f"bad: not an unburst model.*{message}"):
        LOAD(path)


def test_parts_must_cover_the_window(sensors, tmp_path):
    """Otherwise a kernel would read past the end of its table."""
    with np.load(model := sensors / "model.unburst") as saved:
        changes = {"rescoring.shares.npy": saved["rescoring.shares"] / 4}
    with refused("its parts are"):
        LOAD(tampered(model, tmp_path / "bad", changes))


def test_overlapping_entries(tmp_path):
    with zipfile.ZipFile(write_zip(tmp_path / "bad", entries_of(FUSED)), "a") as archive:
        archive.filelist += 100 * archive.filelist
        archive.comment = b"so that the directory is written again"
    with refused("entries overlap"):
        LOAD(tmp_path / "bad")


def test_model_size(tmp_path, monkeypatch):
    model = LOAD(SEQUENCE)
    monkeypatch.setattr(capacity, "MOST_BYTES", 1000)
    for action in (lambda: LOAD(SEQUENCE), lambda: model.save(tmp_path / "copy")):
        with refused("the model would take.*fewer components"):
            action()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "seconds", "longest", "message"),
    [
        ("format 1", 1e-9, 30, "more than 2,000,000,000 cells"),
        ("format 1", 1e-5, 10**6, "windows at a time"),
        ("format 4", 1e-9, 30, "more than 2,000,000,000 cells"),
    ],
)
def test_cells_and_windows_in_time(sensors, tmp_path, name, seconds, longest, message):
    np.save(table := tmp_path / "new.npy", sensor_recording(9, events=1)[1])
    source = SEQUENCE if name == "format 1" else sensors / "model.unburst"
    changes = {("cell_seconds",): seconds, "sizes.npy": np.array([[1, longest]] * 2)}
    model = LOAD(tampered(source, tmp_path / "bad", changes))
    with refused(f"new.npy: .*{message}"):
        model.predict(table, 50)


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes")
    manifest = write_photos(folder / "train.csv", range(2))
    Localizer(components=8, dimensions=12).fit(manifest).save(folder / "model")
    return folder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({("cell_side",): 1e-29}, "cells are more than 2,000,000"),
        ({("extractor", "zoom"): 1e200}, "zoom must lie in"),
        (
            {("cell_side",): 0.12, "sizes.npy": np.array([[1, 1, 1700, 1000]] * 2)},
            "windows at a time",
        ),
        (
            {
                ("extractor", "zoom"): 12,
                ("extractor", "steps"): [1] * 7,
                ("extractor", "bin_sizes"): [2] * 7,
                ("cell_side",): 10,
            },
            "descriptors would take",
        ),
    ],
)
def test_boxes_that_ask_too_much(boxes, tmp_path, changes, message):
    in_pixels = {("relative",): False, ("extractor", "relative"): False, ("extractor", "zoom"): 1}
    path = tampered(boxes / "model", tmp_path / "bad", in_pixels | changes)
    with refused(message):
        LOAD(path).predict(boxes / "train0.png")


def test_a_table_is_measured_before_training_and_before_search(boxes, monkeypatch):
    with refused(r"train0.png: .* cells of 1,052,929 numbers would take [\d.]+ GB"):
        monkeypatch.setattr(capacity, "MOST_BYTES", 10**9)
        Localizer(components=4096, dimensions=128).fit(boxes / "train.csv")
    # With a smaller vocabulary, the descriptors would reach the limit before the table does.
    model = Localizer(components=128, dimensions=64).fit(boxes / "train.csv")
    facts = open_file(boxes / "train0.png", None, Reading())
    table = 4 * np.prod([*model.model.views[0].encoder.cells.grid(facts).shape, 129, 129])
    monkeypatch.setattr(capacity, "MOST_BYTES", table)
    with refused("train0.png: .* cells of 16,641 numbers would take"):
        model.predict(facts.path)
    monkeypatch.setattr(capacity, "MOST_BYTES", 2 * table)
    assert model.predict(facts.path)


@pytest.mark.parametrize("shape", [(500,), (40, 30), (30, 12, 12)])
def test_windows_are_counted_without_listing_them(shape):
    ends = np.array([[2, 9], [4, 12]])[..., None].repeat(len(shape), axis=2)
    limits = Limits(ends[:, 0], ends[:, 1], np.array([[0, np.inf]] * 2))
    listed = sum(allowed.sum() for _, allowed in all_windows(limits, shape, range(shape[0]), 0.3))
    assert count_windows(limits, shape, 0.3) == pytest.approx(listed, rel=0.15)


def test_descriptors_of_an_image(tmp_path):
    settings = {"bin_sizes": [2] * 64, "steps": [1] * 64, "most_pixels": 10**8}
    model = LOAD(tampered(IMAGE, tmp_path / "bad", {("extractor",): settings}))
    Image.new("1", (1000, 1000)).save(tmp_path / "a.png")
    with refused("a.png: 64,000,000 descriptors would take"):
        model.predict(tmp_path / "a.png")


def test_tracks_of_a_video(tmp_path):
    clip = write_video(tmp_path / "v.mp4", sliding_band(3))
    model = LOAD(tampered(VIDEO, tmp_path / "bad", {("extractor", "short_side"): 100_000}))
    with refused("v.mp4: tracking in frames of 15,000.0 megapixels"):
        model.predict(clip)
    clip = write_video(tmp_path / "large.mp4", [np.zeros((400, 400), np.uint8)] * 2)
    with refused("large.mp4: tracking in frames of 0.2 megapixels"):
        next(Trajectories(short_side=None, stride=1, steps=100).describe(clip))


def test_pixels_of_a_frame(tmp_path):
    header = b"YUV4MPEG2 W12000 H12000 F25:1 Cmono\nFRAME\n"
    with refused("vast.avi: frames of more than 70 megapixels"):
        LOAD(VIDEO).predict(sparse_file(tmp_path / "vast.avi", header, 100))


def test_frames_that_grow_after_the_header(tmp_path, monkeypatch):
    parts = [
        write_video(tmp_path / "v.ts", [texture(0, n, n)] * 40).read_bytes() for n in (32, 256)
    ]
    (tmp_path / "v.ts").write_bytes(b"".join(parts))
    assert len(list(opened(tmp_path / "v.ts").frames(32, "gray"))) == 80
    monkeypatch.setattr(container, "MOST_PIXELS", 10_000)
    with refused("v.ts: "):
        list(opened(tmp_path / "v.ts").frames(32, "gray"))


@pytest.mark.parametrize(
    ("shape", "axes", "message"),
    [
        ((2, 2 * 10**8), "nc", "200,000,000 numbers in one row"),
        ((1000, 3 * 10**6), "ct", "more than 2 GB in an order"),
    ],
)
def test_array_that_cannot_be_read_in_pieces(tmp_path, shape, axes, message):
    path = sparse_file(tmp_path / "x.npy", lying_npy(shape, "|u1"), np.prod(shape))
    with refused(message):
        next(read_descriptors(path, axes))


@pytest.mark.parametrize(
    ("name", "start", "compression", "message"),
    [
        ("axes", lying_npy((), "<U5000000"), zipfile.ZIP_DEFLATED, "'axes' is too long"),
        ("axes", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", zipfile.ZIP_DEFLATED, "no NumPy header"),
        ("other", lying_npy((20 * 10**6,), "|u1"), zipfile.ZIP_BZIP2, "not compressed as by"),
    ],
    ids=["text", "header", "bzip2"],
)
def test_archive_that_inflates(tmp_path, name, start, compression, message):
    entries = entries_of(MODELS / "descriptors1.npz") | {f"{name}.npy": start + bytes(20 * 10**6)}
    path = write_zip(tmp_path / "x.npz", entries, compression)
    with refused(message):
        next(read_descriptors(path))


def test_arrays_in_an_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_MOST_ARRAYS", 2)
    path = write_zip(tmp_path / "x.npz", {f"{n}.npy": npy([n]) for n in range(3)})
    with refused("more than 2 arrays"):
        next(read_descriptors(path))


def test_sequences(tmp_path):
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"time,a\n" + b"," * 20 * 10**6, 1))
    (tmp_path / "wide.csv").write_text("time," + ",".join(map(str, range(20_000))))
    sparse_file(tmp_path / "long.npy", lying_npy((10**9, 1), "|u1"), 10**9)
    for name, message in (
        ("line.csv.gz", "a line has more than 500,000"),
        ("wide.csv", "more than 20,000 columns"),
        ("long.npy", "1,000,000,000 rows are more than"),
    ):
        with refused(f"{name}: {message}"):
            LOAD(SEQUENCE).predict(tmp_path / name, 50)
    sparse_file(tmp_path / "long.npy", lying_npy((10**8, 2), "|u1"), 2 * 10**8)
    with refused("long.npy: it lasts more than 2,000,000 cells"):
        Localizer().fit([tmp_path / "long.npy"], [[("shake", 3, 5)]], rate=50)


@pytest.mark.parametrize(
    ("name", "start", "size", "message"),
    [
        ("a.xml", b"<annotation>", 21 * 10**6, "larger than 20 MB"),
        ("a.xml", b'<!DOCTYPE a [<!ATTLIST b c CDATA "d">]><annotation>', 0, "or attribute"),
        ("a.xml", b'<!DOCTYPE a [<!ENTITY b SYSTEM "a.jpg">]><annotation>', 0, "an entity"),
        ("a.json", b"{", 101 * 10**6, "larger than 100 MB"),
    ],
)
def test_annotations(tmp_path, name, start, size, message):
    path = sparse_file(tmp_path / name, start, size)
    (tmp_path / "a.jpg").touch()
    with refused(f"{name}: .*{message}"):
        read_annotations(tmp_path if name == "a.xml" else path, "train")
