"""What training makes of annotations that do not fit their recordings."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from recordings import sensor_recording, write_manifest, write_table
from scenes import write_photos
from synthetic import descriptor_sets

import unburst
from unburst import Classifier, InputError, InputWarning, Localizer


@pytest.mark.parametrize("rate", [50, 1000])
def test_milliseconds_that_were_taken_for_seconds(tmp_path, rate):
    times, values, script = sensor_recording(0, rate)
    write_table(tmp_path / "log.csv", 1000 * times, values)
    manifest = write_manifest(tmp_path / "m.csv", [("log.csv", *event) for event in script])
    with pytest.raises(InputError, match=r"units of time disagree.*--time-unit"):
        Localizer().fit(manifest, time_unit="s")
    with pytest.raises(InputError, match=r"unit of column 'time' .*--time-unit"):
        Localizer().fit(manifest)
    fitted = Localizer(components=4, dimensions=8).fit(manifest, time_unit="ms")
    assert fitted.model.extractor.rate == rate


@pytest.mark.parametrize("protocol", ["plain", "activitynet"])
def test_thumos_runs_as_it_is(tmp_path, protocol):
    database = {}
    for n, subset in enumerate(["validation"] * 3 + ["test"]):
        times, values, script = sensor_recording(n)
        write_table(tmp_path / f"video_{n}.csv", times, values)
        script[0] = ("Ambiguous", *script[0][1:])
        script += [("tilt", times[-1] + 5, times[-1] + 7)] * (n in (0, 3))
        marks = [{"label": label, "segment": segment} for label, *segment in script]
        database[f"video_{n}"] = {"subset": subset, "annotations": marks}
    (data := tmp_path / "thumos14.json").write_text(json.dumps({"database": database}))
    with pytest.warns(InputWarning, match="reach past their file"):
        localizer = Localizer(components=8, dimensions=12).fit(data)
    with pytest.warns(InputWarning, match="reach past their file"):
        result = localizer.evaluate(data, protocol=protocol)
    assert localizer.labels == ("shake", "tilt")
    assert (result.events, result.mean_ap[0.5]) == ({"shake": 2, "tilt": 3}, 1)


def test_training_refuses_a_disk_that_is_too_small(tmp_path, monkeypatch):
    manifest = write_photos(tmp_path / "train.csv", range(2))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr(unburst.DenseSift, "extract", lambda *_: pytest.fail("it has begun"))
    with pytest.raises(InputError, match="TMPDIR"):
        Localizer().fit(manifest)
    with pytest.raises(InputError, match="TMPDIR"):
        Classifier().fit(*descriptor_sets(6, 0))


def test_plots_of_files_with_one_name_are_told_apart(told, sensors, tmp_path):
    for day in ("mon", "tue"):
        (tmp_path / "in" / day).mkdir(parents=True)
        shutil.copy(sensors / "test0.csv", tmp_path / "in" / day / "log.csv")
    assert (
        told("predict", sensors / "model.unburst", tmp_path / "in", "--plot", tmp_path / "p")[0]
        == 0
    )
    assert sorted(f.name for f in (tmp_path / "p").iterdir()) == [
        "mon_log.csv.png",
        "tue_log.csv.png",
    ]


def test_train_takes_several_sources_and_prints_the_channels(run, sensors, tmp_path):
    sources = sensors / "train.csv", sensors / "test.csv"
    status, _, err = run(
        "train", *sources, "-o", tmp_path / "m", "--channels", "b", "--components", 2
    )
    assert (status, "(b) at 50 frames a second" in err) == (0, True)
    assert np.sum([*unburst.load(tmp_path / "m").evaluate(sources).events.values()]) == 30
