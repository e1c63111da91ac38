"""EDF and BDF files, which the `edfio` package writes here."""

from datetime import date, datetime, time

import edfio
import numpy as np
import pytest

from unburst.datasets import InputError, InputWarning, list_files, read_annotations, samples
from unburst.datasets.reading import Reading
from unburst.datasets.tables import open_samples

FAST, SLOW = (np.random.default_rng(0).uniform(-1, 1, 20 * rate) for rate in (100, 4))


def write(path, **fields):
    is_bdf = path.suffix == ".bdf"
    file, signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    signals = [signal(FAST, 100, label="EEG Fpz-Cz"), signal(SLOW, 4, label="Resp")]
    file(signals, **fields).write(path)
    return path


def read(path, channels=None):
    chunks = open_samples(path, Reading(channels=channels)).chunks()
    return tuple(map(np.concatenate, zip(*chunks, strict=True)))


@pytest.mark.parametrize("name", ["a.edf", "A.EDF", "a.bdf"])
@pytest.mark.parametrize("seconds", [0.25, 1, 10])
def test_signals_are_read_in_pieces_at_the_fastest_rate(tmp_path, monkeypatch, name, seconds):
    monkeypatch.setattr(samples, "ROWS_AT_A_TIME", 300)
    path = write(tmp_path / name, data_record_duration=seconds)
    assert [each.path for each in list_files([tmp_path])] == [path]
    opened = open_samples(path, Reading())
    assert (opened.channels, opened.rate, opened.origin) == (("eeg_fpz-cz", "resp"), 100, None)
    assert len(list(opened.chunks())) > 1
    times, values = read(path)
    np.testing.assert_allclose(times, np.arange(len(FAST)) / 100)
    np.testing.assert_allclose(values.T, [FAST, SLOW.repeat(25)], atol=1e-4)
    np.testing.assert_allclose(read(path, "Resp")[1][:, 0], SLOW, atol=1e-4)


def test_the_header_states_the_start(tmp_path):
    began = {"recording": edfio.Recording(startdate=date(2027, 3, 1)), "starttime": time(22, 30)}
    path = write(tmp_path / "a.edf", annotations=[edfio.EdfAnnotation(1, 2, "x")], **began)
    opened = open_samples(path, Reading())
    assert (opened.origin, len(opened.channels)) == (datetime(2027, 3, 1, 22, 30), 2)
    assert opened.seconds("2027-03-01 22:30:05") == opened.seconds("22:30:05") == 5


def test_signals_alone_are_no_labels(tmp_path):
    with pytest.raises(InputError, match="a single file has no labels"):
        read_annotations(write(tmp_path / "a.edf"), "train")


def test_interruptions_are_refused(tmp_path):
    path = write(tmp_path / "a.edf", annotations=[])
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content)
    assert len(read(path)[0]) == len(FAST)
    path.write_bytes(content.replace(b"+19\x14\x14", b"+99\x14\x14"))
    with pytest.raises(InputError, match="interruptions"):
        read(path)


def test_damage_is_told(tmp_path):
    path = write(tmp_path / "a.edf")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.warns(InputWarning, match=r"a\.edf: cut short, with 17 of its 20 records"):
        assert len(read(path)[0]) == 1700
    for content in (b"", b"time,a\n0,1\n" * 99, path.read_bytes()[:300]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"a\.edf: "):
            read(path)
