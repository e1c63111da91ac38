import itertools
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, resample_poly
from sounds import calls, in_memory, sweep, write_sound

import unburst
from unburst.datasets import Event
from unburst.datasets.descriptors import join
from unburst.datasets.reading import Reading
from unburst.features.base import Example, Scale
from unburst.features.spectrogram import Spectrogram
from unburst.media.audio import Sound
from unburst.runtime.errors import InputError

RATE = 8000
EVENTS = Spectrogram(window=0.008, step=0.0031, low=100, high=3000, bands=20)
TEXTURE = Spectrogram(window=0.008, step=0.004, low=100, high=3000, bands=20, texture=True)
PEAKS, BACKGROUND = (replace(EVENTS, contrast=each) for each in ("peaks", "background"))
every = pytest.mark.parametrize(
    "extractor",
    [EVENTS, TEXTURE, PEAKS, BACKGROUND],
    ids=["events of format 4", "texture", "peaks", "background"],
)
SAMPLES = calls(RATE, 0.05, 800, 2000, seed=0, count=16)[0]


def described(extractor, samples, rate=RATE):
    return join(list(extractor.extract(in_memory(samples, rate))))


def test_a_tone_lies_in_its_band_at_its_time():
    samples = np.zeros(RATE)
    samples[4000:4400] = sweep(RATE, 0.05, EVENTS.edges[11], EVENTS.edges[11])
    power = np.vstack(list(EVENTS.powers(in_memory(samples, RATE))))
    assert power.sum(axis=0).argmax() == 10
    times = described(EVENTS, samples).positions[:, 0]
    assert np.average(times, weights=power[:, 10]) == pytest.approx(0.525, abs=2e-4)


@every
@settings(max_examples=15, deadline=None)
@given(sizes=st.lists(st.integers(0, 70) | st.integers(0, 20000), min_size=1, max_size=8))
def test_any_chunks_give_the_same_descriptors_in_time(extractor, sizes):
    samples, given_so_far, batches = np.c_[SAMPLES, SAMPLES[::-1]], [0], []

    def arriving():
        for size in itertools.cycle([*sizes, 50]):
            if (first := given_so_far[0]) >= len(samples):
                return
            due = first / RATE - extractor.delay
            assert due < (batches[-1].reached if batches else extractor.margin) + extractor.period
            given_so_far[0] += size
            yield samples[first : first + size]

    for batch in extractor.extract(Sound.from_chunks("live", arriving(), Reading(rate=RATE))):
        batches += [batch] * bool(len(batch.positions))
    whole, cut = described(extractor, samples), join(batches)
    np.testing.assert_array_equal(cut.positions, whole.positions)
    np.testing.assert_array_equal(cut.values, whole.values)
    assert {name: x.shape[1] for name, x in whole.channels.items()} == extractor.widths


@every
@pytest.mark.parametrize(
    "changed",
    [
        SAMPLES * 1e-5,
        SAMPLES * 1e5,
        SAMPLES + 0.3,
        np.c_[SAMPLES, -SAMPLES],
        np.c_[0 * SAMPLES, SAMPLES],
    ],
    ids=["quiet", "loud", "offset", "opposite channels", "a silent channel"],
)
def test_gain_and_channels_do_not_matter(extractor, changed):
    expected = described(extractor, SAMPLES).values
    np.testing.assert_allclose(described(extractor, changed).values, expected, atol=0.01)


def test_silence_is_background_and_says_nothing_of_a_class():
    silence = np.zeros(3 * RATE)
    noise = np.random.default_rng(0).normal(size=len(silence))
    rises = [described(EVENTS, each).channels["rise"].mean() for each in (silence, noise)]
    assert rises[0] == pytest.approx(rises[1], abs=0.1)
    assert not len(described(TEXTURE, silence).positions)
    padded = described(TEXTURE, np.r_[silence, SAMPLES, silence])
    assert np.isfinite(padded.values).all()
    assert padded.positions[[0, -1], 0] == pytest.approx([3, 3 + len(SAMPLES) / RATE], abs=0.01)


@every
@pytest.mark.parametrize(("count", "expected"), [(0, 0), (63, 0), (64, 1)])
def test_a_descriptor_needs_one_window(extractor, count, expected):
    found = extractor.extract(in_memory(SAMPLES[:count], RATE))
    assert sum(len(batch.positions) for batch in found) == expected


@every
def test_memory_does_not_grow(extractor):
    def peak(count):
        sound = Sound.from_chunks("long", itertools.repeat(SAMPLES, count), Reading(rate=RATE))
        tracemalloc.start()
        for _ in extractor.extract(sound):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40) < 1.1 * peak(4)


def for_examples(sound, events):
    extractor, examples = Spectrogram(), [Example(sound, Event(*each)) for each in events]
    seconds = min(end - start for _, start, end in events)
    return extractor.adapted([sound], Scale(seconds, band=extractor.band_of([sound], examples)))


@pytest.mark.parametrize("whole_files", [False, True])
@pytest.mark.parametrize(
    ("rate", "seconds", "low", "high"),
    [(384_000, 0.004, 40_000, 80_000), (44_100, 0.1, 2000, 4000), (8000, 2, 15, 30)],
)
def test_the_band_holds_the_calls_and_little_more(rate, seconds, low, high, whole_files):
    samples, events = calls(rate, seconds, low, high, seed=0, count=4)
    sound = in_memory(samples, rate)
    found = Spectrogram().adapted([sound], None) if whole_files else for_examples(sound, events)
    assert found.low < low < high < found.high < 2.5 * high
    assert Spectrogram.from_settings(json.loads(json.dumps(found.settings()))) == found


def test_a_few_faint_bats_count_beside_loud_wind():
    rate, random = 250_000, np.random.default_rng(0)
    gusts = lfilter([0.01], [1, -0.99], lfilter([0.01], [1, -0.99], random.normal(size=4 * rate)))
    samples = 10 * gusts * np.sin(np.arange(4 * rate) * 20 / rate) + random.normal(
        0, 1e-4, 4 * rate
    )
    samples[rate : rate + 1250] += 0.003 * sweep(rate, 0.005, 60_000, 45_000)
    found = for_examples(in_memory(samples, rate), [("bat", 1, 1.005)])
    assert 20_000 < found.low < 45_000 < 60_000 < found.high < 90_000


def test_settings_that_are_given_are_kept():
    found = Spectrogram(low=300, high=3500, window=0.02).adapted([in_memory(SAMPLES, RATE)], None)
    assert (found.low, found.high, found.window, found.step) == (300, 3500, 0.02, 0.01)


@pytest.mark.parametrize(
    "change",
    [
        {"window": 0},
        {"window": 1e9},
        {"step": 1e-9},
        {"step": "1"},
        {"low": 0},
        {"high": 200},
        {"high": float("nan")},
        {"bands": 10**6},
        {"bands": 8.5},
        {"texture": "no"},
        {"more": 1},
    ],
)
def test_unfit_saved_settings_are_refused(change):
    with pytest.raises((ValueError, TypeError)):
        Spectrogram.from_settings(EVENTS.settings() | change)


def test_a_rate_that_lacks_the_band_is_refused():
    with pytest.raises(InputError, match=r"no sound above 2000 Hz.* up to 3000 Hz; record at 6000"):
        EVENTS.check(in_memory(SAMPLES, 4000))


@pytest.mark.parametrize(
    ("band", "message"),
    [
        ({"high": 9000}, "no sound above 4000 Hz"),
        ({"low": 5000}, "low must be below 3600 Hz, got 5000"),
        ({"low": 900, "high": 500}, "low must be below 500 Hz, got 900"),
    ],
)
def test_a_given_band_that_holds_no_sound_is_refused(band, message):
    samples, events = calls(RATE, 0.05, 800, 2000, seed=0)
    with pytest.raises(InputError, match=message):
        unburst.Localizer(Spectrogram(**band)).fit([samples], [events], rate=RATE)


def trained(rate, seconds, low, high, noise=0.003):
    made = [calls(rate, seconds, low, high, seed, noise=noise) for seed in range(3)]
    return unburst.Localizer(extractor=Spectrogram(), components=16).fit(
        *map(list, zip(*made, strict=True)), rate=rate
    )


def assert_found(found, events):
    assert [each.label for each in found] == [label for label, _, _ in events]
    for each, (_, start, end) in zip(found, events, strict=True):
        assert (each.start, each.end) == pytest.approx((start, end), abs=(end - start) / 4)


@pytest.fixture(scope="module")
def whistles():
    return trained(44_100, 0.1, 1500, 3000)


@pytest.mark.parametrize(
    ("rate", "other", "call", "noise"),
    [
        (384_000, 250_000, (0.004, 40_000, 80_000), 0.003),
        (4000, 1000, (3, 15, 30), 0.003),
        (16_000, 48_000, (0.2, 500, 900), 0),
    ],
    ids=["bats", "rumbles", "in digital silence"],
)
def test_calls_of_any_pitch_and_length_are_found(rate, other, call, noise, tmp_path):
    samples, events = calls(other, *call, seed=9, noise=noise)
    path = write_sound(tmp_path / "new.wav", samples, other)
    assert_found(trained(rate, *call, noise).predict(path), events)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3", ".m4a"])
def test_calls_are_found_in_every_format(whistles, suffix, tmp_path):
    samples, events = calls(48_000, 0.1, 1500, 3000, seed=9)
    path = write_sound(tmp_path / f"new{suffix}", np.c_[samples, -samples] / 10, 48_000)
    assert_found(whistles.predict(path), events)


def test_rare_calls_are_found_in_noise_of_another_kind(whistles):
    samples, events = calls(44_100, 0.1, 1500, 3000, seed=9, count=2, noise=0)
    samples = np.r_[resample_poly(samples, 160, 441), np.zeros(16_000 * 120)]
    t, white = np.arange(len(samples)) / 16_000, np.random.default_rng(0).normal(size=len(samples))
    hum = 0.1 * np.sin(2 * np.pi * 50 * t) + 0.01 * np.sin(2 * np.pi * 2200 * t)
    noise = lfilter([0.005], [1, -0.95], white) * (1 + 0.5 * np.sin(t / 3)) + hum
    noise[16_000 * 60 : 16_000 * 70] = 0
    assert_found(whistles.predict(samples + noise, rate=16_000), events)


def test_calls_that_are_hardly_above_the_noise_are_learned():
    samples, events = calls(8000, 0.2, 900, 1500, seed=9, noise=0.12)
    assert_found(trained(8000, 0.2, 900, 1500, noise=0.12).predict(samples, rate=8000), events)


def test_steady_sounds_are_classified_at_any_gain_and_rate():
    def clips(rate, seed):
        random, t = np.random.default_rng(seed), np.arange(rate) / rate
        sounds = {"hum": (1, 220), "whine": (1, 2500), "beating": (1 + np.sin(50 * t), 2500)}
        for label, (level, pitch) in [*sounds.items()] * 5:
            tone = level * np.sin(2 * np.pi * pitch * random.uniform(0.9, 1.1) * t)
            yield 10 ** random.uniform(-4, 0) * (tone + random.normal(0, 0.02, rate)), label

    model = unburst.Classifier(extractor=Spectrogram())
    model.fit(*map(list, zip(*clips(22_050, 0), strict=True)), rate=22_050)
    new, labels = map(list, zip(*clips(16_000, 1), strict=True))
    assert list(model.predict(new, rate=16_000)) == labels


@pytest.mark.large
def test_finch_syllables(data):
    model = unburst.Localizer().fit(data / "finch" / "train.csv")
    assert model.evaluate(data / "finch" / "test.csv").mean_ap[0.7] >= 0.985


@pytest.mark.large
def test_esc10_classes(data):
    model = unburst.Classifier().fit(data / "esc10" / "train.csv")
    assert model.evaluate(data / "esc10" / "test.csv").accuracy >= 0.87
