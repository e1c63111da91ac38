from pathlib import Path

import pytest

from unburst.datasets import Detection, Event, Recording
from unburst.metrics import average_precision, evaluate, match


def test_average_precision_is_not_interpolated():
    assert average_precision([True, False, True, True], 3) == pytest.approx(29 / 36)
    assert average_precision([True], 4) == 0.25
    assert average_precision([], 3) == 0


def test_each_detection_takes_the_best_free_truth():
    found = [(0, 10), (0, 10), (0, 10)]
    assert match(found, [(5, 15), (0, 9)], 0.2).tolist() == [True, True, False]
    assert match(found, [(5, 15), (0, 9)], 0.5).tolist() == [True, False, False]


def test_overlap_on_the_threshold_counts():
    assert match([(0.1, 0.3)], [(0.1, 0.5)], 0.5).all()


def test_labels_and_files_are_kept_apart():
    recordings = [
        Recording("a", Path("a"), events=[Event("x", 0, 10), Event("y", 20, 30)]),
        Recording("b", Path("b")),
    ]
    detections = [
        Detection("b", "x", 0, 10, 3.0),
        Detection("a", "x", 20, 30, 2.0),
        Detection("a", "x", 0, 6, 1.0),
        Detection("a", "z", 0, 10, 9.0),
    ]
    result = evaluate(detections, recordings)
    assert result.ap == {"x": {0.2: 1 / 3, 0.5: 1 / 3, 0.7: 0}, "y": {0.2: 0, 0.5: 0, 0.7: 0}}
    assert result.mean_ap[0.5] == pytest.approx(1 / 6)
    assert evaluate([], recordings).mean_ap[0.2] == 0
