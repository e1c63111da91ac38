import numpy as np
import pandas as pd
import pytest
from poses import BODY, RATE, elsewhere, in_pairs, tracks, wandering
from scipy.spatial.transform import Rotation

from unburst import Classifier
from unburst.datasets.descriptors import join
from unburst.datasets.reading import Reading
from unburst.features.base import Scale
from unburst.features.patches import Patches
from unburst.media.sequence import Sequence
from unburst.runtime.errors import InputError, InputWarning

POINTS = wandering(0, 600, 4)[0]


def opened(table, rows=10**6):
    chunks = [table[n : n + rows] for n in range(0, len(table), rows)]
    return Sequence.from_chunks("tracks", chunks, Reading(rate=RATE))


def learned(table, **settings):
    return Patches(**settings).adapted([opened(table)], Scale(0.3))


def described(patches, table, rows=10**6):
    return join(list(patches.extract(opened(table, rows)))).values


def test_only_a_mirror_changes_the_descriptors():
    patches = learned(tracks(POINTS))
    clean = described(patches, tracks(POINTS))
    np.testing.assert_allclose(described(patches, tracks(elsewhere(POINTS))), clean, atol=1e-7)
    assert np.abs(described(patches, tracks(POINTS.conj())) - clean).max() > 1


def test_three_axes():
    def table(at):
        return pd.DataFrame(at.reshape(len(at), -1), columns=[p + a for p in BODY for a in "XYZ"])

    at = np.dstack([POINTS.real, POINTS.imag, np.tile([9, 12, 7, 5, 0], (len(POINTS), 1))])
    patches, turned = learned(table(at)), at @ Rotation.from_rotvec([1, 2, 3]).as_matrix() + 70
    assert patches.skeleton.points[1] == (3, 4, 5)
    clean = described(patches, table(at))
    np.testing.assert_allclose(described(patches, table(turned)), clean, atol=1e-7)


@pytest.mark.parametrize("name", ["{part}.{axis}", "{axis}_{part}", "Rat 1 {part} {axis} (px)"])
def test_steady_bones_show_a_pose_whatever_its_parts_are_called(name):
    assert len(learned(tracks(POINTS, name, "12345")).skeleton.points) == 5


def test_what_is_no_pose():
    noise = np.random.default_rng(0).normal(size=(600, 5, 2)) @ [1, 1j] + 9 * np.arange(5)
    assert not learned(tracks(noise, parts=["wrist", "ankle", "hip", "knee", "chest"])).skeleton
    assert not learned(tracks(POINTS, parts=["acc", "gyro", "mag", "gravity", "a"])).skeleton
    assert not learned(tracks(POINTS), pose=False).skeleton


def test_sleap_scores_are_no_channels_and_its_tracks_must_not_take_turns():
    table = tracks(POINTS, "{part}.{axis}", likelihood=np.full(POINTS.shape, 0.5))
    table = table.rename(columns=lambda name: name.replace("likelihood", "score"))
    patches = learned(table.assign(**{"track": "track_0", "instance.score": 0.7}))
    assert len(patches.channels) == 10
    assert patches.skeleton.least_likelihood == pytest.approx(0.15)
    with pytest.raises(InputError, match="take turns in column 'track'"):
        opened(table.assign(track=["track_0", "track_1"] * 300))


def test_a_lost_point_goes_along_with_the_body_and_a_lost_landmark_stays():
    points = np.column_stack([POINTS, np.full(len(POINTS), 50 + 9j)])
    lost, parts = np.zeros(points.shape, bool), [*BODY, "cup"]
    lost[100:200, 4] = lost[150:300, 5] = lost[:3, 0] = True
    doubted = tracks(np.where(lost, 1e4, points), parts=parts, likelihood=np.where(lost, 0.1, 1))
    patches = learned(doubted)
    chunks = patches.skeleton.read(opened(doubted), patches.channels)
    values = np.concatenate([samples.values for samples, _ in chunks])
    mended = values[:, :12].reshape(-1, 6, 2) @ [1, 1j]
    np.testing.assert_allclose(mended[~lost], points[~lost])
    np.testing.assert_allclose(mended[:, 5], 50 + 9j)
    np.testing.assert_allclose(mended[100:200, 4] - points[100:200, 3], np.diff(points[99])[3])
    blank = tracks(elsewhere(np.where(lost, np.nan, points)), parts=parts)
    whole = described(patches, doubted)
    np.testing.assert_allclose(described(patches, blank, rows=70), whole, atol=1e-7)


def test_frames_without_any_point_are_described_unless_the_model_is_older():
    points = POINTS.copy()
    points[:30] = points[200:300] = np.nan + 1j * np.nan
    patches = learned(tracks(points))
    assert len(described(patches, tracks(points))) == len(described(patches, tracks(POINTS)))
    saved = patches.settings()
    for setting in ("good_likelihood", "animals", "roles"):
        del saved["skeleton"][setting]
    older = Patches.from_settings(saved | {"mixing": None})
    assert len(described(older, tracks(points))) < len(points) - 130


@pytest.mark.parametrize("name", ["{animal}_{part}", "mouse_{animal}_{part}", "{part}_{animal}"])
def test_animals_may_swap_names_at_any_frame(name):
    both = np.stack([POINTS, wandering(1, 600, 2)[0]])
    swapped = np.where(np.random.default_rng(0).random((600, 1)) < 0.5, both, both[::-1])
    patches = learned(table := in_pairs(*both, "12", name))
    assert "10 points on 2 animals" in str(patches)
    found = described(patches, in_pairs(*swapped, "12", name))
    # Where the two pass through each other, a frame cannot tell who went where.
    assert np.isclose(found, described(patches, table), atol=1e-7).all(axis=1).mean() > 0.95


def test_three_animals_and_a_landmark_in_any_order():
    animals = [wandering(seed, 300, 0)[0] for seed in range(3)]
    parts = [*(f"{animal}_{part}" for animal in "abc" for part in BODY), "single_cup"]
    one, other = (
        tracks(np.hstack([*order, np.full((300, 1), 50 + 9j)]), parts=parts)
        for order in (animals, [*animals[1:], animals[0]])
    )
    patches = learned(one)
    np.testing.assert_allclose(described(patches, other), described(patches, one), atol=1e-7)


def test_the_sides_of_one_body_are_not_two_animals():
    parts = ["nose", "left_ear", "right_ear", "left_paw", "right_paw"]
    assert not learned(tracks(POINTS, parts=parts)).skeleton.animals


def test_many_parts_give_few_features():
    herd = np.hstack([wandering(seed, 300, 0)[0] for seed in range(16)])
    patches = learned(tracks(herd, parts=range(80)))
    assert len(patches.skeleton.pairs) <= 120 + 3 * 80
    assert patches.frame_width == 40
    assert all(n // 5 == partner // 5 for n, partner in enumerate(patches.skeleton.partners))


def test_another_unit_is_told():
    with pytest.warns(InputWarning, match="the body is 0.1 times as large"):
        described(learned(tracks(POINTS)), tracks(POINTS / 10))


@pytest.mark.parametrize(
    "damage",
    [
        {"points": [[0, 10]] * 5},
        {"partners": [1, 0]},
        {"pairs": [[0, -1]]},
        {"bone": 0},
        {"animals": [[0, 1], [2]]},
        {"animals": [[0], [5]]},
    ],
)
def test_damaged_skeleton(damage):
    saved = learned(tracks(POINTS)).settings()
    with pytest.raises(ValueError, match=r"damaged|must"):
        Patches.from_settings(saved | {"skeleton": saved["skeleton"] | damage})


def test_classes_of_poses_are_known_in_another_place():
    clips = [wandering(seed, 80, seed % 2)[0] for seed in range(24)]
    labels = ["walk", "stretch"] * 12
    classifier = Classifier(components=2, dimensions=8, normalization="power").fit(
        list(map(tracks, clips[:16])), labels[:16], RATE
    )
    moved = [tracks(elsewhere(clip)) for clip in clips[16:]]
    assert classifier.score(moved, labels[16:]) >= 7 / 8
