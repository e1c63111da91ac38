"""What the commands make of tables: their options, their columns, and how often they are read."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from recordings import sensor_recording, write_manifest, write_table

import unburst
from unburst.datasets.reading import Reading
from unburst.media.sequence import Sequence


def windows(found):
    return [(each.start, each.end) for each in found]


@pytest.mark.parametrize("late", [1, 100, 7000])
def test_events_in_a_track_that_begins_late_keep_their_time(sensors, tmp_path, late):
    values, model = sensor_recording(9, events=2)[1], unburst.load(sensors / "model.unburst")
    frames, header = np.arange(len(values)), "frame_idx,a,b"
    whole = model.predict(write_table(tmp_path / "a.csv", frames, values, header), rate=50)
    later = model.predict(write_table(tmp_path / "b.csv", frames + late, values, header), rate=50)
    assert len(whole) == 2
    np.testing.assert_allclose(windows(later), np.add(windows(whole), late / 50), atol=0.2)


@pytest.mark.parametrize("lost", [1, 5, 8])
def test_events_do_not_move_with_the_frame_at_which_tracking_began(sensors, tmp_path, lost):
    values, model = sensor_recording(9, events=2)[1], unburst.load(sensors / "model.unburst")
    frames, header = np.arange(len(values)), "frame_idx,a,b"
    whole, late = (
        model.predict(write_table(tmp_path / f"{n}.csv", frames[n:], values[n:], header), rate=50)
        for n in (0, lost)
    )
    np.testing.assert_allclose(windows(late)[-1], windows(whole)[-1], atol=1e-4)


def test_the_options_for_time_reach_predict_and_review(sensors, tmp_path, told):
    times, values, script = sensor_recording(9, events=2)
    stamps = (pd.Timestamp("2027-03-01") + pd.to_timedelta(times, "s")).strftime("%Hh%M_%S.%f")
    pd.DataFrame({"Aika": stamps, "a": values[:, 0], "b": values[:, 1]}).to_csv(tmp_path / "a.csv")
    options = "--time-column", "Aika", "--time-format", "%Hh%M_%S.%f"
    found = tmp_path / "found.csv"
    command = "predict", sensors / "model.unburst", tmp_path / "a.csv", "-o", found
    assert told(*command)[0] == 2
    assert told(*command, *options)[0] == 0
    expected = [event[1:] for event in script]
    np.testing.assert_allclose(pd.read_csv(found)[["start", "end"]], expected, atol=0.4)
    assert told("review", found, "-o", tmp_path / "page.html")[::2] == (0, [])


@pytest.mark.filterwarnings("ignore:there are too few events")
def test_training_says_which_columns_it_left_out(tmp_path, capsys):
    """`shake` holds that label's marks, but `tilt` is a signal that only shares a label's name."""
    times, values, script = sensor_recording(1, events=4)
    is_shaken = sum((start <= times) & (times < end) for n, start, end in script if n == "shake")
    table = np.column_stack([np.arange(len(times)), values, is_shaken])
    write_table(tmp_path / "a.csv", times, table, "time,packet,a,tilt,Shake")
    manifest = write_manifest(tmp_path / "m.csv", [("a.csv", *event) for event in script])
    small = {"components": 4, "dimensions": 8, "extractor": unburst.Patches(), "progress": True}
    assert unburst.Localizer(**small).fit(manifest).model.extractor.channels == ("a", "tilt")
    assert "Left out: packet, shake." in capsys.readouterr().err


def test_a_pause_of_the_logger_is_not_searched(sensors):
    times, values, _ = sensor_recording(9, events=2)
    log = pd.DataFrame({"time": times + 600 * (times > 5), "a": values[:, 0], "b": values[:, 1]})
    media = Sequence.from_chunks("log", [log], Reading())
    list(unburst.load(sensors / "model.unburst").model.extractor.extract(media))
    np.testing.assert_allclose(list(media.gaps.items()), [(5, 605)], atol=0.05)


def test_predict_opens_a_table_once_to_probe_it_and_once_to_read_it(sensors, tmp_path):
    table = write_table(tmp_path / "log.csv", *sensor_recording(9, events=2)[:2])
    os.utime(table, (1e9, 1e9))
    code = """
import sys
from unburst.cli import main
sys.addaudithook(lambda event, args: event == "open" and print("opened", args[0]))
main(sys.argv[1:])
"""
    command = sys.executable, "-c", code, "predict", sensors / "model.unburst", table
    environment = os.environ | {"UNBURST_CACHE": "off"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert done.stdout.count(f"opened {table}\n") == 2
