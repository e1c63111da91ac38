"""The band of a sound event, from the files that state it to the results that give it."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from unburst.counting.record import open_record, write_record
from unburst.datasets import (
    Detection,
    InputError,
    Recording,
    Searched,
    read_dataset,
    write_detections,
    write_manifest,
    write_results,
)
from unburst.datasets.annotations import Search, found_at
from unburst.datasets.reading import Reading
from unburst.learning.inputs import Input
from unburst.learning.results import Results
from unburst.localization.in_memory import dataset_in_memory
from unburst.media.opening import open_file

HEADER = "path,label,start,end,low,high\n"
RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n"
SONG = found_at("t", "a.wav", "song", (1.0, 2.0), 0.9, (500, 3000))
PLAIN = Detection("a.wav", "call", 3.0, 4.0, 0.8)
SEARCHED = Searched("a.wav", Path("a.wav"), rate=8000, kind="sound")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wavfile.write("a.wav", 8000, np.zeros(80000, np.int16))


def bands_in(name, text):
    Path(name).write_text(text)
    return [event.band for event in read_dataset(name).recordings[0].events]


def as_text(found, name="found.csv", searched=SEARCHED):
    about = {"axes": "t", "labels": ["song", "call"], "inputs": []}
    return write_results(found, name, None, [searched], **about)[Path(name)]


def test_a_manifest_states_a_band_or_leaves_it_blank():
    rows = "a.wav,x,1,2,0,2500.5\na.wav,x,3,4,,\n"
    assert bands_in("m.csv", HEADER + rows) == [(0, 2500.5), None]
    assert bands_in("m.csv", "path;label;start;end;Low;High\na.wav;x;1;2;10,5;20\n") == [(10.5, 20)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("900,900", "low 900 is not below high 900"),
        ("900,100", "low 900 is not below high 100"),
        ("900,", "high is missing"),
        (",900", "low is missing"),
        ("-5,900", "low '-5' is not a frequency"),
        ("1,2 kHz", "high '2 kHz' is not a frequency"),
        ("1,inf", "high 'inf' is not a frequency"),
    ],
)
def test_a_bad_band_is_refused_by_its_line(cells, cause):
    with pytest.raises(InputError, match=f"line 2: {cause}"):
        bands_in("m.csv", f"{HEADER}a.wav,x,1,2,{cells}\n")


def test_low_and_high_are_only_remarks_for_other_recordings():
    Path("log.csv").write_text("time,x\n0,1\n9,2\n")
    assert bands_in("m.csv", f"{HEADER}log.csv,x,1,2,yes,no\nlog.csv,x,3,4,1,2\n") == [None, None]


def test_raven_states_bands():
    rows = "1\t1.0\t2.0\t462.3\t772.5\tx\n2\t3.0\t4.0\t500.0\t500.0\tx\n"
    assert bands_in("a.Table.1.selections.txt", RAVEN + rows) == [(462.3, 772.5), None]
    with pytest.raises(InputError, match="line 2: low 900 is not below"):
        bands_in("a.Table.1.selections.txt", RAVEN + "1\t1.0\t2.0\t900\t100\tx\n")


def test_audacity_states_bands_on_the_next_line():
    text = "1\t2\tx\n\\\t100,5\t900\n3\t4\tx\n5\t6\tx\n\\\t-1.0\t900\n7\t8\tx\n\\\t100\t-1.0\n"
    assert bands_in("a.txt", text) == [(100.5, 900), None, (0, 900), None]
    with pytest.raises(InputError, match="line 2: high is missing"):
        bands_in("a.txt", "1\t2\tx\n\\\t100\n")


def test_a_dataframe_states_bands():
    y = pd.DataFrame({"label": "x", "start": [1, 3], "end": [2, 4], "low": [5, None]})
    [problem] = dataset_in_memory(["a.wav"], [y], Reading(), 2).problems
    assert "event 0: high is missing" in problem
    [recording] = dataset_in_memory(["a.wav"], [y.assign(high=[9, None])], Reading(), 2).recordings
    assert [event.band for event in recording.events] == [(5, 9), None]


def test_a_later_verdict_on_an_example_keeps_its_band():
    Path("five.csv").write_text("path,label,start,end,low,high,verdict\na.wav,x,1,2,5,9,yes\n")
    Path("more.csv").write_text("path,label,start,end,verdict\na.wav,x,1.1,2,yes\n")
    [event] = read_dataset(["five.csv", "more.csv"]).recordings[0].events
    assert (event.start, event.band) == (1.1, (5, 9))


def test_a_written_manifest_keeps_bands():
    bands = bands_in("m.csv", f"{HEADER}a.wav,x,1,2,5,9\na.wav,x,3,4,,\n")
    write_manifest(read_dataset("m.csv").recordings, text := io.StringIO(), "t")
    assert bands_in("again.csv", text.getvalue()) == bands


def test_a_detection_with_a_band_is_still_five_values():
    assert SONG == ("a.wav", "song", 1, 2, 0.9)
    assert SONG in {Detection(*SONG)}
    assert (PLAIN.low, PLAIN.high) == (None, None)
    for same in (pickle.loads(pickle.dumps(SONG)), copy.deepcopy(SONG), SONG._replace(score=0.9)):
        assert (same, same.low, same.high) == (SONG, 500, 3000)
    assert repr(SONG).startswith("Detection(path='a.wav'")
    assert repr(SONG).endswith("band=(500.0, 3000.0))")


def test_results_for_sound_give_bands_and_can_be_read_back():
    header = "path,label,start,end,score,low,high\n"
    assert as_text([]) == header
    assert as_text([], searched=SEARCHED._replace(kind="video")) == "path,label,start,end,score\n"
    write_detections([SONG, PLAIN], text := io.StringIO())
    assert text.getvalue() == as_text([SONG, PLAIN])
    assert bands_in("found.csv", text.getvalue()) == [(500, 3000), None]
    table = as_text([SONG, PLAIN], "a.selections.txt")
    assert bands_in("a.selections.txt", table) == [(500, 3000), (0, 4000)]


def test_a_frame_of_results_for_sound_has_bands():
    inputs = [
        Input(Recording("a.wav", Path("a.wav")), open_file(Path("a.wav"), "sound", Reading()))
    ]
    frame = Results([SONG, PLAIN], "t", inputs).to_frame()
    np.testing.assert_array_equal(frame[["low", "high"]], [[500, 3000], [np.nan, np.nan]])
    assert Results([], "t", inputs).to_frame().dtypes.equals(frame.dtypes)


def test_review_reads_the_bands_of_detections_and_near_misses():
    Path("found.csv").write_text(as_text([SONG]))
    search = Search([SEARCHED], "t", ["song"], [], Path("found.csv"))
    write_record(search, [], [SONG._replace(start=5, end=6, score=0.4)], 0.5, "sound", Reading())
    record = open_record("found.csv")
    assert [each.band for each in (*record.detections, *record.near_misses)] == [(500, 3000)] * 2
