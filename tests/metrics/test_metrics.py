import time
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from unburst.datasets import Box, BoxDetection, Detection, Event, InputError, Recording
from unburst.metrics import average_precision, evaluate, overlaps, ranked_hits


def scene(found, truth):
    """One file and one label, with the detections best first."""
    kinds = (Detection, Event) if len(truth[0]) == 2 else (BoxDetection, Box)
    detections = [kinds[0]("a", "x", *window, -rank) for rank, window in enumerate(found)]
    return detections, [Recording("a", Path("a"), events=[kinds[1]("x", *e) for e in truth])]


def match(found, truth, iou):
    return ranked_hits(*scene(found, truth), iou)[1]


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


def test_overlaps_on_any_axes():
    assert overlaps([(0, 4), (9, 9)], [(2, 6), (4, 5), (9, 9)]).tolist() == [[1 / 3, 0, 0], [0] * 3]
    assert overlaps([(0, 0, 2, 2)], [(1, 1, 3, 3), (3, 3, 4, 4)]).tolist() == [[1 / 7, 0]]
    assert overlaps([(0, 0, 0, 2, 2, 2)], [(1, 1, 1, 3, 3, 3)]).tolist() == [[1 / 15]]
    assert overlaps(np.uint8([(0, 0, 200, 200)]), np.uint8([(0, 0, 200, 100)])) == 0.5
    assert (overlaps([], [(0, 1)]).shape, overlaps([(0, 1)], []).shape) == ((0, 1), (1, 0))
    with pytest.raises(ValueError, match=r"\(1, 2\), \(1, 4\)"):
        overlaps([(0, 1)], [(0, 0, 1, 1)])


@pytest.mark.parametrize(
    ("protocol", "ap"), [("plain", 29 / 36), ("activitynet", 5 / 6), ("voc07", 37 / 44)]
)
def test_hit_miss_hit_hit(protocol, ap):
    result = evaluate(*scene([(0, 1), (8, 9), (2, 3), (4, 5)], [(0, 1), (2, 3), (4, 5)]), protocol)
    assert result.mean_ap[0.5] == result.ap["x"][0.5] == pytest.approx(ap)
    assert np.allclose(result.curves["x"][0.5], [[1 / 3, 2 / 3, 1], [1, 2 / 3, 3 / 4]])


@pytest.mark.parametrize("found", [0, 3, 6, 7, 10])
def test_voc_reaches_every_tenth_of_recall(found):
    truth = [(n, n + 1) for n in range(10)]
    expected = (found + 1) / 11 if found else 0
    assert evaluate(*scene(truth[:found], truth), "voc07").ap["x"][0.5] == pytest.approx(expected)


def test_voc_gives_no_second_choice():
    crowd = scene([(0, 10), (0, 10)], [(0, 10), (1, 11)])
    assert evaluate(*crowd).ap["x"][0.5] == 1
    assert evaluate(*crowd, "voc07").ap["x"][0.5] == pytest.approx(6 / 11)


def test_difficult_boxes_count_neither_way():
    easy, hard = (0, 0, 10, 10), (20, 0, 30, 10)
    detections, recordings = scene([hard, hard, easy], [easy, (*hard, 0, True)])
    recordings[0].events.append(Box("only hard", *easy, difficult=True))
    for protocol in ("plain", "voc07", "coco"):
        result = evaluate(detections, recordings, protocol)
        assert (result.events, result.average_ap) == ({"x": 1}, 1)
    assert evaluate(detections, recordings, "activitynet").events == {"only hard": 1, "x": 2}
    ranked, hits = ranked_hits(detections, recordings, 0.5)
    assert (ranked, hits.tolist()) == (detections[2:], [True])


def test_a_difficult_box_hides_an_easy_one_only_for_voc():
    crowd = scene([(0, 0, 10, 10)], [(0, 0, 10, 10, 0, True), (1, 0, 11, 10)])
    assert [evaluate(*crowd, protocol).ap["x"][0.5] for protocol in ("plain", "voc07")] == [1, 0]


def test_reports():
    example = scene([(0, 7)], [(0, 10)])
    assert str(evaluate(*example)).splitlines()[:2] == [
        "label  events  AP@0.2  AP@0.5  AP@0.7",
        "x           1   100.0   100.0   100.0",
    ]
    assert list(evaluate(*example).as_dict()) == ["mean_ap", "classes"]
    result = evaluate(*example, "activitynet")
    assert str(result).splitlines()[::2] == [
        "label  events  AP@0.5  AP@0.75  AP@0.95  AP@0.5:0.95",
        "mean        1   100.0      0.0      0.0         50.0",
    ]
    assert (result.as_dict()["average_ap"], len(result.as_dict()["mean_ap"])) == (0.5, 10)
    assert evaluate(example[0], []).mean_ap == {0.2: 0, 0.5: 0, 0.7: 0}


def test_mistakes():
    detections, recordings = scene([(0, 1)], [(0, 1)])
    with pytest.raises(InputError, match="'voc' is unknown; choose from plain, voc07"):
        evaluate(detections, recordings, "voc")
    with pytest.raises(InputError, match="different axes"):
        evaluate([BoxDetection("a", "x", 0, 0, 1, 1, 0.5)], recordings)


def random_scenes(rng):
    """Crowded boxes, each found up to three times and sometimes mislabelled, among clutter."""
    detections, recordings = [], []
    for name in map(str, range(1, 9)):
        corners = rng.uniform(0, 25, (rng.integers(0, 20), 2))
        windows = np.hstack([corners, corners + rng.uniform(30, 50, corners.shape)])
        boxes = [Box(str(rng.integers(3)), *window) for window in windows]
        recordings.append(Recording(name, Path(name), events=boxes))
        clutter = [Box("0", 50, 50, 90, 90)] * (120 if name == "1" else 2)
        for box in [box for box in boxes for _ in range(rng.integers(4))] + clutter:
            label = box.label if rng.random() < 0.9 else str(rng.integers(3))
            window = box.window + rng.normal(0, rng.choice([0.3, 3]), 4)
            detections.append(BoxDetection(name, label, *window, rng.random()))
    return detections, recordings


def coco_set(rows, recordings):
    """From (file's name, box, score), numbered from 1 as pycocotools needs."""
    annotations = [
        {"id": n, "image_id": int(name), "category_id": int(box.label), "score": score}
        | {"bbox": corner_and_size(box), "area": 1, "iscrowd": 0}
        for n, (name, box, score) in enumerate(rows, start=1)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": int(recording.name)} for recording in recordings],
        "categories": [{"id": label} for label in range(3)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def corner_and_size(box):
    return [box.xmin, box.ymin, box.xmax - box.xmin, box.ymax - box.ymin]


def coco_evaluation(detections, recordings, most):
    truth = coco_set([(r.name, box, 0) for r in recordings for box in r.events], recordings)
    peer = COCOeval(truth, coco_set([(d.path, d, d.score) for d in detections], recordings), "bbox")
    peer.params.areaRng, peer.params.maxDets = peer.params.areaRng[:1], [most]
    peer.evaluate()
    peer.accumulate()
    return peer


@pytest.mark.parametrize("seed", range(4))
def test_against_pycocotools(seed):
    detections, recordings = random_scenes(np.random.default_rng(seed))
    windows, sized = zip(*((d.window, corner_and_size(d)) for d in detections), strict=True)
    theirs = mask.iou(np.array(sized), np.array(sized), [0] * len(sized))
    np.testing.assert_allclose(overlaps(windows, windows), theirs, atol=1e-12)

    result = evaluate(detections, recordings, "coco")
    theirs = coco_evaluation(detections, recordings, 100).eval["precision"][..., 0, 0].mean(axis=1)
    ours = [list(result.ap[label].values()) for label in "012"]
    np.testing.assert_allclose(ours, theirs.T, atol=1e-12)
    assert 0.05 < result.average_ap < 0.9

    images = list(filter(None, coco_evaluation(detections, recordings, 1000).evalImgs))
    for level, iou in enumerate(result.mean_ap):
        ranked, hits = ranked_hits(detections, recordings, iou)
        matched = [np.compress(each["dtMatches"][level] > 0, each["dtIds"]) for each in images]
        theirs = {detections[int(n) - 1] for n in np.concatenate(matched)}
        assert {found for found, hit in zip(ranked, hits, strict=True) if hit} == theirs


@pytest.mark.large
def test_a_long_recording_with_many_detections():
    truth = [(2 * n, 2 * n + 1) for n in range(10_000)]
    detections, recordings = scene(truth * 10, truth)
    started = time.process_time()
    assert evaluate(detections, recordings).mean_ap[0.7] == 1
    assert time.process_time() - started < 10  # all 10⁹ pairs would take minutes
