import math
import pickle
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from footage import opened
from recordings import sliding_band, texture, write_video

from unburst import InputError
from unburst.datasets.reading import Reading
from unburst.features.tracks.clips import dense_trajectories
from unburst.features.trajectory_settings import FORMAT_1
from unburst.media.excerpts import excerpts
from unburst.media.video import Video

pytestmark = pytest.mark.filterwarnings("error::unburst.InputWarning")


def tracks(frames):
    return dense_trajectories(((n / 25, frame) for n, frame in enumerate(frames)), FORMAT_1, 15)


def describe(frames):
    """The times and the motion boundary histograms of all tracks."""
    found = list(tracks(frames))
    times = [time for time, each in found for _ in each.points]
    return times, np.vstack([each.channels["mbh"] for _, each in found])


def energy_by_bin(values):
    """(MBHx or MBHy, 8 orientations), as shares of each channel."""
    energy = (values.reshape(-1, 2, 12, 8) ** 2).sum(axis=(0, 2))
    return energy / energy.sum(axis=1, keepdims=True)


def test_mbh_sees_the_motion_boundary():
    """Rightward flow grows downwards (90°) in x. Transposed, downward flow grows at 0° in y."""
    frames = sliding_band(30)
    times, values = describe(frames)
    assert values.shape[1] == 192
    assert times[0] == pytest.approx(7.5 / 25)
    assert np.all(np.diff(times) >= 0)
    assert energy_by_bin(values)[0].argmax() == 2
    assert energy_by_bin(values)[0, 2] > 0.5
    _, transposed = describe([np.ascontiguousarray(frame.T) for frame in frames])
    assert energy_by_bin(transposed)[1, 0] > 0.5
    # A mean of five unit vectors.
    lengths = np.linalg.norm(values.reshape(-1, 32), axis=1)
    assert 0.7 < lengths.min() <= lengths.max() < 1 + 1e-5


@pytest.mark.parametrize(
    "frames",
    [
        [texture(0, 64, 64)] * 30,
        [np.zeros((64, 64), np.uint8)] * 30,
        sliding_band(5),
        sliding_band(30, 16, 16),
    ],
    ids=["static", "black", "short", "tiny"],
)
def test_no_descriptors(frames):
    assert sum(len(each.points) for _, each in tracks(frames)) == 0


@pytest.mark.parametrize("size", [(32, 32), (32, 700), (46, 301)])
def test_odd_sizes(size):
    assert np.isfinite(describe(sliding_band(18, *size))[1]).all()


def test_frames_are_streamed():
    frames = iter(sliding_band(100))
    next(each for _, each in tracks(frames) if len(each.points))
    assert len(list(frames)) == 100 - 16


def test_times_come_from_timestamps(tmp_path):
    stamps = [50, 51, 52, 53, 70, 71, 72, 73]
    video = write_video(tmp_path / "v.mkv", sliding_band(8), stamps=stamps)
    times = [time for time, _ in opened(video).frames(64, "gray")]
    np.testing.assert_allclose(times, (np.array(stamps) - 50) / 25, atol=1e-6)
    facts = opened(video)
    assert (facts.rate, facts.end) == pytest.approx((25, 24 / 25))


@pytest.mark.parametrize(
    ("name", "codec", "copies"),
    [
        ("v.avi", ("libx264", {"bf": "3"}), 1),
        ("v.mpg", ("libx264", {"bf": "3"}), 1),
        ("v.h264", ("libx264", {"bf": "3"}), 1),
        ("v.mpg", ("mpeg2video", {}), 2),
    ],
    ids=["stamped in decoding order", "partly stamped", "not stamped", "joined"],
)
def test_broken_clocks_lose_no_frames(tmp_path, name, codec, copies):
    video = write_video(tmp_path / name, sliding_band(100), codec=codec)
    video.write_bytes(copies * video.read_bytes())
    times = [time for time, _ in opened(video).frames(64, "gray")]
    assert len(set(times)) >= 0.97 * 100 * copies
    facts = opened(video)
    assert (facts.rate, facts.end, times[-1]) == pytest.approx(
        (25, 4 * copies, 4 * copies), rel=0.06
    )


@pytest.mark.parametrize("stated", [0, 7, 9000])
def test_a_header_that_lies_about_its_frame_count(tmp_path, stated):
    video = write_video(tmp_path / "v.avi", sliding_band(30))
    content = bytearray(video.read_bytes())
    for chunk, offset in ((b"avih", 24), (b"strh", 40)):
        at = content.index(chunk) + offset
        assert content[at] == 30
        content[at : at + 4] = stated.to_bytes(4, "little")
    video.write_bytes(content)
    times = [time for time, _ in opened(video).frames(64, "gray")]
    np.testing.assert_allclose(times, np.arange(30) / 25, atol=1e-6)
    assert opened(video).end == pytest.approx(30 / 25)


def test_large_video_is_shrunk(tmp_path):
    video = write_video(tmp_path / "v.mp4", sliding_band(8), rate=50)
    assert next(opened(video).frames(32, "gray"))[1].shape == (32, 48)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_tag(tmp_path, turns, mirror):
    upright = sliding_band(3)
    stored = [np.rot90(np.fliplr(f) if mirror else f, -turns) for f in upright]
    video = write_video(tmp_path / "v.mp4", stored, rotation=90 * turns, mirror=mirror)
    _, frame = next(opened(video).frames(64, "gray"))
    assert np.abs(frame.astype(int) - upright[0]).max() <= 2
    assert opened(video).size == (96, 64)


def test_stills_are_the_frames_on_view(tmp_path):
    video = write_video(tmp_path / "v.mp4", [np.full((32, 48), 50 * n, np.uint8) for n in range(5)])
    stills = list(excerpts(opened(video), [(time, time) for time in (0.0, 0.09, 0.1, 9.0)], 32))
    assert [round(still.values.mean() / 50) for _, still in stills] == [0, 2, 2, 4]
    assert stills[0][1].values.shape == (1, 32, 48, 3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.mp4", {"movflags": "faststart"}),
        *((f"v.{kind}", None) for kind in ("mp4", "mov", "mkv", "avi", "flv")),
    ],
)
def test_truncated_video(tmp_path, name, options):
    frames = [texture(n, 64, 64) for n in range(100)]
    video = write_video(tmp_path / name, frames, options=options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        opened(video)


@pytest.mark.parametrize("kind", ["mp4", "mov", "avi", "flv"])
def test_video_that_is_truncated_in_its_sound(tmp_path, kind):
    options = {"movflags": "faststart"} if kind in ("mp4", "mov") else None
    with av.open(video := tmp_path / f"v.{kind}", "w", options=options) as container:
        picture = container.add_stream("libx264", rate=25, width=96, height=64)
        sound = container.add_stream("pcm_s16le", rate=44100, layout="mono")
        for n, gray in enumerate(sliding_band(50)):
            frame = av.VideoFrame.from_ndarray(gray, format="gray")
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 1764), np.int16), layout="mono")
            frame.pts, samples.pts, samples.sample_rate = n, 1764 * n, 44100
            container.mux([*picture.encode(frame), *sound.encode(samples)])
        container.mux([*picture.encode(), *sound.encode()])
    assert opened(video).end == pytest.approx(2, abs=0.05)
    with av.open(video) as container:
        places = [packet.pos for packet in container.demux(audio=0) if packet.size]
    video.write_bytes(video.read_bytes()[: places[len(places) // 2] + 100])
    with pytest.raises(InputError, match="cut short"):
        opened(video)


def test_tag_that_is_not_utf8(tmp_path):
    video = write_video(tmp_path / "v.avi", sliding_band(5))
    content = video.read_bytes()
    assert b"Lavf" in content
    video.write_bytes(content.replace(b"Lavf", b"caf\xe9"))
    assert opened(video).size == (96, 64)


def test_text_named_mp4(tmp_path):
    (tmp_path / "v.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"v\.mp4: not a readable video"):
        opened(tmp_path / "v.mp4")


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.mat", "a.h5", "a.bin", "a.nfo", "a"])
def test_other_formats_are_called_unsupported(tmp_path, name):
    starts = {"a.mat": b"MATLAB 5.0 MAT-file", "a.h5": b"\x89HDF\r\n\x1a\n"}
    content = starts.get(name, b"") + np.random.default_rng(0).bytes(8000)
    (tmp_path / name).write_bytes(b"Some notes.\n" * 900 if name == "a.nfo" else content)
    if name.endswith("x"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("document.xml", "<p>Some notes.</p>")
    with pytest.raises(InputError, match=f"{name}: unsupported format; give a video"):
        opened(tmp_path / name)


@pytest.mark.parametrize(("turns", "size"), [(0, (128, 64)), (1, (64, 128))])
@pytest.mark.parametrize("suffix", ["mp4", "mov"])
def test_pixels_that_are_not_square(tmp_path, suffix, turns, size):
    stored = np.zeros((64, 96), np.uint8)
    stored[16:48, 36:60] = 255  # a square, once it is stretched
    with av.open(path := tmp_path / f"v.{suffix}", "w") as container:
        stream = container.add_stream("libx264", rate=25, width=96, height=64)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90 * turns)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "gray")))
        container.mux(stream.encode())
    _, frame = next(opened(path).chunks())
    assert opened(path).size == frame.shape[1::-1] == size
    rows, columns = np.nonzero(frame[..., 0] > 128)
    assert np.ptp(rows) == np.ptp(columns) == 31


@pytest.mark.parametrize(
    ("layout", "white"), [("gray10le", 1023), ("gray16le", 4095), ("gray16le", 65535)]
)
def test_deep_gray_keeps_its_levels(tmp_path, layout, white):
    ramp = np.linspace(0, 1, 64 * 64).reshape(64, 64)
    with av.open(path := tmp_path / "v.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=64, height=64, pix_fmt=layout)
        for light in (0.01, 1, 0.5):  # the first frame does not show the depth
            frame = av.VideoFrame.from_ndarray(np.uint16(white * light * ramp), layout)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    frames = [frame for _, frame in opened(path).frames(64, "gray")]
    np.testing.assert_allclose(frames, np.multiply.outer([0.01, 1, 0.5], 255 * ramp), atol=1.5)


def test_a_file_is_opened_twice(tmp_path, monkeypatch):
    path, calls, real = write_video(tmp_path / "v.mp4", sliding_band(5)), [], av.open
    monkeypatch.setattr(av, "open", lambda *a, **k: calls.append(a) or real(*a, **k))
    video = pickle.loads(pickle.dumps(opened(path)))
    assert len(list(video.frames(32, "gray"))) == 5
    assert len(calls) == 2


@pytest.mark.parametrize("colour", [False, True])
def test_frames_in_memory(colour):
    frames = np.array(sliding_band(7))
    given = frames[..., None].repeat(3, axis=3) if colour else frames
    video = Video.from_chunks("v", [given[:3], given[3:3], given[3:]], Reading(rate=10))
    assert (video.end, video.size) == (0.7, (96, 64))
    times, found = zip(*video.frames(64, "gray"), strict=True)
    np.testing.assert_allclose(times, np.arange(7) / 10)
    np.testing.assert_allclose(found, frames, atol=1)


def test_a_stream_is_not_read_ahead():
    chunks = iter([frame[None] for frame in sliding_band(5)])
    video = Video.from_chunks("v", chunks, Reading(rate=10))
    frames = video.frames(32, "gray")
    assert next(frames)[1].shape == (32, 48)
    assert (chunks.__length_hint__(), video.end) == (4, math.inf)
    assert (len(list(frames)), video.end) == (4, 0.5)


@pytest.mark.parametrize(
    ("chunks", "rate", "message"),
    [
        ([np.zeros((2, 8, 8), np.uint8)], None, "give their rate"),
        ([np.zeros((2, 8, 8))], 5, "float64 .* is no video"),
        ([np.zeros((8, 8), np.uint8)], 5, "is no video"),
        ([np.zeros((2, 8, n), np.uint8) for n in (8, 9)], 5, r"\(2, 8, 9\) .* of one size"),
    ],
)
def test_other_arrays_are_refused(chunks, rate, message):
    with pytest.raises(InputError, match=f"v: .*{message}"):
        Video.from_chunks("v", chunks, Reading(rate=rate))
