import io

import numpy as np
import pytest
from footage import counted, opened, write_counter
from PIL import Image
from scipy.io import wavfile
from sounds import write_sound

from unburst.datasets.reading import Reading
from unburst.media.clips import clips_of
from unburst.media.opening import open_file


def clips(path, along, windows, kind=None, **reading):
    media = open_file(path, kind, Reading(**reading))
    return [io.BytesIO(content) for _, _, content in sorted(clips_of(media, along, windows))]


@pytest.mark.parametrize(("codec", "dtype"), [("pcm_s16le", "int16"), ("pcm_f32le", "float32")])
def test_sound_keeps_its_samples(tmp_path, codec, dtype):
    noise = np.random.default_rng(0).uniform(-0.9, 0.9, (8000 * 100, 2))
    _, source = wavfile.read(path := write_sound(tmp_path / "a.wav", noise, 8000, codec))
    spans = [(99, 101), (0.1, 20), (16.3, 16.5), (0, 0.1)]  # across chunks, and after a skip
    for (start, end), clip in zip(spans, clips(path, "t", spans), strict=True):
        rate, samples = wavfile.read(clip)
        assert (rate, samples.dtype) == (8000, dtype)
        assert np.array_equal(samples, source[round(start * rate) : round(end * rate)])


def test_video_has_the_frames_on_view(tmp_path):
    path = write_counter(tmp_path / "a.mp4", 100)
    windows = {(3, 3.2): range(75, 80), (2.9, 3.1): range(72, 78)}
    for clip, numbers in zip(clips(path, "t", list(windows)), windows.values(), strict=True):
        (tmp_path / "clip.mp4").write_bytes(clip.read())
        times, shown = counted(opened(tmp_path / "clip.mp4"))
        assert (list(shown), times) == (list(numbers), pytest.approx(np.arange(len(numbers)) / 25))
    (tmp_path / "clip.mp4").write_bytes(clips(path, "txy", [(0, 3, 4, 1, 34, 24)])[0].read())
    assert opened(tmp_path / "clip.mp4").size == (32, 20)


def test_photos_are_cropped(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    inner, edge = clips(tmp_path / "a.png", "xy", [(2.5, 3, 9.2, 8), (-1, 15, 31, 22)])
    assert np.array_equal(Image.open(inner), pixels[3:8, 2:10])
    assert np.array_equal(Image.open(edge), pixels[15:])


def test_rows_stay_as_they_are(tmp_path):
    rows = (f"{n / 10},{n * n},{'' if n == 12 else n % 2}\n" for n in range(30))
    (tmp_path / "a.csv").write_text("time,x,=y\n" + "".join(rows))
    [clip] = clips(tmp_path / "a.csv", "t", [(1.1, 1.3)])
    assert clip.read() == b"time,x,'=y\n1.1,121.0,1.0\n1.2,144.0,\n"
    np.save(tmp_path / "a.npy", array := np.arange(60.0).reshape(30, 2))
    for kind, axes in (("sequence", None), ("descriptors", "tc")):
        [clip] = clips(tmp_path / "a.npy", "t", [(1, 2)], kind, rate=10, axes=axes)
        assert np.array_equal(np.load(clip), array[10:20])
