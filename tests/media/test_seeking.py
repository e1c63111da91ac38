"""Reading from mid-file gives what reading the whole file gives there, to the bit."""

import itertools
import re

import numpy as np
import pytest
from footage import H264, RATE, opened, places, spoil, write_counter
from sounds import sweep, write_sound

from unburst.datasets.reading import Reading
from unburst.media import audio
from unburst.media.audio import Sound
from unburst.media.video import frames as video_frames
from unburst.runtime.errors import held_warnings

HEVC = ("libx265", {"x265-params": "keyint=20:log-level=none:pools=none", "preset": "ultrafast"})
SKIPPING = [
    ("mp4", H264),
    ("avi", H264),
    ("ts", ("libx264", {"x264-params": "keyint=20:scenecut=0:open-gop=1:b-adapt=0"})),
    ("mkv", HEVC),
    ("avi", ("mpeg4", {"g": "12", "bf": "2"})),
    ("mpg", ("mpeg2video", {"g": "12", "bf": "2"})),
    ("webm", ("libvpx-vp9", {"g": "20", "deadline": "realtime", "cpu-used": "8"})),
    ("mov", ("mjpeg", {})),
]
OTHERS = [
    ("wmv", ("wmv2", {"g": "12"})),
    ("mkv", ("libx264", {"x264-params": "keyint=20:intra-refresh=1:scenecut=0"})),
]


def frames_from(path, start):
    """Each frame's time and bytes, and the warnings."""
    with held_warnings() as told:
        frames = opened(path).frames(64, "gray", start=start)
        return [(time, frame.tobytes()) for time, frame in frames], told


def check_every_start(path):
    whole, told = frames_from(path, 0)
    assert len(whole) > 60
    for start in (0, 1.9, 2.0, 2.7, 3.5, 99):
        later, its = frames_from(path, start)
        assert later == [timed for timed in whole if timed[0] >= start]
        assert its == told or (start and its == told[: len(its)])


@pytest.mark.parametrize(("suffix", "codec"), SKIPPING + OTHERS)
def test_a_video_from_any_time_on(tmp_path, monkeypatch, suffix, codec):
    check_every_start(path := write_counter(tmp_path / f"v.{suffix}", codec=codec))
    video, decoded, real = opened(path), [], video_frames._decode
    monkeypatch.setattr(video_frames, "_decode", lambda *a: decoded.append(1) or real(*a))
    assert len(list(video.frames(64, "gray", start=3.59))) == 10
    assert (len(decoded) < 70) == ((suffix, codec) in SKIPPING)


@pytest.mark.parametrize(("suffix", "codec"), SKIPPING[:6])
@pytest.mark.parametrize("frame", [25, 40, 70])
def test_a_damaged_video_from_any_time_on(tmp_path, suffix, codec, frame):
    start, size = places(path := write_counter(tmp_path / f"v.{suffix}", codec=codec))[frame]
    start = start or path.stat().st_size * frame // 100
    spoil(path, start + size // 4, start + size // 2, zeros=True)
    check_every_start(path)


def test_the_first_damage_is_told_when_it_is_met(tmp_path):
    frames = places(path := write_counter(tmp_path / "v.mp4", 200))
    for start, size in (frames[30], frames[180]):
        spoil(path, start + 8, start + size, zeros=True)
    _, told = frames_from(path, 0)
    with held_warnings() as early:
        list(itertools.islice(opened(path).frames(64, "gray", start=0), 40))
    assert early == told
    assert re.search(r"damaged, first at 1\.\d s", told[0])


def test_settings_that_a_video_states_only_once_are_not_skipped(tmp_path):
    def stated_once(quality):
        codec = ("libx264", {"g": "10", "qp": quality, "bf": "0", "sc_threshold": "0"})
        content = write_counter(tmp_path / "part.h264", 50, codec).read_bytes()
        first, second, *rest = re.split(b"\0?\0\0\1", content)[1:]
        units = [unit for unit in rest if unit[0] & 31 not in (7, 8)]  # the sets of parameters
        return b"".join(b"\0\0\0\1" + unit for unit in (first, second, *units))

    (path := tmp_path / "v.h264").write_bytes(stated_once("20") + stated_once("26"))
    whole, _ = frames_from(path, 0)
    assert len(whole) == 100
    assert frames_from(path, 96 / RATE)[0] == whole[96:]


def samples_from(path, first):
    sound = Sound.from_file(path, Reading())
    with held_warnings() as told:
        return np.vstack([np.empty((0, 2)), *sound.chunks(first)]), sound.end, told


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".ogg"])
def test_a_sound_from_any_sample_on(tmp_path, suffix, damaged):
    noise = np.random.default_rng(0).normal(0, 0.1, (80_000, 2))
    size = (path := write_sound(tmp_path / f"s{suffix}", noise, 16000)).stat().st_size
    if damaged:
        spoil(path, size // 4, size // 3, zeros=True)
    whole, *rest = samples_from(path, 0)
    for first in (1, len(whole) // 3, len(whole) - 999, len(whole) + 1):
        later, *its = samples_from(path, first)
        np.testing.assert_array_equal(later, whole[first:])
        assert its == rest


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".ogg"])
def test_a_seek_lands_on_the_very_sample(tmp_path, suffix):
    path = write_sound(tmp_path / f"s{suffix}", 0.5 * sweep(48000, 12, 200, 6000), 48000)
    sound = Sound.from_file(path, Reading())
    whole = np.vstack(list(sound.chunks()))
    for first in (100_001, 400_003, len(whole) - 999, len(whole) + 200_000):
        with held_warnings() as told:
            later = np.vstack([whole[:0], *sound.chunks(first, seek=True)])
        np.testing.assert_allclose(later, whole[first:], atol=0.02)
        assert (told, sound.end) == ([], len(whole) / 48000)


@pytest.mark.parametrize("suffix", [".aiff", ".flac"])
def test_lossless_sound_is_skipped_without_decoding(tmp_path, monkeypatch, suffix):
    codec = "pcm_s16be" if suffix == ".aiff" else None
    path, decoded = write_sound(tmp_path / f"s{suffix}", np.zeros((80_000, 2)), 16000, codec), []

    def noting(*arguments, real=audio._frames):
        for each in real(*arguments):
            decoded.append(each[0].samples)
            yield each

    monkeypatch.setattr(audio, "_frames", noting)
    assert len(samples_from(path, 79_000)[0]) == 1000
    assert 1000 <= sum(decoded) < 10_000
