"""WFDB records, which the `wfdb` package writes here."""

import warnings
from datetime import datetime

import numpy as np
import pytest
import wfdb
from recordings import sensor_recording, write_manifest, write_table

import unburst
from unburst.datasets import InputError, InputWarning, list_files, read_annotations, read_dataset
from unburst.datasets.reading import Reading
from unburst.datasets.samples import ROWS_AT_A_TIME
from unburst.datasets.tables import open_samples
from unburst.runtime import extras


def write_record(path, values, names=("A", "B"), **fields):
    """At 50 Hz, in steps of 0.001 mV."""
    wfdb.write_signals(
        path.with_suffix(""),
        values,
        kind="physical",
        fs=50,
        channel_names=list(names),
        units=["mV"] * len(names),
        formats="16",
        adc_gain=[1000.0] * len(names),
        baseline=[7] * len(names),
        **fields,
    )
    return path


def read(path, channels=None):
    chunks = open_samples(path, Reading(channels=channels)).chunks()
    return tuple(map(np.concatenate, zip(*chunks, strict=True)))


@pytest.fixture
def record(tmp_path):
    return write_record(tmp_path / "100.hea", sensor_recording(9, events=2)[1])


def test_a_record_is_read_in_chunks_and_in_physical_units(tmp_path):
    values = np.random.default_rng(0).normal(size=(ROWS_AT_A_TIME + 51, 2)).round(3)
    values[5:9, 1] = np.nan
    (folder := tmp_path / "patients [1]").mkdir()
    path = write_record(folder / "100.hea", values, ("MLII", "Lead V1"))
    samples = open_samples(path, Reading(rate=7))
    assert (samples.channels, samples.rate, samples.origin) == (("mlii", "lead_v1"), 50, None)
    assert [len(rows.times) for rows in samples.chunks()] == [ROWS_AT_A_TIME, 51]
    np.testing.assert_allclose(read(path)[0], np.arange(len(values)) / 50)
    np.testing.assert_allclose(read(path, "Lead V1,mlii")[1], values[:, ::-1], atol=1e-9)
    with pytest.raises(InputError, match="named v5; choose among mlii, lead_v1"):
        read(path, "V5")


@pytest.mark.parametrize(
    ("name", "channels"), [("", ("signal_0", "signal_1")), (" ECG", ("ecg_0", "ecg_1"))]
)
def test_a_header_may_leave_out_its_length_and_names(record, name, channels):
    values = read(record)[1]
    record.write_text("100 2 50\n" + f"100.dat 16 1000(7)/mV 16 0 0 0 0{name}\n" * 2)
    assert open_samples(record, Reading()).channels == channels
    np.testing.assert_array_equal(read(record)[1], values)


def test_segments_are_joined(record):
    values, whole = read(record)[1], record.with_name("whole.hea")
    whole.write_text(f"whole/2 2 50 {2 * len(values)}\n" + f"100 {len(values)}\n" * 2)
    np.testing.assert_array_equal(read(whole)[1], np.vstack([values, values]))


def test_a_manifest_may_give_timestamps_if_the_header_has_a_date(tmp_path):
    began = datetime(2027, 3, 1, 8, 30)
    write_record(
        tmp_path / "a.hea", np.zeros((500, 2)), base_date=began.date(), base_time=began.time()
    )
    rows = [("a.hea", "x", "2027-03-01 08:30:02.5", "0:04")]
    [recording] = read_dataset(write_manifest(tmp_path / "m.csv", rows)).recordings
    assert recording.events[0].window == (2.5, 4)


def test_bad_records_are_refused_when_they_are_opened(record):
    def refused(path, message):
        with pytest.raises(InputError, match=message):
            open_samples(path, Reading())

    signals = record.with_suffix(".dat")
    refused(signals, r"100\.dat: part of a WFDB record; give its header, 100\.hea")
    signals.write_bytes(signals.read_bytes()[:-40])
    refused(record, r"100\.hea: its signal file is cut short")
    signals.unlink()
    refused(record, r"100\.hea: no file 100\.dat")
    for text in ("", "Dear reader,\n", "100 2 50 10\n", "100 0 50\n"):
        record.write_text(text)
        refused(record, r"100\.hea: ")


def test_a_missing_extra_is_named(record, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"unburst\[wfdb\]"):
        open_samples(record, Reading())


def test_a_folder_lists_only_the_headers(record):
    record.with_suffix(".atr").write_bytes(b"\0\0")
    with warnings.catch_warnings(action="error"):
        assert [each.path for each in list_files([record.parent])] == [record]


def test_a_record_is_searched_drawn_and_reviewed_as_its_table_is(record, sensors, tmp_path, told):
    model, found = sensors / "model.unburst", tmp_path / "found.csv"
    table = write_table(tmp_path / "table.csv", *read(record))
    ours, theirs = (unburst.load(model).predict(each) for each in (record, table))
    assert [each.label for each in ours] == ["shake", "tilt"]
    np.testing.assert_allclose([e[2:] for e in ours], [e[2:] for e in theirs], atol=1e-3)
    pictures = "--plot", tmp_path / "a.png", "--clips", tmp_path / "clips"
    assert told("predict", model, record, "-o", found, *pictures)[::2] == (0, [])
    assert told("review", found, "-o", tmp_path / "page.html")[::2] == (0, [])


def annotate(path, marks, fs=50):
    samples, symbols, notes = zip(*marks, strict=True)
    fields = {"symbol": list(symbols), "aux_note": list(notes), "fs": fs}
    wfdb.write_annotations(
        path, wfdb.Annotation(path.stem, path.suffix[1:], np.array(samples), **fields)
    )
    return path


@pytest.mark.parametrize("fs", [50, 200])
@pytest.mark.filterwarnings("ignore:.*each point is taken")
def test_annotations_are_beats_rhythms_and_waves(tmp_path, fs):
    write_record(tmp_path / "a.hea", np.zeros((500, 2)))
    marks = [(0, "+", "(N"), (1, "N", ""), (2, "~", ""), (3, "V", ""), (4, "+", "(AFIB")]
    marks += [(5, "(", ""), (6, "p", ""), (8, ")", ""), (9, '"', "lead off"), (12, "V", "")]
    file = annotate(tmp_path / "a.qrs", [(fs * second, *rest) for second, *rest in marks], fs)
    [recording] = read_annotations(file, "train").recordings
    assert recording.path == tmp_path / "a.hea"
    assert [(event.label, *event.window) for event in recording.events] == [
        *(("(N", 0, 4), ("N", 0.5, 1.5), ("V", 2.5, 3.5), ("(AFIB", 4, 10), ("p", 5, 8))
    ]


@pytest.mark.filterwarnings("ignore:.*each point is taken")
def test_a_folder_stands_for_its_reference_annotations(tmp_path):
    for name in ("train/1", "train/2", "test/3"):
        (header := tmp_path / f"{name}.hea").parent.mkdir(exist_ok=True)
        write_record(header, np.zeros((500, 2)))
        annotate(header.with_suffix(".qrs" if name == "train/2" else ".atr"), [(100, "V", "")])
    for part, name in (("train", "1.hea"), ("test", "3.hea")):
        with pytest.warns(InputWarning, match=r"skipped .*2\.hea: no \.atr file"):
            assert [e.path.name for e in read_annotations(tmp_path, part).recordings] == [name]
    (tmp_path / "test/3.atr").write_bytes(b"odd")
    with pytest.raises(InputError, match=r"3\.atr: "):
        read_annotations(tmp_path / "test", "train")


def test_training_on_records(tmp_path):
    _, values, script = sensor_recording(1, events=12)
    record = write_record(tmp_path / "1.hea", values)
    manifest = write_manifest(tmp_path / "m.csv", [(record.name, *event) for event in script])
    assert unburst.Localizer(components=4).fit(manifest).score(manifest) > 0.9
