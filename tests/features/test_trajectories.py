import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from recordings import sliding_band, texture, write_video
from scipy.spatial import KDTree

from unburst import InputError
from unburst.features.base import BATCH
from unburst.features.tracks import FLOWS
from unburst.features.tracks.camera import fit_homography
from unburst.features.trajectory_settings import INRIA, Trajectories

DEFAULT = Trajectories(skips=(1,))  # so that a track's steps are the video's frames
BOTH = pytest.mark.parametrize("settings", [DEFAULT, INRIA], ids=["default", "INRIA"])


def whole(settings, video):
    sets = list(settings.describe(video))
    channels = {
        name: np.concatenate([each.channels[name] for each in sets]) for name in sets[0].channels
    }
    positions = np.concatenate([each.positions for each in sets])
    return sets[0]._replace(channels=channels, positions=positions)


def moving_square(count, height=120, width=160, pan=0, speed=1):
    """A square of a third of the height starts at the middle and sinks; the scene pans left."""
    side = height // 3
    scene, square = texture(0, height, width + pan * count), texture(1, side, side)
    frames = []
    for n in range(count):
        view = scene.copy()
        view[side + speed * n :][:side, width // 2 :][:, :side] = square
        frames.append(view[:, pan * n :][:, :width])
    return frames


def mean_steps(found):
    """Each track's mean direction (x, y); its length is 1 if the track is straight."""
    shape = found.channels["shape"]
    return shape.reshape(len(shape), -1, 2).sum(axis=1)


@BOTH
def test_layout(tmp_path, settings):
    found = whole(settings, write_video(tmp_path / "v.mp4", moving_square(20)))
    count = len(found.positions)
    assert count > 20
    assert {name: values.shape for name, values in found.channels.items()} == {
        "shape": (count, 2 * settings.steps),
        "hog": (count, 96),
        "hof": (count, 108),
        "mbh": (count, 192),
    }
    assert {each.dtype.name for each in [found.positions, *found.channels.values()]} == {"float32"}
    assert (found.axes, found.extent) == ("xyt", (160, 120, 20))
    times = found.positions[:, 2]
    assert times.min() == pytest.approx(settings.steps / 2)
    assert times.max() <= 19 - settings.steps / 2 + 1e-4


@pytest.mark.parametrize("flow", FLOWS)
def test_shape_and_hof_point_along_the_motion(tmp_path, flow):
    video = write_video(tmp_path / "v.mp4", moving_square(12))
    found = whole(replace(DEFAULT, flow=flow), video)
    np.testing.assert_allclose(np.median(mean_steps(found), axis=0), [0, 1], atol=0.05)
    energy = (found.channels["hof"].reshape(-1, 9) ** 2).sum(axis=0)
    assert energy[:8].argmax() == 2  # 90°
    assert energy[8] > energy[0]  # the still background


def test_hog_sees_the_edges(tmp_path):
    stripes = 100 + 90 * np.sin(np.arange(120) / 2)[:, None]
    frames = [(stripes + frame // 4).astype(np.uint8) for frame in sliding_band(10, 120, 160)]
    hog = whole(replace(DEFAULT, stabilize=False), write_video(tmp_path / "v.mp4", frames))
    energy = (hog.channels["hog"].reshape(-1, 8) ** 2).sum(axis=0)
    assert energy[[2, 6]].sum() > 0.7 * energy.sum()


def test_positions_are_in_the_upright_original(tmp_path):
    turned = [np.rot90(frame, -1) for frame in moving_square(10, 360, 480, speed=3)]
    found = whole(DEFAULT, write_video(tmp_path / "v.mp4", turned, rotation=90))
    assert found.extent == (480, 360, 10)
    np.testing.assert_allclose(np.median(found.positions[:, :2], axis=0), [300, 190], atol=12)


def test_camera_motion_is_removed(tmp_path):
    video = write_video(tmp_path / "v.mp4", moving_square(12, pan=2))
    raw, steady = (whole(replace(DEFAULT, stabilize=on), video) for on in (False, True))
    np.testing.assert_allclose(np.median(mean_steps(raw), axis=0), [-1, 0], atol=0.05)
    np.testing.assert_allclose(np.median(mean_steps(steady), axis=0), [0, 1], atol=0.1)
    assert len(steady.positions) < len(raw.positions) / 3


@pytest.mark.parametrize("strays", [0, 0.3, 0.6])
def test_homography_is_opencvs(strays):
    rng = np.random.default_rng(0)
    points = np.float32(np.mgrid[4:160:8, 4:120:8].reshape(2, -1).T)
    camera = np.array([[1.02, 0.01, -3], [-0.02, 0.99, 2], [1e-4, -2e-4, 1]])
    moved = cv2.perspectiveTransform(points[None], camera)[0] + rng.normal(0, 0.2, points.shape)
    moved += rng.normal(0, 5, points.shape) * (rng.random((len(points), 1)) < strays)
    theirs, _ = cv2.findHomography(points, np.float32(moved), cv2.RANSAC, 0.5, maxIters=200)
    ours, inliers = fit_homography(points, np.float32(moved), 0.5)
    ends = [cv2.perspectiveTransform(points[None], each)[0] for each in (ours, theirs)]
    np.testing.assert_allclose(*ends, atol=1e-3)
    assert inliers == np.sum(np.linalg.norm(ends[0] - moved, axis=1) <= 0.5)


def test_points_on_one_line_fix_no_homography():
    points = np.float32([[n, 2 * n] for n in range(30)])
    assert fit_homography(points, points + 1, 0.5)[1] == 0


def test_what_the_camera_follows_is_not_still(tmp_path):
    scene, square = texture(0, 120, 200), texture(1, 40, 40)
    frames = [scene[:, 2 * n :][:, :160].copy() for n in range(12)]
    for frame in frames:
        frame[40:80, 60:100] = square
    found = whole(DEFAULT, write_video(tmp_path / "v.mp4", frames))
    np.testing.assert_allclose(np.median(found.positions[:, :2], axis=0), [80, 60], atol=6)
    np.testing.assert_allclose(np.median(mean_steps(found), axis=0), [1, 0], atol=0.1)


@BOTH
@pytest.mark.parametrize("count", [2, 3, 5])
def test_clip_shorter_than_a_track(tmp_path, settings, count):
    """Steady motion is described as it would be by a whole track."""
    frames = moving_square(settings.steps + 1)
    short = whole(settings, write_video(tmp_path / "short.mp4", frames[:count]))
    full = whole(settings, write_video(tmp_path / "full.mp4", frames))
    assert len(short.positions) == pytest.approx(len(full.positions), rel=0.3)
    np.testing.assert_allclose(short.positions[:, 2], (count - 1) / 2, atol=1e-4)
    for name, values in short.channels.items():
        expected = np.median(full.channels[name], axis=0)
        assert np.linalg.norm(np.median(values, axis=0) - expected) < 0.3 * np.linalg.norm(expected)


@BOTH
@pytest.mark.parametrize(
    "frames",
    [[texture(0, 64, 64)] * 20, [np.zeros((64, 64), np.uint8)] * 20, sliding_band(20, 16, 16)],
    ids=["static", "black", "tiny"],
)
def test_nothing_to_track(tmp_path, settings, frames):
    (found,) = settings.describe(write_video(tmp_path / "v.mp4", frames))
    assert found.positions.shape == (0, 3)
    assert [each.shape for each in found.channels.values()] == [
        (0, width) for width in (2 * settings.steps, 96, 108, 192)
    ]


@pytest.mark.parametrize("flow", FLOWS)
@pytest.mark.parametrize("size", [(32, 32), (32, 700), (700, 32), (46, 302)])
def test_odd_sizes_and_the_smallest_patch(tmp_path, flow, size):
    settings = replace(DEFAULT, flow=flow, patch=8, stabilize=size[0] > 32)
    found = whole(settings, write_video(tmp_path / "v.mp4", sliding_band(4, *size)))
    assert len(found.positions)
    assert all(np.isfinite(values).all() for values in found.channels.values())


def test_fast_video_is_thinned_but_timed_in_its_own_frames(tmp_path):
    frames = moving_square(12)
    usual = whole(DEFAULT, write_video(tmp_path / "30.mp4", frames, rate=30))
    fast = whole(DEFAULT, write_video(tmp_path / "60.mp4", np.repeat(frames, 2, axis=0), rate=60))
    assert fast.extent == (160, 120, 24)
    np.testing.assert_allclose(fast.positions, usual.positions * [1, 1, 2], atol=1e-3)


def test_skips_are_pooled(tmp_path):
    frames = moving_square(30)
    pooled = whole(Trajectories(), write_video(tmp_path / "all.mp4", frames))
    counts = [
        len(whole(replace(DEFAULT, least_spread=0.15 * skip**0.5), clip).positions)
        for skip in (2, 3)
        for clip in [write_video(tmp_path / f"{skip}.mp4", frames[::skip])]
    ]
    assert len(pooled.positions) == sum(counts) > max(counts)
    assert len(whole(Trajectories(), write_video(tmp_path / "two.mp4", frames[:2])).positions) > 0


def test_mirroring_equals_extracting_the_mirror_image(tmp_path):
    frames = [
        np.ascontiguousarray(frame.T) for frame in moving_square(13, 160, 120)
    ]  # it moves right
    plain = whole(DEFAULT, write_video(tmp_path / "plain.mp4", frames))
    flipped = whole(
        DEFAULT, write_video(tmp_path / "flipped.mp4", [f[:, ::-1].copy() for f in frames])
    )
    ours = DEFAULT.mirrored(plain)
    _, nearest = KDTree(flipped.positions * [1, 1, 100]).query(ours.positions * [1, 1, 100])
    for name, theirs in flipped.channels.items():
        error, apart = (
            np.median(np.linalg.norm(s.channels[name] - theirs[nearest], axis=1))
            for s in (ours, plain)
        )
        assert error < 0.7 * apart, name


def test_long_video_comes_in_batches(tmp_path):
    video = write_video(tmp_path / "v.mp4", sliding_band(120, 120, 160))
    sizes = [len(each.positions) for each in replace(DEFAULT, stabilize=False).describe(video)]
    assert len(sizes) > 2
    assert 0 < min(sizes) <= max(sizes) < 2 * BATCH


@pytest.mark.parametrize("channels", [("shape",), ("hof",), ("mbh", "hog")])
def test_a_channel_does_not_depend_on_the_others(tmp_path, channels):
    video = write_video(tmp_path / "v.mp4", moving_square(10))
    some, every = whole(replace(DEFAULT, channels=channels), video), whole(DEFAULT, video)
    assert tuple(some.channels) == channels
    for name in channels:
        np.testing.assert_allclose(some.channels[name], every.channels[name], atol=1e-3)


def test_threads_give_the_same_numbers(tmp_path):
    video = write_video(tmp_path / "v.mp4", moving_square(12, pan=1))
    alone = whole(DEFAULT, video)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(whole, [DEFAULT] * 3, [video] * 3):
            np.testing.assert_equal(tuple(found), tuple(alone))


def test_bad_file(tmp_path):
    (tmp_path / "v.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"v\.mp4: not a readable video"):
        whole(DEFAULT, tmp_path / "v.mp4")


@BOTH
def test_settings_survive_json(settings):
    restored = Trajectories(**json.loads(json.dumps(asdict(settings))))
    assert {restored} == {settings}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("steps", 0),
        ("steps", 6.0),
        ("stride", True),
        ("patch", 15),
        ("short_side", 8),
        ("flow", "dis"),
        ("stabilize", "no"),
        ("least_spread", float("nan")),
        ("least_step", -1),
        ("channels", ()),
        ("channels", "hog"),
        ("channels", ["hog", "hog"]),
        ("channels", ["hog", ["sift"]]),
    ],
)
def test_nonsense_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        Trajectories(**{name: value})


def test_settings_need_no_vision_extra():
    code = (
        "import sys; sys.modules.update(cv2=None, av=None);"
        "from unburst.features.trajectory_settings import INRIA; print(INRIA.widths['hof'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "108"


def test_agreement_with_the_inria_release(data):
    folder = data / "formats" / "densetrack"
    theirs = np.loadtxt(folder / "densetrack_v1.2.txt.gz")
    ours = whole(INRIA, folder / "person01_boxing_d1_uncomp.avi")
    middles = np.column_stack([theirs[:, 1:3], theirs[:, 0] - 7.5])
    distances, nearest = KDTree(ours.positions).query(middles)
    matched = distances < 0.1
    errors = {
        name: np.linalg.norm(ours.channels[name][nearest] - values, axis=1)[matched]
        / np.linalg.norm(values, axis=1)[matched]
        for name, values in zip(
            ours.channels, np.split(theirs[:, 10:], [30, 126, 234], axis=1), strict=True
        )
    }
    assert len(ours.positions) == pytest.approx(len(theirs), rel=0.01)
    assert matched.mean() > 0.99
    assert max(np.percentile(each, 99) for each in errors.values()) < 0.005
