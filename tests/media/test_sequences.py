import gzip

import numpy as np
import pytest

from unburst.datasets import InputError, read_sequence
from unburst.features.base import join, typical_rate
from unburst.features.patches import patches, stretches

CLEAN = "time,a,b\n0.0,1.5,-2\n0.5,2.5,3e-1\n1.0,3.5,4\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffLogger 7\r\n" + CLEAN.upper().replace("\n", "\r\n") + ",,\r\n",
        CLEAN.replace(",", ";").replace(".", ","),
        'time,a,note,b\n0.0,1.5,,−2\n0.5,2.5,"so, so.",0.3\n1.0,3.5,,4\n',
        ",time,a,b\n0,0.0,1.5,-2\n1,0.5,2.5,0.3\n2,1.0,3.5,4\n",
        "a,time,b\n1.5,00:00:00,-2\n2.5,00:00:00.5,.3\n3.5,00:00:01,4\n",
    ],
)
@pytest.mark.parametrize("name", ["s.csv", "s.CSV.GZ"])
def test_table_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if "GZ" in name else text.encode())
    times, values, channels = read_sequence(tmp_path / name)
    assert (times.tolist(), channels) == ([0, 0.5, 1], ("a", "b"))
    assert values.tolist() == [[1.5, -2], [2.5, 0.3], [3.5, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2.5", "NaN"), "line 3: 'NaN' in column 'a'"),
        (CLEAN.replace(",4", ",inf"), "line 4: 'inf' in column 'b'"),
        ("time,a,b\n0,1,nan\n1,2,nan\n", "line 2: 'nan' in column 'b'"),
        (CLEAN.replace(",4", ""), "line 4: '' in column 'b'"),
        (CLEAN.replace("1.0", "0.5"), "line 4: time 0.5 follows 0.5"),
        (CLEAN.replace("time", "t"), "no header row with a 'time' column"),
        ("time;hpa\n0;998\n1;1.013\n", "point in '1.013' may mark decimals or thousands"),
        ("time,a\n0,1\n", "too little data"),
    ],
)
def test_bad_table(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=f"s.csv.*{message}"):
        read_sequence(tmp_path / "s.csv")


@pytest.mark.parametrize("values", [[1.013, 2.125], [998, 1.013, 0.5]])
def test_decimal_points_between_semicolons(tmp_path, values):
    rows = "".join(f"{100 + n};{value}\n" for n, value in enumerate(values))
    (tmp_path / "s.csv").write_text("time;a\n" + rows)
    assert read_sequence(tmp_path / "s.csv").values.ravel().tolist() == values


def test_truncated_gzip(tmp_path):
    (tmp_path / "s.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(InputError, match="damaged"):
        read_sequence(tmp_path / "s.csv.gz")


@pytest.mark.parametrize(
    ("array", "rate", "message"),
    [
        (np.ones((9, 2)), None, "--rate"),
        (np.ones((9, 2)), -1, "--rate"),
        (np.ones((9, 2, 2)), 10, r"shape \(9, 2, 2\)"),
        (np.array([[1, 2], [3, np.nan]]), 10, "row 1 .* nan in channel 1"),
        (np.array([{}, {}]), 10, "of object; save real numbers"),
    ],
)
def test_bad_array(tmp_path, array, rate, message):
    np.save(tmp_path / "s.npy", array)
    with pytest.raises(InputError, match=f"s.npy.*{message}"):
        read_sequence(tmp_path / "s.npy", rate)


def test_patches_overlap_and_are_timed_at_their_middle():
    values = np.column_stack([np.arange(5), 10 * np.arange(5)])
    times, found = join(list(patches(7 + np.arange(5) / 10, values, rate=10, pool=1, steps=4)))
    np.testing.assert_allclose(times, [[7.2], [7.3]])
    np.testing.assert_allclose(found, [[0, 1, 2, 3, 0, 10, 20, 30], [1, 2, 3, 4, 10, 20, 30, 40]])


def test_pooled_step_is_mean_deviation_and_change():
    values = np.array([[0], [4], [0], [4], [0], [0], [4], [4]])
    _, found = join(list(patches(np.arange(8.0), values, rate=1, pool=4, steps=1)))
    np.testing.assert_allclose(found, [[2, 2, 4], [2, 2, 4 / 3**0.5]], rtol=1e-6)


def test_only_a_long_pause_is_a_gap():
    clock = np.concatenate([np.arange(6.0), 20 + np.arange(6.0), 100 + np.arange(6.0)])
    assert stretches(clock, patch_seconds=40) == [slice(0, 12), slice(12, 18)]


@pytest.mark.parametrize(
    "times",
    [
        np.arange(999) / 30,
        np.round(np.arange(999) / 30, 2),
        np.arange(999) / 30 + 500 * (np.arange(999) > 400),
        np.arange(999) // 5 / 6 + np.arange(999) % 5 / 1000,
    ],
    ids=["even", "rounded", "gap", "bursts"],
)
def test_rate(times):
    assert typical_rate(times) == pytest.approx(30, rel=0.01)
