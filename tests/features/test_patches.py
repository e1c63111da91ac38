import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import sensor_recording, sequence

from unburst.datasets.descriptors import join
from unburst.datasets.reading import Reading
from unburst.features.base import Scale
from unburst.features.patches import Patches
from unburst.media.sequence import Sequence
from unburst.runtime.errors import InputError, InputWarning, held_warnings

PATCHES = Patches(50, ("a", "b"), pool=3, steps=16)


def described(patches, media):
    found = join(list(patches.extract(media)))
    return found.positions[:, 0], found.values


def noise(rows, channels=2):
    return np.random.default_rng(0).normal(size=(rows, channels))


def array(values):
    return Sequence.from_chunks("array", [values], Reading(rate=50))


def test_patches_overlap_and_are_timed_at_their_middle():
    values = np.array([[0, 5], [2, 1], [1, 7], [4, 3], [3, 9]])
    times, found = described(Patches(10, ("b", "a"), 1, 4), sequence(7 + np.arange(5) / 10, values))
    np.testing.assert_allclose(times, [7.2, 7.3])
    np.testing.assert_allclose(found, [[5, 1, 7, 3, 0, 2, 1, 4], [1, 7, 3, 9, 2, 1, 4, 3]])


def test_pooled_step_is_mean_deviation_and_change():
    values = np.array([[0], [4], [0], [4], [0], [0], [4], [4]])
    _, found = described(Patches(1, ("a",), 4, 1), sequence(np.arange(8.0), values))
    np.testing.assert_allclose(found, [[2, 2, 4], [2, 2, 4 / 3**0.5]])


def test_a_dropout_is_closed_up_and_a_long_pause_is_a_gap():
    clock, values = np.r_[0:30, 40:60, 100:141].astype(float), noise(91, 1)
    times, found = described(Patches(1, ("a",), 1, 40), sequence(clock, values))
    assert times.tolist() == [*range(20, 30), 40, 120, 121]
    np.testing.assert_array_equal(found[10], values[10:50, 0])


@pytest.mark.parametrize(("before", "after"), [(50, 400), (400, 50), (100, 50), (200, 100)])
def test_a_change_of_rate_does_not_distort_time(before, after):
    even, values = np.arange(8000) / 400, noise(8000)
    rows = np.r_[0 : 4000 : 400 // before, 4000 : 8000 : 400 // after]
    found = described(PATCHES, sequence(even[rows], values[rows]))
    for part, expected in zip(found, described(PATCHES, sequence(even, values)), strict=True):
        np.testing.assert_allclose(part, expected)


@pytest.mark.parametrize("slow_first", [False, True])
def test_a_slow_stretch_is_told_and_keeps_its_length(slow_first):
    steps = np.repeat([0.02, 0.1], [500, 100])[:: -1 if slow_first else 1]
    media = sequence(np.cumsum(steps), noise(600))
    PATCHES.check(media)
    with pytest.warns(InputWarning, match=r"log: from .* 10 frames a second are too few .* of 50"):
        assert len(described(PATCHES, media)[0]) == pytest.approx((20 - 0.96) / 0.06, abs=3)


def test_media_that_do_not_fit():
    with pytest.raises(InputError, match="log: 20 frames a second are too few"):
        PATCHES.check(sequence(np.arange(99) / 20, noise(99)))
    with pytest.raises(InputError, match=r"log: no column b; .* a, b, and this has a, c"):
        PATCHES.check(sequence(np.arange(99) / 50, noise(99), names="ac"))
    with pytest.raises(InputError, match="array: 3 channels; the model needs 2"):
        PATCHES.check(array(noise(99, 3)))


@st.composite
def untidy_logs(draw):
    """Stretches at several rates, stamped in several ways, with pauses and missing values."""
    stamps, now = [], 0.0
    for _ in range(draw(st.integers(1, 4))):
        rate, rows = draw(st.sampled_from([50, 50, 75, 400, 12])), draw(st.integers(70, 160))
        n, together = np.arange(rows), draw(st.sampled_from([1, 1, 2, 7, 25]))
        within = draw(st.sampled_from([0, 1e-5]))
        stamps.append(now + n // together * together / rate + n % together * within)
        now += rows / rate + draw(st.sampled_from([0, 0.02, 0.3, 5]))
    times = np.concatenate(stamps)
    values = noise(len(times))
    for first, rows in draw(st.lists(st.tuples(st.integers(5, 400), st.integers(1, 60)))):
        values[first : first + rows, draw(st.sampled_from([0, 1, slice(None)]))] = np.nan
    return times, values


@settings(max_examples=60, deadline=None)
@given(untidy_logs(), st.data(), st.sampled_from([(1, 1), (1, 5), (3, 16)]))
def test_chunks_of_any_size_give_the_same_descriptors(log, data, shape):
    patches, rows = Patches(50, ("a", "b"), *shape), range(1, len(log[0]))
    cuts = data.draw(st.just(rows) | st.lists(st.sampled_from(rows)).map(sorted))
    with held_warnings():
        expected = described(patches, sequence(*log))
        batches = list(patches.extract(sequence(*log, cuts, live=True)))
    np.testing.assert_array_equal(join(batches).positions[:, 0], expected[0])
    np.testing.assert_array_equal(join(batches).values, expected[1])
    reached = -math.inf
    for batch in batches:
        assert (np.diff([reached, *batch.positions[:, 0], batch.reached]) >= 0).all()
        reached = batch.reached


@pytest.mark.parametrize("patches", [PATCHES, replace(PATCHES, pool=1, steps=4)])
def test_a_stream_is_never_more_than_the_delay_behind(patches):
    times, values = np.arange(900) / 50 + 60 * (np.arange(900) > 800), noise(900)
    values[200:400], values[500:700][np.arange(200) % 45 < 20] = np.nan, np.nan
    table, reached = pd.DataFrame({"time": times, "a": values[:, 0], "b": values[:, 1]}), 0

    def rows():
        for n, time in enumerate(times):
            yield table.iloc[n : n + 1]
            assert reached >= time - patches.delay

    with held_warnings():
        for batch in patches.extract(Sequence.from_chunks("log", rows(), Reading())):
            reached = batch.reached
    assert reached > times[-1] - patches.delay > 75


def test_memory_does_not_grow_with_the_recording(tmp_path):
    def peak(rows):
        np.save(tmp_path / "log.npy", noise(rows))
        tracemalloc.start()
        media = Sequence.from_file(tmp_path / "log.npy", Reading(rate=50))
        for _ in Patches().adapted([media], Scale(1.5)).extract(media):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(4_320_000) < 1.1 * peak(432_000)


def test_settings_follow_from_the_events_or_the_clips():
    media = [sequence(*sensor_recording(0, rate)[:2]) for rate in (50, 100)]
    assert Patches().adapted(media, Scale(1.5)) == PATCHES
    assert Patches(channels=("b",), steps=5).adapted(media, Scale(1.5)) == Patches(
        50, ("b",), 10, 5
    )
    clips = Patches().adapted([array(noise(90))], None)
    assert (clips.pool, clips.steps, clips.widths) == (1, 15, {"patches": 30})
    assert str(PATCHES) == "2 channels (a, b) at 50 frames a second"
    assert "c29 and 70 more) at" in str(Patches(channels=tuple(f"c{n}" for n in range(100))))


def test_wide_input_keeps_its_steps_and_its_distances():
    values = noise(400, 40)
    values /= values.std(axis=0)
    narrow, wide = array(values), array(np.tile(values, 20))
    plain, mixed = (Patches().adapted([media], Scale(0.36)) for media in (narrow, wide))
    assert (plain.pool, plain.steps) == (mixed.pool, mixed.steps) == (1, 12)
    x, y = described(plain, narrow)[1], described(mixed, wide)[1]
    np.testing.assert_allclose(y @ y.T, 20 * x @ x.T, atol=0.1)


@pytest.mark.parametrize(
    "damage",
    [
        {"channels": ["a", "a"]},
        {"pool": 0},
        {"rate": math.nan},
        {"ranges": [[0, 1]]},
        {"ranges": [[0, math.inf]] * 5},
        {"mixing": {"matrix": np.ones((2, 3))}},
        {"mixing": {"matrix": np.full((2, 2), 1e100)}},
        {"mixing": 7},
    ],
)
def test_damaged_settings(damage):
    released = {"rate": 50.0, "channels": ["a", "b"], "pool": 3, "steps": 16}
    assert Patches.from_settings(released) == PATCHES
    with pytest.raises((ValueError, TypeError)):
        Patches.from_settings(released | damage)
