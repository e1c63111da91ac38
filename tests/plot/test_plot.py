import io
import itertools
from pathlib import Path

import numpy as np
import pytest
from footage import write_counter
from sounds import write_sound

from unburst import plot
from unburst.datasets import (
    Box,
    BoxDetection,
    BoxEvent,
    BoxEventDetection,
    Detection,
    Event,
    Recording,
)
from unburst.metrics import evaluate

pytestmark = pytest.mark.filterwarnings("error")

BAD_MATH = r"_$\oops{$"
PICTURE = np.zeros((30, 40, 3), np.uint8)


def drawn(figure):
    """Its panels, once it has been rendered without a warning."""
    figure.savefig(io.BytesIO(), format="raw")
    return figure.axes


def texts(axes):
    return [text.get_text() for text in axes.texts]


def test_timeline_counts_from_a_late_clock():
    start = 1_700_000_000
    truth = [Event(BAD_MATH, start + 1, start + 3)]
    found = [BoxEventDetection("a", "run", start + 2, start + 2.001, 0, 0, 9, 9, 0.5)]
    curve = {"quiet": (start + np.arange(5), [0, 0.1, np.nan, 0.1, 0])}
    (axes,) = drawn(plot.timeline(truth, found, BAD_MATH, curve, 0.4))
    assert [tick.get_text() for tick in axes.get_yticklabels()] == [BAD_MATH, "quiet", "run"]
    assert (axes.get_xlabel(), texts(axes)) == ("seconds after 1700000000", ["0.50"])
    assert axes.get_xlim() == pytest.approx((0, 4), abs=0.1)


def test_timeline_keeps_the_peak_of_a_long_curve_of_margins():
    scores = np.full(100_000, -2.0)
    scores[:100], scores[12_345] = -np.inf, 3
    figure = plot.timeline([], [], "", {"x": (np.arange(100_000), scores)}, 0.0)
    assert max(len(line.get_xdata()) for line in drawn(figure)[0].lines) == 2000
    key = [text.get_text() for text in figure.legends[0].texts]
    assert key == ["score, from -2 to 3", "threshold 0.00"]


def test_timeline_of_nothing():
    assert texts(drawn(plot.timeline([], [], "", {}))[0]) == ["no events and no detections"]


def test_crowded_scores_do_not_collide():
    found = [Detection("a", "x", n, n + 30, n / 300) for n in range(300)]
    (axes,) = drawn(plot.timeline([], found, ""))
    assert (texts(axes)[0], len(axes.texts) > 10) == ("1.00", True)
    extents = [text.get_window_extent() for text in axes.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))


def key(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_mistakes_are_marked():
    events = [Event("x", 0, 2), Event("x", 4, 6)]
    found = [Detection("a", "x", start, start + 2, 0.9) for start in (0, 8, 12)]
    figure = plot.timeline(events, found, "")
    assert key(figure) == ["true event (2)", "hit (1)", "false alarm (2)", "missed (1)"]
    marks = {line.get_marker(): list(line.get_xdata()) for line in drawn(figure)[0].lines}
    assert (marks["o"], marks["X"]) == ([5], [9, 13])
    assert key(plot.timeline([], found, "")) == ["detection (3)"]
    assert key(plot.timeline(Recording("a", Path("a")), found, "")) == ["false alarm (3)"]
    partly = Recording("a", Path("a"), partial=True, rejected=[Event("x", 8, 10)])
    assert key(plot.timeline(partly, found, "")) == ["false alarm (1)", "unchecked (2)"]


def test_the_spectrogram_shows_a_tone_in_its_place(tmp_path):
    times = np.arange(40 * 8000) / 8000
    tone = np.sin(2000 * np.pi * times) * ((times > 35) & (times < 36)) / 2
    _, axes = drawn(plot.timeline([], [], "", data=write_sound(tmp_path / "a.wav", tone, 8000)))
    [image] = axes.images
    rows, columns = np.nonzero((levels := image.get_array()) > levels.max() - 3)
    assert image.get_extent() == [0, 40, 0, 4]
    assert np.mean(rows + 1) * 4 / len(levels) == pytest.approx(1, abs=0.02)
    assert np.array([columns.min(), columns.max() + 1]) * 40 / levels.shape[1] == pytest.approx(
        [35, 36], abs=0.04
    )


def test_signals_keep_their_peak_and_frames_their_time(tmp_path):
    (tmp_path / "a.csv").write_text(
        "time (s),x\n" + "".join(f"{n},{n == 4321:d}\n" for n in range(9000))
    )
    _, axes = drawn(plot.timeline([], [], "", data=tmp_path / "a.csv"))
    times, heights = axes.lines[0].get_data()
    assert times[heights.argmin()] == pytest.approx(4321, abs=4)
    _, axes = drawn(plot.timeline([], [], "", data=write_counter(tmp_path / "a.mp4", 50)))
    shown = [(each.get_array()[16, 8::16, 0] > 128) @ 2 ** np.arange(8) for each in axes.images]
    middles = [int(25 * np.mean(each.get_extent()[:2]) + 1e-6) for each in axes.images]
    assert shown == middles != []


def test_boxes_are_in_the_pixels_of_the_original():
    truth = [Box(BAD_MATH, 10, 20, 200, 300, difficult=True)]
    found = [BoxDetection("a", "cat", 100, 0, 450, 100, 0.5)]
    (axes,) = drawn(plot.boxes(PICTURE, (400, 300), truth, found, BAD_MATH))
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 400), (300, 0))
    assert list(axes.images[0].get_extent()) == [0, 400, 300, 0]
    corners = [tuple(patch.get_bbox().extents) for patch in axes.patches]
    assert (corners, texts(axes)) == ([found[0].window, truth[0].window], ["cat 0.50", BAD_MATH])


def test_key_frames_show_the_active_boxes():
    truth = [BoxEvent("true", 0, 2, 0, 0, 40, 30)]
    found = [BoxEventDetection("a", "found", 1, 3, 0, 0, 20, 20, 1)]
    figure = plot.key_frames([(time, PICTURE) for time in range(4)], (40, 30), truth, found, "")
    expected = [["true"], ["found 1.00", "true"], ["found 1.00"], []]
    assert [texts(axes) for axes in drawn(figure)] == expected
    assert drawn(plot.key_frames([], (40, 30), truth, found, "")) == []


@pytest.mark.parametrize(("protocol", "count"), [("plain", 3), ("voc07", 1), ("coco", 3)])
def test_precision_recall(protocol, count):
    truth = [Event("x", 0, 1), Event("x", 2, 3), Event(BAD_MATH, 0, 1)]
    found = [Detection("a", "x", 5, 6, 2), Detection("a", "x", 0, 1, 1)]
    result = evaluate(found, [Recording("a", Path("a"), events=truth)], protocol)
    missed, axes = drawn(plot.precision_recall(result))
    assert missed.get_title("left").startswith(f"{BAD_MATH} (1)\nAP 0.0")
    steps = [(*patch.get_data().values, *patch.get_data().edges) for patch in axes.patches]
    assert steps == [(0.5, 0, 0.5)] * count
