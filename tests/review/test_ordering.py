import math
from pathlib import Path

from unburst.datasets import Box, BoxDetection, Detection, Event, Recording
from unburst.review.ordering import near_misses, review_order


def in_a_row(label, scores, first=0):
    return [Detection("a", label, n, n + 1, score) for n, score in enumerate(scores, first)]


def scores_of(detections):
    return [each.score for each in detections]


def test_doubt_goes_by_odds_on_both_sides_of_the_threshold():
    found = in_a_row("x", [0.99, 0.04, 0.6, 0.2, 0.26])
    assert scores_of(review_order(found, 0.25)) == [0.26, 0.2, 0.6, 0.04, 0.99]


def test_scores_need_not_be_probabilities():
    assert scores_of(review_order(in_a_row("x", [90, 45, 52, 20]), 50)) == [52, 45, 20, 90]


def test_labels_take_turns_but_a_sure_one_waits():
    found = in_a_row("x", [0.5, 0.51, 0.52]) + in_a_row("y", [0.6], 3) + in_a_row("z", [0.99], 4)
    assert [each.label for each in review_order(found, 0.5)] == list("xyxxz")


def test_near_misses_are_those_near_the_threshold_and_a_few_of_each_label():
    near, far = in_a_row("x", [0.1] * 34), in_a_row("y", [0.001 * n for n in range(34)], 34)
    kept = near_misses(near + in_a_row("x", [0.01], 70) + far, 0.5)
    assert kept == near + far[:3:-1]


def test_a_near_miss_does_not_repeat_a_better_question():
    found = in_a_row("x", [0.9, 0.3]) + in_a_row("y", [0.4, 0.2, 0.1]) + in_a_row("z", [0.8])
    assert sorted(scores_of(review_order(found, 0.5))) == [0.1, 0.3, 0.8, 0.9]


def test_what_is_known_is_not_asked():
    known = Recording(
        "a",
        Path("a"),
        events=[Event("x", 0, 2.2), Event("y", 3, 4), Event("y", 4, 7)],
        partial=True,
        rejected=[Event("x", 7, 8), Event("y", 8, 9), Event("x", 9, 12), Event("", 12, 14)],
        complete=[Event("", 14, 15), Event("x", 15, 16.4), Event("y", -math.inf, math.inf)],
    )
    left = review_order(in_a_row("x", [0.9] * 17), 0.5, [known])
    assert [each.start for each in left] == [2, 4, 5, 6, 8, 9, 10, 11, 16]


def test_a_file_is_known_by_its_path_and_may_be_known_in_full(tmp_path):
    found = [BoxDetection(str(tmp_path / n), "x", 0, 0, 9, 9, 0.9) for n in ("a", "b", "c")]
    known = [
        Recording("a", tmp_path / "a"),
        Recording("b", tmp_path / "b", events=[Box("x", 0, 6, 9, 20)], partial=True),
        Recording("c", tmp_path / "c", events=[Box("x", 0, 2, 9, 10)], partial=True),
    ]
    assert review_order(found, 0.5, known) == found[1:2]
    assert review_order([], 0.5) == []


def test_a_known_box_answers_only_one_of_those_that_crowd_it():
    found = [BoxDetection("a", "x", left, 0, left + 10, 10, 0.9) for left in (0, 1, 4, 20, 21)]
    events, rejected = [Box("y", 1, 0, 11, 10)], [Box("x", 20, 0, 30, 10)]
    known = Recording("a", Path("a"), events=events, rejected=rejected, partial=True)
    assert [each.xmin for each in review_order(found, 0.5, [known])] == [0, 4, 21]
