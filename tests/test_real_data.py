"""Default settings, trained on each set's training part and scored on its test part."""

import csv

import pytest

from unburst import Classifier, Localizer


@pytest.mark.parametrize(
    ("name", "least_ap"),
    [("kth", {0.5: 0.85}), ("hapt", {0.5: 0.85, 0.7: 0.68})],
)
def test_average_precision(data, name, least_ap):
    localizer = Localizer().fit(data / name / "train.csv")
    mean_ap = localizer.evaluate(data / name / "test.csv").mean_ap
    assert all(mean_ap[iou] >= least for iou, least in least_ap.items()), mean_ap


def test_average_precision_of_boxes(data):
    # The seed alone moves the 44 test boxes' AP at IoU 0.5 by 20 points. Validation has 173.
    localizer = Localizer().fit(data / "raccoon" / "train.csv")
    assert localizer.validation_.mean_ap >= 0.74
    result = localizer.evaluate(data / "raccoon" / "test.csv")
    assert result.mean_ap[0.2] >= 0.85
    assert result.mean_ap[0.5] >= 0.7


def test_average_precision_on_pose_tracks(data):
    localizer = Localizer().fit(data / "mice" / "train.csv", rate=25)
    assert localizer.evaluate(data / "mice" / "test.csv", rate=25).mean_ap[0.5] >= 0.75


def test_average_precision_on_two_rats_with_lost_points(data):
    rats = data / "field" / "rats"
    localizer = Localizer().fit(rats / "train.csv", rate=30)
    assert localizer.evaluate(rats / "test.csv", rate=30).mean_ap[0.2] >= 0.4


def test_accuracy_on_a_fifth_of_scene15(data):
    train, test = (sorted((data / "scene15" / part).glob("*/*"))[::5] for part in ("train", "test"))
    classifier = Classifier(components=64).fit(train, [file.parent.name for file in train])
    assert classifier.score(test, [file.parent.name for file in test]) >= 0.76


def test_accuracy_on_half_of_five_classes_of_jhmdb(data):
    def part(name):
        with (data / "jhmdb" / name).open() as file:
            rows = list(csv.DictReader(file))
        labels = sorted({row["label"] for row in rows})[::5]
        rows = [row for row in rows if row["label"] in labels][::2]
        return [data / "jhmdb" / row["path"] for row in rows], [row["label"] for row in rows]

    assert Classifier().fit(*part("train.csv")).score(*part("test.csv")) >= 0.75
