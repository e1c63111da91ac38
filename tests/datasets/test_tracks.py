"""Pose tracks as SLEAP, DeepLabCut and SimBA save them."""

import json
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest

from unburst.datasets import InputError, list_files
from unburst.datasets import samples as pieces
from unburst.datasets.reading import Reading
from unburst.datasets.tables import cells, open_samples

NODES = ["Nose", "ear", "tail base"]
FRAMES = 60
POINTS = np.random.default_rng(0).random((FRAMES, 2, len(NODES), 3)).round(3)  # x, y and score
ONE = [f"{node}.{axis}" for node in ("nose", "ear", "tail_base") for axis in "xy"]


@pytest.fixture(autouse=True, params=[7, 1 << 16])
def size_of_pieces(request, monkeypatch):
    monkeypatch.setattr(pieces, "ROWS_AT_A_TIME", request.param)
    monkeypatch.setattr(cells, "_CHARACTERS_AT_A_TIME", 50 * request.param)


def read(path, channels=None):
    samples = pickle.loads(pickle.dumps(open_samples(path, Reading(rate=25))))
    times, values = map(np.concatenate, zip(*samples.chunks(channels), strict=True))
    return samples.channels, times, values


def write_csv(path, instances):
    """Each instance is a frame, an animal's number, and its track's name."""
    names = [f"{node}.{axis}" for node in NODES for axis in ("x", "y", "score")]
    rows = [(track, frame, 0.9, *POINTS[frame, n].ravel()) for frame, n, track in instances]
    table = pd.DataFrame(rows, columns=["track", "frame_idx", "instance.score", *names])
    table.to_csv(path := path / "a.csv", index=False)
    return path


def write_analysis(path, instances):
    tracks = sorted({track for _, _, track in instances})
    points = np.full((FRAMES, len(tracks), len(NODES), 3), np.nan)
    for frame, n, track in instances:
        points[frame, tracks.index(track)] = POINTS[frame, n]
    with h5py.File(path := path / "a.analysis.h5", "w") as file:
        file["node_names"], file["track_names"] = np.bytes_(NODES), np.array(tracks, "S9")
        file["tracks"] = points[..., :2].transpose(1, 3, 2, 0)
        file["point_scores"] = points[..., 2].transpose(1, 2, 0)
    return path


def write_project(path, instances, by_hand=()):
    """The nodes and the frames are listed in another order than their own, as SLEAP may."""
    tracks = sorted({track for _, _, track in instances} - {""})
    frames = sorted({frame for frame, _, _ in instances}, reverse=True)
    point = [("x", "f8"), ("y", "f8"), ("visible", "?"), ("complete", "?"), ("score", "f8")]
    fields = "instance_type", "frame_id", "track", "point_id_start"
    with h5py.File(path := path / "a.slp", "w") as file:
        rows = []
        for kind, table, listed in ((0, "points", by_hand), (1, "pred_points", instances)):
            points = [(x, y, True, False, s) for f, n, _ in listed for x, y, s in POINTS[f, n]]
            file[table] = np.array(points, point)
            rows += [
                (kind, frames.index(frame), tracks.index(track) if track else -1, k * len(NODES))
                for k, (frame, _, track) in enumerate(listed)
            ]
        file["instances"] = np.array(rows, [(name, "i8") for name in fields])
        file["frames"] = np.array(
            [(n, 0, frame) for n, frame in enumerate(frames)],
            [("frame_id", "u8"), ("video", "u4"), ("frame_idx", "u8")],
        )
        file["tracks_json"] = np.array([json.dumps([0, track]) for track in tracks], "S20")
        skeleton = {"nodes": [{"id": 2}, {"id": 1}, {"id": 0}]}
        nodes = [{"name": node} for node in NODES[::-1]]
        metadata = file.create_group("metadata")
        metadata.attrs["json"] = np.bytes_(json.dumps({"skeletons": [skeleton], "nodes": nodes}))
    return path


every_form = pytest.mark.parametrize("write", [write_csv, write_analysis, write_project])
listing_forms = pytest.mark.parametrize("write", [write_csv, write_project])


@every_form
@pytest.mark.parametrize("track", ["", "track_0"])
@pytest.mark.parametrize("frames", [range(FRAMES), range(31, FRAMES), [*range(3, 9), 20, 21, 50]])
def test_a_frame_number_is_the_clock_of_the_video(tmp_path, write, track, frames):
    path = write(tmp_path, [(frame, 0, track) for frame in frames])
    channels, times, values = read(path)
    assert list(channels) == ONE
    np.testing.assert_allclose(times, np.array(frames) / 25)
    np.testing.assert_array_equal(values, POINTS[frames, 0, :, :2].reshape(len(frames), -1))
    np.testing.assert_array_equal(read(path, ["ear.score"])[2][:, 0], POINTS[frames, 0, 1, 2])


@every_form
@pytest.mark.parametrize("present", [range(FRAMES), range(0, FRAMES, 9), [FRAMES - 1]])
def test_rows_in_one_frame_are_animals(tmp_path, write, present):
    rows = [(f, n, "fm"[n]) for f in range(FRAMES) for n in (1, 0) if not n or f in present]
    channels, times, values = read(write(tmp_path, rows))
    assert list(channels) == [f"{animal}_{name}" for animal in "fm" for name in ONE]
    expected = POINTS[..., :2].copy()
    expected[~np.isin(range(FRAMES), present), 1] = np.nan
    np.testing.assert_allclose(times, np.arange(FRAMES) / 25)
    np.testing.assert_array_equal(values, expected.reshape(FRAMES, -1))


@every_form
def test_tracks_that_never_meet_are_one_animal(tmp_path, write):
    channels, _, values = read(write(tmp_path, [(f, 0, f"t{f // 25}") for f in range(FRAMES)]))
    assert list(channels) == ONE
    np.testing.assert_array_equal(values, POINTS[:, 0, :, :2].reshape(FRAMES, -1))


@listing_forms
def test_a_stray_instance_without_a_track_is_left_out(tmp_path, write):
    rows = sorted([(f, 0, "mouse") for f in range(FRAMES)] + [(0, 1, ""), (40, 1, "")])
    channels, _, values = read(write(tmp_path, rows))
    assert list(channels) == ONE
    np.testing.assert_array_equal(values, POINTS[:, 0, :, :2].reshape(FRAMES, -1))


@listing_forms
@pytest.mark.parametrize(
    ("track", "message"),
    [
        (lambda f, n: "", "several rows have frame 30, and no track"),
        (lambda f, n: "same", "several rows have frame 30, and no track"),
        (lambda f, n: f"t{n * (f // 10)}", "4 tracks, but at most 2 in one frame"),
    ],
)
def test_animals_that_cannot_be_told_apart_are_refused(tmp_path, write, track, message):
    rows = [(f, n, track(f, n)) for f in range(FRAMES) for n in range(1 + (f >= 30))]
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, rows))


def test_a_corrected_instance_replaces_its_prediction(tmp_path):
    path = write_project(tmp_path, [(f, 0, "m") for f in range(FRAMES)], by_hand=[(5, 1, "m")])
    values = read(path, ["nose.x", "nose.score"])[2]
    assert values[4:6].tolist() == [POINTS[4, 0, 0, ::2].tolist(), [POINTS[5, 1, 0, 0], 1]]


@pytest.mark.parametrize("empty", [1, 20, 55])
def test_rows_of_frames_without_an_animal(tmp_path, empty):
    path = write_csv(tmp_path, [(f, 0, "track_0") for f in range(empty, FRAMES)])
    header, *rows = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, *(f",{f}{',' * 10}\n" for f in range(empty)), *rows]))
    channels, times, values = read(path)
    assert (list(channels), np.isnan(values).sum()) == (ONE, empty * len(ONE))
    np.testing.assert_allclose(times, np.arange(FRAMES) / 25)


@pytest.mark.parametrize("first", [0, 30])
def test_simbas_likelihoods_and_behaviours_are_no_channels(tmp_path, first):
    names = [f"{node}_1_{axis}" for node in ("nose", "ear", "tail") for axis in "xyp"]
    table = pd.DataFrame(POINTS[:, 0].reshape(FRAMES, -1), columns=names)
    table.assign(groom=np.arange(FRAMES) // 9 % 2, attack=0)[first:].to_csv(tmp_path / "a.csv")
    channels, times, _ = read(tmp_path / "a.csv")
    assert (list(channels), times[0]) == ([n for n in names if n[-1] != "p"], first / 25)


def deeplabcut_table(animals):
    levels = [["net"], *([animals] if animals else []), NODES, ["x", "y", "likelihood"]]
    names = ["scorer", *(["individuals"] if animals else []), "bodyparts", "coords"]
    values = POINTS[:, : len(animals) or 1].reshape(FRAMES, -1)
    return pd.DataFrame(values, columns=pd.MultiIndex.from_product(levels, names=names))[10:]


def write_like_pandas(path, table, layout, labels=None):
    with h5py.File(path, "w") as file:
        group = file.create_group("df_with_missing")
        group.attrs["pandas_type"] = layout
        if layout == "frame_table":
            kind = [("index", "i8"), ("values_block_0", "f8", table.shape[1])]
            group["table"] = np.array(list(zip(table.index, table.to_numpy(), strict=True)), kind)
            pickled = pickle.dumps(labels or list(table.columns), protocol=0)
            group["table"].attrs["values_block_0_kind"] = np.bytes_(pickled)
            return
        group["axis1"], group["block0_values"] = table.index.to_numpy(), table.to_numpy()
        group.attrs.update(nblocks=1, block0_items_nlevels=table.columns.nlevels)
        for n, level in enumerate(table.columns.levels):
            group[f"block0_items_level{n}"] = np.bytes_(list(level))
            group[f"block0_items_label{n}"] = table.columns.codes[n]


@pytest.mark.parametrize("layout", ["frame", "frame_table"])
@pytest.mark.parametrize("animals", [[], ["resident", "intruder"]])
def test_deeplabcuts_hdf5_file_gives_what_its_csv_file_gives(tmp_path, animals, layout):
    table = deeplabcut_table(animals)
    table.to_csv(tmp_path / "a.csv")
    write_like_pandas(tmp_path / "a.h5", table, layout)
    np.testing.assert_equal(read(tmp_path / "a.h5"), read(tmp_path / "a.csv"))
    assert read(tmp_path / "a.h5")[1][0] == 10 / 25
    assert [each.path.name for each in list_files([tmp_path])] == ["a.csv"]


def test_a_pickle_in_an_hdf5_file_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    write_like_pandas(tmp_path / "a.h5", deeplabcut_table([]), "frame_table", [Trap()])
    with pytest.raises(InputError, match="holds no tracks"):
        read(tmp_path / "a.h5")
    assert not (tmp_path / "ran").exists()


def test_other_and_damaged_hdf5_files_are_refused(tmp_path):
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file["layer"] = POINTS
    with pytest.raises(InputError, match=r"weights\.h5: holds no tracks of SLEAP or DeepLabCut"):
        read(tmp_path / "weights.h5")
    path = write_analysis(tmp_path, [(0, 0, "a")])
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match=r"analysis\.h5: not a readable HDF5 file"):
        read(path)
