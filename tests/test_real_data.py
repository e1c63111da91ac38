"""Default settings, trained on each set's training part and scored on its test part."""

import pytest

from unburst import Localizer


@pytest.mark.parametrize(("name", "least_ap"), [("kth", 0.85), ("hapt", 0.70)])
def test_average_precision(data, name, least_ap):
    localizer = Localizer().fit(data / name / "train.csv")
    assert localizer.evaluate(data / name / "test.csv").mean_ap[0.2] >= least_ap
