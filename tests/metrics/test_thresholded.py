from math import inf
from pathlib import Path

import numpy as np
import pytest

from unburst.datasets import Box, BoxDetection, Detection, Event, InputError, Recording
from unburst.metrics import Counts, at_threshold, ranked_hits
from unburst.metrics.matching import hits_within


def recording(**rows):
    return [Recording("a", Path("a"), **rows)]


def found(*rows):
    return [Detection("a", *row) for row in rows]


def test_figures_and_table():
    truth = recording(events=[Event("x", 0, 10), Event("x", 20, 30), Event("y", 40, 50)])
    rows = ("x", 1, 10, 0.9), ("x", 60, 70, 0.5), ("z", 0, 9, 0.6), ("x", 20, 30, 0.3)
    result = at_threshold(found(*rows, ("y", 0, 1, 0.1)), truth, 0.5, durations=[1800])
    assert result.overall == Counts(3, 1, 2, 0, 4.0)
    assert str(result).splitlines()[1:7] == [
        "label    events  precision  recall     F1  false alarms/hour  F1 within 0.2 s",
        "x             2      50.0%   50.0%  50.0%               2.00             0.0%",
        "y             1          -    0.0%   0.0%               0.00             0.0%",
        "z             0       0.0%       -   0.0%               2.00             0.0%",
        "overall       3      33.3%   33.3%  33.3%               4.00             0.0%",
        "The best threshold for this data, 0.3, gives F1 57.1%.",
    ]
    assert at_threshold(found(*rows), truth, 0.5, tolerance=1).tolerance.overall.hits == 1
    assert at_threshold([], truth, 0.5).as_dict()["overall"]["precision"] is None
    with pytest.raises(InputError, match="tolerance must be"):
        at_threshold([], truth, 0.5, tolerance=-1)


def test_equal_scores_cannot_be_parted_by_the_best_threshold():
    result = at_threshold(
        found(("x", 0, 1, 1), ("x", 5, 6, 1)), recording(events=[Event("x", 0, 1)]), 2
    )
    assert (result.best_f1, result.overall.f1) == (2 / 3, 0)


def test_the_best_threshold_is_short_and_still_gives_the_best_f1():
    rows = found(("x", 0, 1, 0.999987), ("x", 5, 6, 0.9996))
    assert at_threshold(rows, recording(events=[Event("x", 0, 1)]), 0.5).best_threshold == 0.9999


def test_partly_labelled_files():
    truth = recording(
        partial=True,
        events=[Event("x", 0, 10)],
        rejected=[Event("x", 20, 30), Event("", 40, 60)],
        complete=[Event("", 100, 1004), Event("", 1000, 1900), Event("z", -inf, inf)],
    )
    wrong = [
        ("x", 0, 9),
        ("x", 2, 4),
        ("x", 21, 30),
        ("y", 44, 46),
        ("x", 990, 1020),
        ("z", 70, 80),
    ]
    unknown = [("x", 70, 80), ("y", 20, 30), ("y", 0, 10), ("x", 90, 102)]
    rows = found(*((*row, 9 - n / 9) for n, row in enumerate([("x", 0, 10), *wrong, *unknown])))
    ranked, hits = ranked_hits(rows, truth, 0.5)
    assert (ranked, hits.tolist()) == (rows[:7], [True] + [False] * 6)
    result = at_threshold(rows, truth, 0, durations=[3600])
    assert result.classes["x"] == Counts(1, 1, 4, 2, 2.0)  # one false alarm in half an hour
    assert result.classes["z"].false_alarm_rate == 1
    assert "4 of 11 detections lie where nothing is labelled" in str(result)
    assert "rests on little" in str(result)


def test_no_precision_is_shown_where_nothing_could_be_wrong():
    truth = [Recording("a", Path("a"), events=[Event("x", 0, 10)], partial=True)]
    *_, overall, _, remark = str(
        at_threshold(found(("x", 0, 10, 1), ("x", 20, 30, 1)), truth, 0)
    ).splitlines()
    assert overall.split() == ["overall", "1", "-", "100.0%", "-", "-"]
    assert "label a stretch or a file completely" in remark


def test_pictures():
    whole = Recording("a", Path("a"), events=[Box("x", 0, 0, 9, 9)])
    part = Recording("b", Path("b"), partial=True, complete=[Box("", 0, 0, 50, 50)])
    rows = [BoxDetection(name, "x", at, at, at + 9, at + 9, 1) for name in "ab" for at in (0, 60)]
    result = at_threshold(rows, [whole, part], 0.5)
    assert (result.overall, result.per, result.tolerance) == (
        Counts(1, 1, 2, 1, 1),
        "picture",
        None,
    )


@pytest.mark.parametrize(
    ("intervals", "events", "hits"),
    [
        ([(1.2, 2.5)], [(1, 2)], 1),
        ([(1.21, 2)], [(1, 2)], 0),
        ([(1, 2.51)], [(1, 2)], 0),
        ([(1, 1.3)], [(1, 1.1)], 1),
        ([(1, 2), (1, 2)], [(1, 2)], 1),
        ([(1.1, 2), (0.9, 2)], [(1, 2), (1.25, 2)], 2),  # the first choice would leave one over
    ],
)
def test_tolerance(intervals, events, hits):
    assert hits_within(np.array(intervals), np.array(events), 0.2).sum() == hits
