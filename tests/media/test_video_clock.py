from fractions import Fraction

import numpy as np
import pytest
from footage import RATE, counted, opened, places, trim, write_counter
from recordings import sliding_band, write_video

from unburst import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::unburst.InputWarning")


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "flv", "ts", "m2ts", "avi"])
def test_a_whole_file_with_sound_starts_at_zero(tmp_path, suffix):
    video = opened(write_counter(tmp_path / f"v.{suffix}", 30, sound="aac"))
    times, numbers = counted(video)
    assert numbers.tolist() == list(range(30))
    np.testing.assert_allclose([*times, video.end], np.arange(31) / RATE, atol=1e-6)


@pytest.mark.parametrize(
    ("suffix", "begin", "sound"),
    [
        ("mp4", "before", "aac"),
        ("mp4", "after", None),
        *((suffix, "after", "aac") for suffix in ("mp4", "mov", "mkv", "flv", "ts")),
        ("ts", "at", "aac"),
    ],
)
def test_a_trim_between_keyframes(tmp_path, suffix, begin, sound):
    source = write_counter(tmp_path / "whole.mp4", sound=sound)
    video = opened(trim(source, tmp_path / f"v.{suffix}", Fraction(32, RATE), begin))
    times, numbers = counted(video)
    assert numbers[0] == (32 if begin == "before" else 50)
    np.testing.assert_allclose(times, (numbers - 32) / RATE, atol=0.03)
    assert video.end == pytest.approx(68 / RATE, abs=0.03)


def test_a_capture_that_begins_between_keyframes(tmp_path):
    path = write_counter(tmp_path / "v.ts", codec=("libx264", {"g": "50", "bf": "0"}), sound="aac")
    path.write_bytes(path.read_bytes()[places(path)[12][0] :])
    times, numbers = counted(opened(path))
    np.testing.assert_allclose(times, (numbers - 12) / RATE, atol=1e-6)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_a_clock_that_starts_late(tmp_path, suffix):
    video = opened(write_counter(tmp_path / f"v.{suffix}", 30, first=600 * RATE))
    assert (counted(video)[0][0], video.end) == pytest.approx((0, 30 / RATE))


def test_a_clock_that_wraps_around(tmp_path):
    video = opened(write_counter(tmp_path / "v.ts", first=2**33 // 3600 - 50))
    np.testing.assert_allclose(counted(video)[0], np.arange(100) / RATE, atol=1e-6)


@pytest.mark.parametrize("frames", [10, 60])
@pytest.mark.parametrize("starts", [(0, 0, 0), (50, 1, 20), (1, 3600, 20), (5000, 100, 40)])
def test_joined_recordings_follow_each_other(tmp_path, recwarn, starts, frames):
    path = tmp_path / "v.ts"
    parts = [write_counter(path, frames, first=RATE * s + 5).read_bytes() for s in starts]
    path.write_bytes(b"".join(parts))
    times, numbers = counted(video := opened(path))
    assert numbers.tolist() == 3 * list(range(frames))
    np.testing.assert_allclose([*times, video.end], np.arange(3 * frames + 1) / RATE, atol=1e-6)
    assert all("read as recordings that were joined" in str(w.message) for w in recwarn)
    assert len(recwarn) == (max(starts) > 50 or starts[2] > starts[1])


def test_a_missing_segment_keeps_its_time(tmp_path):
    path = tmp_path / "v.ts"
    parts = [write_counter(path, 50, first=first).read_bytes() for first in (5, 105)]
    path.write_bytes(b"".join(parts))
    with pytest.warns(InputWarning, match=r"v\.ts: the video is damaged between 1\.96 and 4\.00 s"):
        times, _ = counted(opened(path))
    assert times[50] == pytest.approx(4)


def test_a_stray_stamp_moves_nothing_else(tmp_path):
    path = write_counter(tmp_path / "v.ts", 30, codec=("libx264", {"bf": "0"}))
    content = bytearray(path.read_bytes())
    content[content.index(b"\0\0\1\xe0", places(path)[10][0]) + 10] ^= 1  # 47 s
    path.write_bytes(content)
    np.testing.assert_allclose(counted(opened(path))[0], np.arange(30) / RATE, atol=1e-6)


def test_a_clock_that_runs_backwards_is_refused(tmp_path):
    content = write_counter(path := tmp_path / "v.mkv").read_bytes()
    path.write_bytes(2 * content)
    with pytest.raises(InputError, match=r"v\.mkv: the video's clock runs backwards"):
        opened(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv"])
def test_a_pause_between_reordered_frames_is_no_damage(tmp_path, suffix):
    stamps = np.r_[:22, 400:430]
    path = write_video(
        tmp_path / f"v.{suffix}", sliding_band(52), stamps=stamps.tolist(), codec=("libx264", {})
    )
    video = opened(path)
    np.testing.assert_allclose([t for t, _ in video.chunks()], stamps / RATE, atol=1e-6)
    assert video.end == pytest.approx(430 / RATE)
    assert not video.holes


def test_a_stream_that_states_no_rate(tmp_path):
    path = write_counter(tmp_path / "v.mjpeg", 12, codec=("mjpeg", {}))
    with pytest.raises(InputError, match=r"v\.mjpeg: .*does not state .*--rate"):
        opened(path)
    video = opened(path, 29.97)
    np.testing.assert_allclose([*counted(video)[0], video.end], np.arange(13) / 29.97)
    assert repr(video.decoding) != repr(opened(path, 30).decoding)


@pytest.mark.parametrize("name", ["v.h264", "v.mp4"])
def test_a_stated_rate_is_not_overridden(tmp_path, name):
    video = opened(write_counter(tmp_path / name, 12, rate=30), rate=10)
    np.testing.assert_allclose([*counted(video)[0], video.end], np.arange(13) / 30)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "flv", "h264"])
def test_seeking_gives_the_same_frames(tmp_path, suffix):
    video = opened(write_counter(tmp_path / f"v.{suffix}", 150))
    expected = [(time, frame) for time, frame in video.frames(64, "gray") if time >= 4.5]
    video.seeks = True
    times, frames = zip(*video.frames(64, "gray", 4.5), strict=True)
    assert list(times) == [time for time, _ in expected]
    np.testing.assert_array_equal(frames, [frame for _, frame in expected])
