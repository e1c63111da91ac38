import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from recordings import sequence, write_table

from unburst.datasets.reading import Reading
from unburst.media.rates import typical_rate
from unburst.media.sequence import Sequence
from unburst.runtime.errors import InputError, InputWarning

ROWS = np.arange(1000)
TIMES = ROWS / 50
NOISE = np.random.default_rng(0).normal(size=(1000, 6)).round(4)


def whole(media):
    return [np.concatenate(part) for part in zip(*media.chunks(), strict=True)]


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
    media = sequence(times, NOISE[:999])
    assert media.rate == pytest.approx(30, rel=0.01)
    media.measure()
    assert media.rate == pytest.approx(30, rel=0.001)


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        (TIMES - 0.02 * (ROWS == 40), TIMES),
        (ROWS // 50, TIMES),
        ((ROWS + 35) // 50, TIMES + 0.7),
        (ROWS // 50 + 90 * (ROWS >= 500), TIMES + 90 * (ROWS >= 500)),
        (ROWS // 2 / 25, TIMES),
        (ROWS // 20 * 0.4 + ROWS % 20 / 1000, TIMES),
        (ROWS // 100 * 2 + ROWS % 100 / 1e5, TIMES),
        (ROWS // 60 * 60, ROWS),
        (np.append(ROWS[:500] // 50, 10 + ROWS[:500] // 20), [*TIMES[:500], *10 + ROWS[:500] / 20]),
    ],
    ids=[
        "repeat",
        "seconds",
        "mid-second",
        "gap",
        "pairs",
        "packets",
        "buffers",
        "minutes",
        "slower",
    ],
)
def test_rows_that_were_stamped_together_are_spread(stamps, times):
    media = sequence(stamps, NOISE)
    found, values = whole(media)
    np.testing.assert_allclose(found[:-20], times[:-20], atol=1e-9)
    np.testing.assert_array_equal(values, NOISE)
    assert media.rate == pytest.approx(1 / (times[1] - times[0]), rel=0.02)


def test_a_fast_stretch_is_no_burst_and_does_not_set_the_rate():
    times = np.append(TIMES[:300], 6 + np.arange(700) / 400)
    media = sequence(times, NOISE)
    np.testing.assert_array_equal(whole(media)[0], times)
    media.measure()
    assert (media.rate, media.top_rate) == pytest.approx((50, 400), rel=0.1)


def test_a_clock_that_stands_still():
    with pytest.raises(InputError, match=r"log.*time"):
        sequence(np.zeros(1000), NOISE)


def test_a_blank_row_is_left_out_and_a_blank_cell_is_held():
    values = NOISE.copy()
    values[40], values[0, 0], values[70:73, 1] = np.nan, np.nan, np.nan
    expected = NOISE.copy()
    expected[0, 0], expected[70:73, 1] = NOISE[1, 0], NOISE[69, 1]
    times, found = whole(sequence(TIMES, values))
    np.testing.assert_array_equal(times, np.delete(TIMES, 40))
    np.testing.assert_array_equal(found, np.delete(expected, 40, axis=0))


def test_slower_sensors_and_a_lost_body_part_cost_no_rows():
    values = NOISE.copy()
    values[ROWS % 50 > 0, 2:], values[200:800, 0] = np.nan, np.nan
    times, found = whole(sequence(TIMES, values))
    np.testing.assert_array_equal(times, TIMES)
    np.testing.assert_array_equal(found[:, 2:], NOISE[ROWS // 50 * 50, 2:])


def test_half_of_the_channels_missing_for_long_is_a_gap():
    values = NOISE[:, :2].copy()
    values[200:400, 1] = np.nan
    media = sequence(TIMES, values)
    with pytest.warns(InputWarning, match="log: long runs of missing values in b leave gaps"):
        np.testing.assert_array_equal(whole(media)[0], np.delete(TIMES, np.s_[210:400]))
    assert sum(len(samples.times) for samples, _ in media.read(("a",))) == 1000


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "log.csv", 7 + TIMES, NOISE[:, :2])


def test_a_file_is_parsed_once(table, monkeypatch):
    monkeypatch.setattr("unburst.media.sequence._MOST_OPEN", math.inf)
    media, measured = (Sequence.from_file(table, Reading()) for _ in range(2))
    assert (media.start, media.end, media.channels) == (7, math.inf, ("a", "b"))
    monkeypatch.setattr(type(media.source), "chunks", None)
    measured.measure(keep_bytes=10**6)
    for each in media, measured, measured:
        np.testing.assert_array_equal(whole(each)[1], NOISE[:, :2])
        assert each.end == pytest.approx(27)


def test_copies_and_threads_read_the_same(table):
    media = Sequence.from_file(table, Reading())
    with ThreadPoolExecutor(4) as pool:
        for _, values in pool.map(whole, [pickle.loads(pickle.dumps(media)), *[media] * 3]):
            np.testing.assert_array_equal(values, NOISE[:, :2])
