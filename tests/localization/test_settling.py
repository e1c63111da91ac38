"""Labels that compete for a place, and long events that are joined from pieces."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unburst
from unburst import Localizer
from unburst.localization.candidates import Candidates
from unburst.localization.detect.calibrate import Calibration
from unburst.localization.detect.suppress import RUNNER_UP, compete
from unburst.localization.train.marks import LabelledWindows, never_overlap

RATE = 25


def humming(seed, events, seconds=200, noise=0.5):
    """Each label is a tone in a channel of its own."""
    times = np.arange(seconds * RATE) / RATE
    values = np.random.default_rng(seed).normal(0, noise, (len(times), 3))
    for label, start, end in events:
        inside, channel = (times >= start) & (times < end), "ab".index(label)
        values[inside, channel] += 1.5 * np.sin(2 * np.pi * (3 + 2 * channel) * times[inside])
    return values


def trained(scripts, noise=0.5):
    recordings = [humming(n, script, noise=noise) for n, script in enumerate(scripts)]
    return Localizer(components=16, dimensions=16).fit(recordings, scripts, rate=RATE)


def short_bouts():
    lengths = np.random.default_rng(0).uniform(3, 4, (3, 8))
    return [[("ab"[k % 2], 5 + 24 * k, 5 + 24 * k + its[k]) for k in range(8)] for its in lengths]


@pytest.fixture(scope="module")
def bouts():
    return trained(short_bouts())


def test_a_long_event_comes_whole_and_a_pause_parts_two(tmp_path):
    """In more noise, a dip often passes for a pause."""
    trained(short_bouts(), noise=0.2).save(tmp_path / "model")
    bouts = unburst.load(tmp_path / "model")
    script = [("a", 10, 24), ("a", 40, 80), ("b", 100, 103), ("b", 105.5, 109), ("b", 130, 150)]
    for seed in range(9, 13):
        values = humming(seed, script, noise=0.2)
        found = bouts.predict(values, rate=RATE)
        assert [each.label for each in found] == [label for label, *_ in script]
        windows = [each.window for each in found]
        np.testing.assert_allclose(windows, [event[1:] for event in script], atol=1.2)

    stream = bouts.stream(rate=RATE, all_candidates=True)
    streamed = [each for chunk in np.array_split(values, 41) for each in stream.push(chunk)]
    whole = bouts.predict(values, rate=RATE, all_candidates=True)
    assert [each[1:] for each in [*streamed, *stream.flush()]] == [each[1:] for each in whole]
    assert [each.start for each in whole] == sorted(each.start for each in whole)


def test_events_that_touch_in_training_are_never_joined():
    scripts = [[("a", t + n, t + n + 3) for t in (10, 13, 60, 120, 123)] for n in range(3)]
    assert trained(scripts).model.views[0].joining.gaps.tolist() == [0]


def test_labels_overlap_only_if_they_did_in_training(bouts):
    both = humming(9, [(label, t, t + 3.5) for t in (20, 60, 100) for label in "ab"])
    found = bouts.predict(both, rate=RATE, threshold=0.21)
    assert len(found) >= 3
    assert all(one.end <= later.start for one, later in itertools.pairwise(found))
    script = [(label, t, t + 3.5) for t in range(10, 190, 20) for label in ["a", "b", "ab"][t % 3]]
    found = trained([script] * 3).predict(both, rate=RATE)
    assert sorted(each.label for each in found) == list("aaabbb")


@pytest.mark.parametrize(("by_score", "winner"), [(True, "a"), (False, "b")])
def test_a_label_with_a_low_level_does_not_take_anothers_events(bouts, by_score, winner):
    """It would in format 4, where labels compete by their probabilities."""
    [view] = bouts.model.views
    calibration = Calibration(4.0, np.array([1.0, 12.0]))
    view = replace(view, calibration=calibration, competes_by_score=by_score)
    localizer = copy.copy(bouts)
    localizer.model_ = replace(bouts.model, views=(view,))
    found = localizer.predict(humming(9, [("a", 10, 13.5)], seconds=20), rate=RATE)
    assert [each.label for each in found if each.start < 11.7 < each.end] == [winner]


def test_annotations_that_only_meet_do_not_overlap():
    def events(*rows):
        return [
            LabelledWindows(np.array([r[1:] for r in rows], float), np.array([r[0] for r in rows]))
        ]

    assert never_overlap(events((0, 0, 10), (1, 9.5, 20), (1, 15, 25)), 2)
    assert not never_overlap(events((0, 0, 10), (1, 7, 20)), 2)
    assert not never_overlap(events((0, 0, 0, 10, 10), (1, 2, 2, 4, 4)), 2)


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0.5, 9), st.floats(0, 1)), max_size=30))
def test_after_competing_no_two_reported_intervals_overlap(rows):
    stops, windows = [0.0] * 3, []
    for label, length, _ in rows:  # intervals of one label follow each other
        windows.append((stops[label], stops[label] + length))
        stops[label] += length
    labels, scores = np.array([r[0] for r in rows], int), np.array([r[2] for r in rows])
    found = compete(Candidates(np.reshape(windows, (-1, 2)), labels, scores), scores)
    start, stop = np.sort(found.windows[found.scores > RUNNER_UP], axis=0).T
    assert (stop[:-1] <= start[1:]).all()
    assert (found.windows[:, 0] < found.windows[:, 1]).all()
    assert found.scores.max(initial=0) == scores.max(initial=0)
