"""Whatever a file holds, reading it gives a result or an InputError of short lines."""

import gzip
import io
import json
import os
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from recordings import sensor_recording, write_table
from sounds import RATE, clicks_and_songs, write_sound
from synthetic import descriptor_sets, write_pictures
from tampering import MODELS, entries_of, lying_npy, npy, tampered, write_zip

import unburst
from unburst import InputError, datasets
from unburst.datasets.reading import Reading
from unburst.media.sequence import Sequence

pytestmark = pytest.mark.filterwarnings(
    "ignore::unburst.InputWarning", "ignore::SyntaxWarning", "ignore::DeprecationWarning"
)
fuzz = settings(
    max_examples=int(os.environ.get("UNBURST_FUZZ", 20)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

NUMBERS = [0, -1, 1, 2, 3, 0.5, 1e-3, 1e-9, 1e-29, 1e-320, 100, 999, 10**5, 10**9, 1e29, 1e308]
VALUES = [*NUMBERS, 10**400, np.nan, np.inf, None, True, "", "txy", "video", [], [[1]], {}]
SCRAPS = [
    *(bytes([n]) for n in b"\0\t\n\r \"',.:;-|<>[]{}()&\\\xff"),
    *(b"nan", b"1e999", b"1e300", b"-1", b"9" * 30, b"9" * 5000 + b":00", b"[" * 2000, b"null"),
    *(b"\xff" * 4, b"\0" * 4, b"\xed\xa0\x80", b"\\ud800", b"../", b"path", b"time"),
]
LENGTHS = st.sampled_from([0, 1, 2, 3, 6, -1, True, 2**31, 2**39, 2**70])
TYPES = st.sampled_from(["<f8", ">f4", "|u1", "|b1", "<U0", "<U2", "|O", "<c8", "2f4", (), []])


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 4))):
        start, length = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 4, 40]))
        new = draw(st.sampled_from([b"", *SCRAPS]) | st.binary(min_size=1, max_size=2))
        stop = start + (len(new) if draw(st.booleans()) else length)
        content = content[:start] + new + content[stop:]
    return content


@st.composite
def arrays(draw):
    """An .npy file with any header, and often as many bytes as that promises."""
    shape, descr = tuple(draw(st.lists(LENGTHS, max_size=4))), draw(TYPES)
    count = min(abs(np.prod(shape, dtype=object)), 500)
    size = np.dtype(descr or "u1").itemsize
    return lying_npy(shape, descr, draw(st.sampled_from([b"\0", b"A", b"\xff"])) * count * size)


def result_or_input_error(read):
    try:
        return read()
    except InputError as error:
        lines = str(error).split("\n")
    assert all(os.sep in line and "; " in line for line in lines), "a file and a remedy each"
    return None


def descriptors(path):
    sets = list(datasets.read_descriptors(path))
    assert all(np.isfinite(x).all() for found in sets for x in found.channels.values())
    return sets, datasets.descriptor_source(path)


def sequence(path):
    found = list(Sequence.from_file(path, Reading(50)).chunks())
    assert all(np.isfinite(each.values).all() for each in found)
    assert (np.diff(np.concatenate([[], *(each.times for each in found)])) > 0).all()
    return found


def annotations(path):
    found = datasets.read_annotations(path.parent if path.suffix == ".xml" else path, "train")
    assert all(np.isfinite(e.window).all() for each in found.recordings for e in each.events)
    return found


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


X = np.arange(12, dtype=np.float32).reshape(4, 3)
TABLE = b"time,a,b\n0:00.0,1.5,2\n0:00.5,-1,3e2\n0:01.0,0,7\n"
CORNERS = "<xmin>2</xmin><ymin>3</ymin><xmax>20.5</xmax><ymax>30</ymax>"
VOC = f"<filename>b.jpg</filename><object><name>cat</name><bndbox>{CORNERS}</bndbox></object>"
VIDEO = {"subset": "training", "annotations": [{"label": "run", "segment": [1.5, 6]}]}
COCO = {
    "images": [{"id": 1, "file_name": "b.jpg", "width": 40, "height": 40}],
    "categories": [{"id": 2, "name": "cat"}],
    "annotations": [{"image_id": 1, "category_id": 2, "bbox": [2, 3, 20.5, 30]}],
}
SAMPLES = {
    "events.csv": (annotations, b"path,label,start,end,group\na.mp4,run,1.5,1:02,x\na.mp4,,,,\n"),
    "boxes.csv": (annotations, b"path;label;xmin;ymin;xmax;ymax;difficult\nb.jpg;c;1;2,5;8;9;0\n"),
    "classes.csv": (datasets.read_dataset, b'path,label\na.mp4,"a,b"\nb.jpg,cat\n'),
    "voc.xml": (annotations, f'<?xml version="1.0"?><annotation>{VOC}</annotation>'.encode()),
    "net.json": (annotations, json.dumps({"database": {"a": VIDEO}}).encode()),
    "a.txt": (annotations, b"0.5\t1.5\trun\n\\\t100\t900\n2\t2\tjump\n"),
    "a.selections.txt": (annotations, b"Begin Time (s)\tEnd Time (s)\tSpecies\n1\t2.5\towl\n"),
    "boris.csv": (annotations, b"Media file,Behavior,Start (s),Stop (s)\na.mp4,run,1,2.5\n"),
    "coco.json": (annotations, json.dumps(COCO).encode()),
    "table.csv": (sequence, TABLE),
    "table.csv.gz": (sequence, gzip.compress(TABLE, mtime=0)),
    "sequence.npy": (sequence, npy(X)),
    "plain.npy": (descriptors, npy(X)),
    "plain.npz": (descriptors, saved(lambda file: np.savez_compressed(file, des=X, t=X[0]))),
    "rows.fvecs": (descriptors, 3 * (np.int32(3).tobytes() + X[1].tobytes())),
    "tracks.features": (descriptors, 2 * (b"15\t" + b"0.5\t" * 435 + b"\n")),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_file(tmp_path, name):
    (read, content), path = SAMPLES[name], tmp_path / name
    for listed in ("a.mp4", "b.jpg"):
        (tmp_path / listed).touch()
    path.write_bytes(content)
    assert read(path)

    @fuzz
    @given(damaged(content))
    def check(content):
        path.write_bytes(content)
        result_or_input_error(lambda: read(path))

    check()


@fuzz
@given(content=arrays())
def test_any_npy_header(tmp_path, content):
    (path := tmp_path / "x.npy").write_bytes(content)
    for read in (descriptors, sequence):
        result_or_input_error(lambda read=read: read(path))


@fuzz
@given(data=st.data())
def test_any_entry_in_a_descriptor_archive(tmp_path, data):
    entries = entries_of(MODELS / "descriptors1.npz")
    name = data.draw(st.sampled_from(sorted(entries)))
    entries[name] = data.draw(arrays() | damaged(entries[name]))
    path = write_zip(tmp_path / "x.npz", entries, zipfile.ZIP_DEFLATED)
    result_or_input_error(lambda: descriptors(path))
    result_or_input_error(lambda: unburst.load(MODELS / "format2-image.unburst").classify(path))


def places(node, path=()):
    """The path to every value in some JSON."""
    children = node.items() if isinstance(node, dict) else ()
    for key, child in enumerate(node) if isinstance(node, list) else children:
        yield from [(*path, key), *places(child, (*path, key))]


def check_tampered_model(source, given_input, folder):
    entries = entries_of(source)
    keys = list(places(json.loads(entries.pop("model.json"))))
    in_header = st.tuples(st.sampled_from(keys), st.sampled_from(VALUES))
    names = st.sampled_from(sorted(entries))
    filled = st.tuples(names, st.sampled_from(NUMBERS)).map(
        lambda pair: (pair[0], np.full(np.load(io.BytesIO(entries[pair[0]])).shape, pair[1]))
    )

    @fuzz
    @given((in_header | filled | st.tuples(names, arrays())) | damaged(source.read_bytes()))
    def check(change):
        if isinstance(change, bytes):
            (path := folder / "model").write_bytes(change)
        else:
            path = tampered(source, folder / "model", dict([change]))
        if model := result_or_input_error(lambda: unburst.load(path)):
            result_or_input_error(lambda: model.predict(given_input))

    check()


# Absurd weights may overflow, which harms nothing but the scores.
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["1-sequence", "2-descriptors", "2-image", "3", "5-views"])
def test_tampered_model(sensors, tmp_path, name):
    given_input = write_table(tmp_path / "new.csv", *sensor_recording(9, events=1)[:2])
    if name == "2-image":
        given_input = write_pictures(tmp_path, 1, seed=5) / "up" / "0.png"
    elif name == "2-descriptors":
        np.save(given_input := tmp_path / "new.npy", descriptor_sets(1, seed=5)[0][0])
    elif name == "5-views":
        given_input = write_sound(tmp_path / "new.wav", clicks_and_songs(9)[0][: 3 * RATE], RATE)
    source = sensors / "model.unburst" if name == "3" else MODELS / f"format{name}.unburst"
    check_tampered_model(source, given_input, tmp_path)
