"""Default settings, trained on each set's training part and scored on its test part."""

import pytest

from unburst import Localizer


@pytest.mark.parametrize(
    ("name", "least_ap"),
    [("kth", {0.5: 0.85}), ("hapt", {0.5: 0.85, 0.7: 0.68}), ("raccoon", {0.5: 0.7})],
)
def test_average_precision(data, name, least_ap):
    localizer = Localizer().fit(data / name / "train.csv")
    mean_ap = localizer.evaluate(data / name / "test.csv").mean_ap
    assert all(mean_ap[iou] >= least for iou, least in least_ap.items()), mean_ap
