import re
import warnings

import numpy as np
import pytest
from footage import H264, RATE, counted, opened, places, spoil, write_counter
from recordings import sliding_band, write_video
from tampering import MODELS

from unburst import InputError, InputWarning, load
from unburst.features.tracks.clips import placed_tracks
from unburst.features.trajectory_settings import FORMAT_1
from unburst.media.video import Video

MPEG4, MPEG2, MJPEG = ("mpeg4", {"g": "12"}), ("mpeg2video", {"g": "12"}), ("mjpeg", {})
CODECS = {
    "avi": MPEG4,
    "mpg": MPEG2,
    "mxf": MPEG2,
    "wmv": ("wmv2", {"g": "12"}),
    "gif": ("gif", {}),
    "y4m": ("rawvideo", {}),
}


def whole(folder, suffix):
    options = {"cluster_size_limit": "8000"} if suffix == "mkv" else None
    return write_counter(folder / f"v.{suffix}", codec=CODECS.get(suffix, H264), options=options)


def read_with_one_warning(path):
    with pytest.warns(InputWarning) as caught:
        times, numbers = counted(video := opened(path))
    with warnings.catch_warnings(action="error"):
        counted(video)
    (message,) = [str(each.message) for each in caught]
    assert message.startswith(f"{path}: ")
    return video, times, numbers, message


@pytest.mark.filterwarnings("error::unburst.InputWarning")
@pytest.mark.parametrize("suffix", CODECS)
def test_a_whole_file_is_not_suspected(tmp_path, suffix):
    np.testing.assert_allclose(counted(opened(whole(tmp_path, suffix)))[0], np.arange(100) / RATE)


@pytest.mark.parametrize("suffix", ["avi", "flv", "mkv", "wmv"])
def test_a_slow_short_film_is_not_taken_for_cut(tmp_path, suffix):
    path = write_counter(tmp_path / f"v.{suffix}", 7, CODECS.get(suffix, H264), rate=2)
    assert opened(path).end == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("suffix", "zeros"),
    [(s, True) for s in ("mp4", "mkv", "flv", "ts", "mpg", "wmv")]
    + [("ts", False), ("mpg", False)],
)
def test_a_hole_is_told_and_shifts_nothing(tmp_path, suffix, zeros):
    size = (path := whole(tmp_path, suffix)).stat().st_size
    spoil(path, size * 30 // 100, size * 55 // 100, zeros)
    video, times, numbers, message = read_with_one_warning(path)
    assert len(times) < 85
    np.testing.assert_allclose(times[-20:], numbers[-20:] / RATE, atol=1e-6)
    assert (numbers[-1], video.end) == pytest.approx((99, 4), abs=0.01)
    start, end = map(float, re.search(r"damaged between (\S+) and (\S+) s, so", message).groups())
    gap = np.diff(times).argmax()
    assert start == pytest.approx(times[gap], abs=0.25)
    assert times[gap] < end <= times[gap + 1] + 0.2
    assert sum(b - a for a, b in video.holes) == pytest.approx(end - start, abs=0.25)


@pytest.mark.parametrize("suffix", ["mkv", "flv"])
def test_bytes_that_were_taken_out_are_told_and_shift_nothing(tmp_path, suffix):
    size = (path := whole(tmp_path, suffix)).stat().st_size
    spoil(path, size * 30 // 100, size * 55 // 100, zeros=False)
    _, times, numbers, message = read_with_one_warning(path)
    np.testing.assert_allclose(times[-20:], numbers[-20:] / RATE, atol=1e-6)
    assert "damaged, first at 1." in message


@pytest.mark.parametrize("lost", [1, 25])
@pytest.mark.parametrize(
    ("suffix", "zeros", "has_index"),
    [("avi", True, False)] + [(s, z, True) for s in ("avi", "mxf") for z in (True, False)],
)
def test_a_hole_that_moves_later_frames_is_refused(tmp_path, suffix, zeros, has_index, lost):
    frames = places(path := whole(tmp_path, suffix))
    if not has_index:
        path.write_bytes(path.read_bytes().rpartition(b"idx1")[0])
    spoil(path, frames[30][0] + 40, frames[30 + lost][0] + 90, zeros)
    with pytest.raises(InputError, match=f"v.{suffix}: the video is cut short or damaged"):
        opened(path)


@pytest.mark.parametrize("suffix", ["ts", "m2ts", "mpg", "wmv"])
def test_a_capture_that_ends_within_a_frame_is_read(tmp_path, suffix):
    path = whole(tmp_path, suffix)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5 + 1])
    _, times, _, message = read_with_one_warning(path)
    assert 40 < len(times) < 70
    assert "damaged, first at 2." in message


@pytest.mark.parametrize(("suffix", "header"), [("avi", 8), ("flv", 0), ("mkv", 0), ("mxf", 0)])
def test_a_cut_between_packets_is_refused(tmp_path, suffix, header):
    path = whole(tmp_path, suffix)
    path.write_bytes(path.read_bytes()[: places(path)[88][0] - header])
    with pytest.raises(InputError, match="cut short"):
        opened(path)


@pytest.mark.parametrize("bad", [0, 20])
@pytest.mark.parametrize("suffix", ["avi", "mov"])
def test_one_bad_frame(tmp_path, suffix, bad):
    path = write_counter(tmp_path / f"v.{suffix}", 40, codec=MJPEG)
    start, size = places(path)[bad]
    spoil(path, start, start + size, zeros=True)
    _, times, numbers, message = read_with_one_warning(path)
    assert numbers.tolist() == [n for n in range(40) if n != bad]
    np.testing.assert_allclose(times, numbers / RATE)
    assert float(re.search(r"damaged.* (\S+) s,", message)[1]) == pytest.approx(
        bad / RATE, abs=0.05
    )


@pytest.mark.filterwarnings("ignore::unburst.InputWarning")
def test_nothing_is_tracked_or_found_in_a_hole(tmp_path, monkeypatch):
    still = sliding_band(1) * 30
    frames = still + sliding_band(50) + still
    path = write_video(tmp_path / "v.mkv", frames, stamps=[*range(55), *range(130, 185)])
    localizer = load(MODELS / "format1-video.unburst")

    def middles():
        return [(f.start + f.end) / 2 for f in localizer.predict(path, all_candidates=True)]

    assert any(2.4 < time < 5 for time in middles())  # a mere pause may hold an event
    monkeypatch.setenv("UNBURST_CACHE", "off")
    monkeypatch.setattr(Video, "holes", [(2.2, 5.2)])
    assert not any(2.4 < time < 5 for time in middles())
    times = np.concatenate([b.on("t") for b in placed_tracks(opened(path), FORMAT_1, 64, 0)])
    assert len(times) > 0
    assert not np.any((times > 2.2) & (times < 5.2))


@pytest.mark.parametrize("flags", ["frag_keyframe+empty_moov", "frag_keyframe"])
def test_a_cut_fragment_is_refused(tmp_path, flags):
    path = write_counter(tmp_path / "v.mp4", sound="aac", options={"movflags": flags})
    with warnings.catch_warnings(action="error"):
        assert len(counted(opened(path))[0]) == 100
    path.write_bytes(path.read_bytes()[: sum(places(path)[-1]) + 1])
    with pytest.raises(InputError, match="cut short"):
        opened(path)
