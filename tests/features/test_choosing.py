"""The labels choose among many channels."""

import itertools
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from poses import RATE, elsewhere, in_pairs, tracks, wandering
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingClassifier
from tampering import tampered

from unburst import InputError, Localizer, Patches, load
from unburst.datasets import Event, Recording
from unburst.datasets.descriptors import join
from unburst.datasets.overlap import overlaps
from unburst.datasets.reading import Reading
from unburst.features import Scale
from unburst.features.patches.choosing import as_trees
from unburst.features.patches.chosen_channels import DEPTH, statistics, with_neighbours
from unburst.features.patches.stacking import Frames
from unburst.media.sequence import Sequence
from unburst.runtime.progress import Progress


def wide(seed, showing=(7, 31), count=8):
    """Of 60 channels, the events show in two quiet ones. The others drift loudly."""
    rng, events = np.random.default_rng(seed), []
    x = 5 * lfilter([1], [1, -0.95], rng.normal(size=(300 * count, 60)), axis=0)
    x[:, showing] = rng.normal(size=(len(x), len(showing)))
    for start in 300 * np.arange(count) + rng.integers(20, 200, count):
        x[start : start + 40, showing] += 5 * np.sin(np.arange(40) * 0.7)[:, None]
        events.append(("shake", start / RATE, (start + 40) / RATE))
    return x, events


def opened(content, name="new"):
    return Sequence.from_chunks(name, [content], Reading(rate=RATE))


def taught(pairs, seconds, partial=False):
    """The extractor, and the training media."""
    media = [opened(content, f"log{n}") for n, (content, _) in enumerate(pairs)]
    recordings = [
        Recording("log", Path(), events=[Event(*e) for e in events], partial=partial)
        for _, events in pairs
    ]
    patches = Patches().adapted(media, Scale(seconds))
    return patches.taught(recordings, media, 0, Progress(False)), media


def kept_channels(patches):
    return {column % patches.frame_width for column in patches.chosen.kept}


def odds_in(extractor, sequence, spans):
    found = join(list(extractor.extract(sequence)))
    at = np.searchsorted(found.positions[:, 0], [(start + end) / 2 for _, start, end in spans])
    return found.values[at, extractor.steps // 2].mean()


@pytest.fixture(scope="module")
def model():
    points, events = zip(*map(wandering, range(3)), strict=True)
    return Localizer().fit(list(map(tracks, points)), events, RATE)


def test_two_of_sixty_channels():
    localizer = Localizer(components=4).fit(*zip(*map(wide, range(3)), strict=True), RATE)
    assert kept_channels(localizer.model.extractor) <= {7, 31}
    assert localizer.score(*zip(wide(9), strict=True)) == 1


@pytest.mark.parametrize("listed", [1, 5, 20])
def test_unlabelled_events_do_not_hide_the_channels(listed):
    x, events = wide(1, count=30)
    patches, _ = taught([(x, events[:listed])], 1.6, partial=True)
    assert {7, 31} <= kept_channels(patches)
    assert len(kept_channels(patches)) <= 2 + 2 * (listed < 5)


def test_one_example_of_a_pose_shows_the_unlabelled_events():
    points, events = wandering(1)
    patches, [media] = taught([(tracks(points), events[:1])], 0.25, partial=True)
    between = [(label, start - 0.7, end - 0.7) for label, start, end in events]
    assert odds_in(patches, media, events[1:]) > odds_in(patches, media, between) + 1.5


def test_five_examples_of_a_pose_from_train_to_review(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (points, events), (later, expected) = wandering(1, 2000, 14), wandering(2)
    for name, its in (("old.csv", points), ("new.csv", elsewhere(later))):
        tracks(its, likelihood=np.ones(its.shape)).to_csv(name, index_label="frame")
    rows = (f"old.csv,{label},{start},{end},yes\n" for label, start, end in events[::3])
    Path("five.csv").write_text("path,label,start,end,verdict\n" + "".join(rows))
    assert "give the camera's rate" in run("train", "five.csv", "-o", "model")[2]
    assert "labelled only in part" in run("train", "five.csv", "-o", "model", "--rate", RATE)[1]
    run("predict", "model", "new.csv", "--rate", RATE, "-o", "found.csv")
    found = pd.read_csv("found.csv")[["start", "end"]].to_numpy()
    hits = overlaps(found, [event[1:] for event in expected]) >= 0.5
    assert hits.any(axis=0).mean() >= 0.8 <= hits.any(axis=1).mean()
    assert run("review", "found.csv", "-o", "page.html")[0] == 0
    assert re.search(r'"isPose": ?true', Path("page.html").read_text(encoding="utf-8"))


def test_events_that_show_everywhere_or_nowhere_leave_all_channels():
    x, events = wide(0, showing=range(60))
    assert not taught([(x, events)], 1.6)[0].chosen
    assert not taught([(wide(1, showing=[])[0], events)], 1.6)[0].chosen


def test_a_pose_is_found_wherever_it_is(model):
    points, events = wandering(9)
    assert model.model.extractor.chosen.trees
    assert model.score([tracks(elsewhere(points))], [events]) >= 0.9


def test_the_place_counts_if_nothing_else_tells_the_events():
    def at_feeder(seed):
        points = wandering(seed, 3000, 0)[0]
        place = 300 * np.sin(np.arange(3000) / 20) + 200j * np.sin(np.arange(3000) / 31 + seed)
        points += (place - points[:, 2])[:, None]
        edges = np.flatnonzero(np.diff((place.real > 100) & (place.real < 200))) / RATE
        return tracks(points), [
            ("feed", *pair) for pair in edges[: len(edges) // 2 * 2].reshape(-1, 2)
        ]

    patches, [media] = taught([pair := at_feeder(0)], 0.25)
    assert odds_in(patches, media, pair[1]) > 1
    assert odds_in(patches, opened(pair[0] - 400), pair[1]) < 0


def test_either_animal_may_act_whatever_it_is_called():
    points, events = zip(*map(wandering, range(3)), strict=True)
    (active, expected), idle = wandering(8), wandering(9, stretches=0)[0]
    localizer = Localizer().fit([in_pairs(its, idle) for its in points], events, RATE)
    found = localizer.predict(in_pairs(active, idle), rate=RATE)
    assert found == localizer.predict(in_pairs(idle, active), rate=RATE)
    assert localizer.score([in_pairs(idle, active)], [expected]) >= 0.9


@pytest.mark.parametrize(("names", "listed"), [(("m1", "m2"), 30), (("resident", "intruder"), 5)])
def test_roles_count_if_the_labels_or_the_names_show_them(names, listed):
    (first, events), (second, others) = wandering(1, 4500, 30), wandering(2, 4500, 23)
    table = in_pairs(first, second, names)
    patches, [media] = taught([(table, events[:listed])], 0.25, partial=listed < 30)
    assert odds_in(patches, media, events[5:]) > odds_in(patches, media, others) + 1


def test_bouts_in_which_every_point_is_lost_are_found_whole():
    def hidden(seed, lengths):
        points, events = wandering(seed, 400 * len(lengths), 0)[0], []
        for start, length in zip(itertools.count(100, 400), lengths):
            points[start : start + length] = np.nan + 1j * np.nan
            events.append(("hide", start / RATE, (start + length) / RATE))
        return tracks(points), events

    training = [hidden(seed, [15, 20, 30, 60, 25]) for seed in range(3)]
    localizer = Localizer().fit(*zip(*training, strict=True), RATE)
    table, events = hidden(9, [20, 290, 40])
    found = localizer.predict(table, rate=RATE)
    np.testing.assert_allclose([e.window for e in found], [e[1:] for e in events], atol=0.1)
    stream = localizer.stream(RATE)
    streamed = [e for n in range(0, len(table), 50) for e in stream.push(table[n : n + 50])]
    assert [e[1:] for e in [*streamed, *stream.flush()]] == [e[1:] for e in found]


def test_events_without_pauses_are_told_apart():
    def striding(seed):
        points, events = wandering(seed, 1200, 0)[0], []
        for start in np.add.outer([100, 500, 900], 20 * np.arange(5)).ravel():
            stride = points[start : start + 20]
            stride[:, 0] += np.linspace(1, 0.2, 20) * (stride[:, 0] - stride[:, 2])
            events.append(("stride", start / RATE, (start + 20) / RATE))
        return tracks(points), events

    localizer = Localizer(components=4).fit(*zip(*map(striding, range(3)), strict=True), RATE)
    assert localizer.score(*zip(striding(9), strict=True)) >= 0.9


def test_given_windows_of_a_pose_are_scored(model, tmp_path):
    points, [(label, start, end), *_] = wandering(9)
    tracks(points).to_csv(tmp_path / "new.csv", index_label="frame")
    rows = [f"new.csv,{label},{start + later},{end + later}\n" for later in (0, 2)]
    (tmp_path / "windows.csv").write_text("path,label,start,end\n" + "".join(rows))
    event, background = model.score_windows(tmp_path / "windows.csv", rate=RATE)
    assert event.score > model.threshold > background.score


def test_events_of_a_few_frames_begin_and_end_on_frames(model):
    found = model.predict(tracks(wandering(9)[0]), rate=RATE)
    frames = RATE * np.array([event.window for event in found])
    assert len(found) >= 5
    np.testing.assert_allclose(frames, frames.round())


def test_a_saved_model_streams_what_it_predicts(model, tmp_path):
    model.save(tmp_path / "model")
    table = tracks(wandering(9)[0]).assign(time=np.arange(1500) / RATE).drop(range(700, 740))
    stream, found = load(tmp_path / "model").stream(), []
    for first in range(0, len(table), 37):
        found += stream.push(table[first : first + 37])
    assert len(found) >= 5
    assert [e[1:] for e in [*found, *stream.flush()]] == [e[1:] for e in model.predict(table)]


def test_training_files_get_the_odds_of_trees_that_have_not_seen_them():
    pairs = [(tracks(points), events) for points, events in map(wandering, range(3))]
    patches, media = taught(pairs, 0.25)
    # The labels of one file are moved, which must not change the odds that it gets itself.
    table, events = pairs[0]
    moved = [(label, start + 2, end + 2) for label, start, end in events]
    misled, its_media = taught([(table, moved), *pairs[1:]], 0.25)

    assert odds_in(patches, media[0], events) > 1
    assert odds_in(misled, its_media[0], moved) < -3
    assert odds_in(misled, its_media[0], events) > 1
    assert odds_in(misled, opened(table), moved) > -2.5


def test_a_new_recording_is_not_taken_for_a_training_file_of_the_same_name(model, tmp_path):
    model.save(tmp_path / "model")
    tables, saved = [tracks(wandering(9)[0])], load(tmp_path / "model")
    assert model.predict(tables, rate=RATE) == saved.predict(tables, rate=RATE)


def test_trees_give_what_scikit_learn_predicts():
    x = np.random.default_rng(0).normal(size=(500, 6)).astype(np.float32)
    fitted = HistGradientBoostingClassifier(max_iter=9, max_depth=DEPTH, max_leaf_nodes=8)
    fitted.fit(x, x[:, 0] * x[:, 3] > 0.2)
    trees = as_trees(
        [each.nodes for [each] in fitted._predictors], fitted._baseline_prediction.item()
    )
    np.testing.assert_allclose(trees.log_odds(x), fitted.decision_function(x), atol=1e-6)


def test_statistics_of_steps_however_they_arrive():
    x = np.random.default_rng(0).normal(1e4, size=(60, 2))
    cuts = itertools.pairwise([0, 1, 1, 30, 33, 60])
    pieces = (Frames(np.arange(a, b), x[a:b], b, b == 60) for a, b in cuts)
    found = np.concatenate([statistics(each.values, 8) for each in with_neighbours(pieces, 8)])
    near, around, slope = x[28:32], x[22:38], x[31:35].mean(0) - x[26:30].mean(0)
    means = [x[30], near.mean(0), around.mean(0), near.mean(0) - around.mean(0), slope]
    spreads = [near.std(0), around.std(0), np.abs(np.diff(x[28:33], axis=0)).mean(0)]
    assert len(found) == 60
    np.testing.assert_allclose(found[30], means + spreads, rtol=1e-6)


@pytest.mark.parametrize(
    "damage",
    [
        {"kept": (10**6,)},
        {"inputs": (0,)},
        {"trees": None},
        {"reach": 12},
        {"reach": 2**30},
    ],
)
def test_damaged_choice(model, damage):
    patches = model.model.extractor
    with pytest.raises(ValueError, match=r"damaged|must be|missing|shape"):
        Patches.from_settings(replace(patches, chosen=replace(patches.chosen, **damage)).settings())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extractor.0.npy": np.full((1, 3, 200, 15), -1)}, "its trees are damaged"),
        ({"extractor.0.npy": b"no array"}, "bad: not an unburst model"),
        ({"extractor.1.npy": np.zeros((1, 3, 199, 15))}, "its trees are damaged"),
        ({"extractor.2.npy": np.full((1, 3, 200, 16), 1e100)}, "leaves must be"),
        ({("extractor", "chosen", "trees", "leaves"): {"$array": "extractor.1"}}, "twice"),
        ({("extractor", "chosen", "trees", "leaves"): [1, 2]}, "leaves must be"),
    ],
)
def test_damaged_trees(model, tmp_path, changes, message):
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=message):
        load(tampered(tmp_path / "model", tmp_path / "bad", changes))
