import math
import warnings

import numpy as np
import pytest
from scipy.signal import correlate
from sounds import CODECS, in_memory, sweep, write_sound

from unburst.datasets.reading import Reading
from unburst.media.audio import Sound
from unburst.runtime.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::unburst.runtime.errors.InputWarning")

RATE = 48000
CALL = 0.5 * sweep(RATE, 0.1, 1000, 3000)


def recording(seconds=6, at=5):
    samples = np.random.default_rng(0).normal(0, 0.01, seconds * RATE)
    samples[at * RATE :][: len(CALL)] += CALL
    return samples


def read(path):
    return np.concatenate(list(Sound.from_file(path, Reading()).chunks()))


def time_of_call(samples):
    return np.argmax(correlate(samples[:, 0], CALL, "valid")) / RATE


@pytest.mark.parametrize("suffix", CODECS)
def test_times_are_a_players(suffix, tmp_path):
    sound = Sound.from_file(write_sound(tmp_path / f"é !{suffix}", recording(), RATE), Reading())
    assert (sound.rate, len(sound.channels), sound.end) == (RATE, 1, math.inf)
    sound.measure()
    measured, samples = sound.end, np.concatenate(list(sound.chunks()))
    assert measured == sound.end == len(samples) / RATE == pytest.approx(6, abs=0.03)
    assert time_of_call(samples) == pytest.approx(5, abs=1e-4)


@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize(
    ("codec", "error"),
    [("u8", 2**-7), ("s16le", 2**-15), ("s24le", 2**-22), ("s32le", 1e-7), ("f32le", 1e-7)],
)
def test_every_depth_and_channel_is_read(codec, error, channels, tmp_path):
    samples = np.random.default_rng(0).uniform(-0.9, 0.9, (3000, channels))
    path = write_sound(tmp_path / "a.wav", samples, 384_000, f"pcm_{codec}")
    np.testing.assert_allclose(read(path), samples, atol=error, rtol=0)


@pytest.mark.parametrize("suffix", [".flac", ".ogg", ".mp3", ".m4a"])
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_damage_is_told_once_and_shifts_nothing(suffix, share, tmp_path):
    path = write_sound(tmp_path / f"a{suffix}", recording(30, at=28), RATE)
    content = bytearray(path.read_bytes())
    first, count = len(content) // 4, int(share * len(content))
    content[first : first + count] = bytes(count)
    path.write_bytes(content)
    sound = Sound.from_file(path, Reading())
    with pytest.warns(InputWarning, match=rf"a{suffix}: it is damaged.* from [67]\.\d\d to"):
        sound.measure()
    assert time_of_call(np.concatenate(list(sound.chunks()))) == pytest.approx(28, abs=0.03)


@pytest.mark.parametrize("suffix", CODECS)
def test_a_cut_end_is_told(suffix, tmp_path):
    index_first = {"movflags": "faststart"} if suffix == ".m4a" else {}
    path = write_sound(tmp_path / f"a{suffix}", recording(at=1), RATE, **index_first)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    with pytest.warns(InputWarning, match=r"cut short at [23]\.\d\d s"):
        assert time_of_call(read(path)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("size", [0, 2**31 - 1, 2**32 - 1])
def test_a_wav_that_states_no_length_is_whole(size, tmp_path):
    path = write_sound(tmp_path / "a.wav", recording(), RATE)
    content = bytearray(path.read_bytes())
    for place in (4, content.index(b"data") + 4):
        content[place : place + 4] = size.to_bytes(4, "little")
    path.write_bytes(content)
    assert len(read(path)) == 6 * RATE


def write_wav(path, samples, codec, rf64, stated=None):
    """`stated` is the share of the samples that the header admits to."""
    write_sound(path, samples, RATE, codec, rf64=rf64)
    content = bytearray(path.read_bytes())
    if stated is not None:
        start = content.index(b"data") + 8
        size = int((len(content) - start) * stated) // 12 * 12
        places, width = ((20, 28), 8) if rf64 == "always" else ((4, start - 4), 4)
        for place, value in zip(places, (start - 8 + size, size), strict=True):
            content[place : place + width] = value.to_bytes(width, "little")
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le", "adpcm_ms"])
@pytest.mark.parametrize(("rf64", "stated"), [("never", 0.2), ("always", 0.2), ("always", 0)])
def test_a_wav_that_states_too_little_is_read_whole(codec, rf64, stated, tmp_path):
    whole = read(write_wav(tmp_path / "whole.wav", recording(), codec, rf64))
    path = write_wav(tmp_path / "a.wav", recording(), codec, rf64, stated)
    with pytest.warns(InputWarning, match="a.wav: its header states less"):
        sound = Sound.from_file(path, Reading())
    sound.measure()
    assert sound.end == len(whole) / RATE
    np.testing.assert_array_equal(np.concatenate(list(sound.chunks())), whole)
    np.testing.assert_array_equal(np.concatenate(list(sound.chunks(4 * RATE))), whole[4 * RATE :])


def test_a_cut_rf64_is_told(tmp_path):
    path = write_wav(tmp_path / "a.wav", recording(), "pcm_s16le", "always")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(InputWarning, match="cut short at 3.00 s"):
        read(path)


@pytest.mark.parametrize("count", [3000, 3001])
@pytest.mark.parametrize("trailer", [b"guan" + (5000).to_bytes(4, "little"), b"ID3\4"])
def test_what_follows_a_wavs_samples_is_no_sound(count, trailer, tmp_path):
    path = write_sound(tmp_path / "a.wav", CALL[:count], RATE, "pcm_u8")
    path.write_bytes(path.read_bytes() + trailer + b"x" * 5000)
    assert len(read(path)) == count


def test_joined_files_may_change_rate_and_channels(tmp_path):
    first = write_sound(tmp_path / "a.mp3", np.zeros(10 * RATE), RATE).read_bytes()
    second = write_sound(tmp_path / "b.mp3", np.c_[recording(), recording()][::2] / 2, RATE // 2)
    second.write_bytes(first + second.read_bytes())
    assert time_of_call(read(second)) == pytest.approx(15, abs=0.12)  # with the encoder's padding


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("content", [b"", b"no sound, just words\n" * 200])
def test_what_is_no_sound_is_refused(suffix, content, tmp_path):
    (path := tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"^\S*a{suffix}: .*sound.*; give"):
        read(path)


def test_a_header_alone_is_refused(tmp_path):
    content = write_sound(path := tmp_path / "a.wav", CALL, RATE).read_bytes()
    path.write_bytes(content[: content.index(b"data") + 8])
    with pytest.raises(InputError, match="holds no sound"):
        Sound.from_file(path, Reading()).measure()


@pytest.mark.parametrize(
    "samples",
    [
        np.array([0, 128, 192], np.uint8),
        np.array([-(2**15), 0, 2**14], ">i2"),
        np.array([-(2**31), 0, 2**30], np.int32),
        np.array([-1, 0, 0.5], np.float16),
        [[-1.0], [0.0], [0.5]],
    ],
)
def test_arrays_have_full_scale_at_one(samples):
    sound = in_memory(samples, 3)
    assert next(sound.chunks()).tolist() == [[-1], [0], [0.5]]
    assert sound.end == 1


def test_a_stream_is_read_no_sooner_than_needed():
    arriving = iter([np.ones(4), np.ones(0), np.ones(6)])
    sound = Sound.from_chunks("live", arriving, Reading(rate=10))
    sound.measure()
    assert len(next(sound.chunks())) == 4
    assert (sound.end, len(list(arriving))) == (math.inf, 2)


def test_samples_that_are_no_numbers_are_silence():
    with warnings.catch_warnings(record=True, action="always") as told:
        chunk = next(in_memory(np.array([0.5, np.nan, -np.inf, 1e300]), 10).chunks())
    assert chunk.ravel().tolist() == [0.5, 0, 0, 0]
    assert len(told) == 1


@pytest.mark.parametrize(
    ("chunks", "rate", "cause"),
    [
        ([np.zeros(9)], None, "sample rate"),
        ([np.zeros((2, 8000))], 8000, "8000 channels; give samples × channels"),
        ([np.zeros((9, 2)), np.zeros(9)], 8000, "same channels"),
        ([np.zeros((9, 2, 2))], 8000, "is no sound"),
        ([np.array(["a"])], 8000, "is no sound"),
    ],
)
def test_unfit_arrays_are_refused(chunks, rate, cause):
    with pytest.raises(InputError, match=cause):
        Sound.from_chunks("a", chunks, Reading(rate=rate)).measure()


def test_what_measuring_decoded_is_kept_if_it_fits(tmp_path):
    path = write_sound(tmp_path / "a.flac", recording(), RATE)
    expected, small, large = read(path), *(Sound.from_file(path, Reading()) for _ in range(2))
    small.measure(expected.nbytes - 1)
    large.measure(expected.nbytes)
    path.unlink()
    np.testing.assert_array_equal(np.concatenate(list(large.chunks())), expected)
    with pytest.raises(InputError, match="No such file"):
        next(small.chunks())
