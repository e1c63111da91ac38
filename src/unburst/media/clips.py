"""Cutting windows out of a recording or a picture, each as the bytes of a separate file."""

import io
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.csv_rows import write_rows
from .audio import Sound
from .base import Media
from .excerpts import Excerpt, crop, cut, excerpt_parts, excerpts, gathered
from .image import Image
from .ready import Ready
from .sequence import Sequence as Samples
from .video import Video

Windows: TypeAlias = Sequence[Sequence[float]]
Clips: TypeAlias = Iterator[tuple[int, str, bytes]]

_TICK = Fraction(1, 90_000)
# Without B-frames each stamp stays as it is. One thread gives the same bytes on any machine.
_H264 = {"crf": "17", "preset": "veryfast", "bf": "0", "threads": "1"}


def clips_of(media: Media, axes: str, windows: Windows) -> Clips:
    """Yield each window's number with its file's suffix and content. The input is read once."""
    spans = [(window[0], window[len(axes)]) for window in windows]
    if isinstance(media, Image):
        picture = media.color(1)
        return ((n, ".png", _png(crop(picture, box))) for n, box in enumerate(windows))
    if isinstance(media, Sound):
        return ((n, ".wav", _wav(its.values, media.rate)) for n, its in excerpts(media, spans))
    if isinstance(media, Video):
        return _films(media, spans, [(*w[1:3], *w[4:]) if "x" in axes else () for w in windows])
    if isinstance(media, Ready):
        return _descriptors(media, axes, np.array(windows))
    assert isinstance(media, Samples)
    rows = gathered(cut(media.source.chunks(), spans))  # as they stand, with no value filled in
    if all(media.channels):
        return ((n, ".csv", _csv(its, media.source.channels)) for n, its in rows)
    return ((n, ".npy", _npy(its.values)) for n, its in rows)


def _png(pixels: NDArray[np.uint8]) -> bytes:
    from PIL.Image import fromarray

    fromarray(pixels).save(content := io.BytesIO(), "png")
    return content.getvalue()


def _wav(samples: NDArray[Any], rate: float) -> bytes:
    """Return a WAV file with 16-bit samples if that loses nothing, and otherwise with floats."""
    from scipy.io import wavfile

    levels = (samples * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16)
    is_exact = np.array_equal(levels / 2**15, samples)
    wavfile.write(content := io.BytesIO(), round(rate), levels if is_exact else samples)
    return content.getvalue()


def _csv(rows: Excerpt, channels: Sequence[str]) -> bytes:
    table = np.column_stack([rows.times.round(9), rows.values]).tolist()
    cells = (["" if math.isnan(value) else value for value in row] for row in table)
    write_rows(("time", *channels), cells, text := io.StringIO())
    return text.getvalue().encode()


def _npy(array: NDArray[Any]) -> bytes:
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def _descriptors(media: Ready, axes: str, windows: NDArray[Any]) -> Clips:
    held: list[list[NDArray[Any]]] = [[] for _ in windows]
    for batch in media.placed():
        places = batch.positions[:, [batch.axes.index(axis) for axis in axes]]
        rows = np.hstack(list(batch.channels.values()))
        for its, low, high in zip(held, *np.hsplit(windows, 2), strict=True):
            its.append(rows[((places >= low) & (places < high)).all(axis=1)])
    return ((number, ".npy", _npy(np.concatenate(its))) for number, its in enumerate(held))


def _films(video: Video, spans: Sequence[tuple[float, float]], boxes: Windows) -> Clips:
    """Yield an MP4 file for each span, encoding frames as they come to save memory."""
    films: dict[int, _Film] = {}
    for number, part in excerpt_parts(video, spans):
        if part is not None:
            picture = crop(part.values[0], boxes[number]) if boxes[number] else part.values[0]
            if number not in films:
                films[number] = _Film(picture.shape, video.rate, float(part.times[0]))
            films[number].add(float(part.times[0]), picture)
        elif number in films:
            yield number, ".mp4", films.pop(number).finish()


class _Film:
    def __init__(self, shape: tuple[int, ...], rate: float, start: float) -> None:
        import av

        self._content, self._start, self._stamp = io.BytesIO(), start, -1
        self._file = av.open(self._content, "w", "mp4")
        usual = Fraction(rate).limit_denominator(1001)
        self._stream: Any = self._file.add_stream("libx264", usual, _H264)
        self._margins = (0, shape[0] % 2), (0, shape[1] % 2), (0, 0)  # players want even sides
        self._stream.height, self._stream.width = (side + side % 2 for side in shape[:2])
        self._stream.codec_context.time_base = _TICK
        self._ticks = round(1 / (rate * _TICK))

    def add(self, time: float, picture: NDArray[np.uint8]) -> None:
        from av import VideoFrame

        frame = VideoFrame.from_ndarray(np.pad(picture, self._margins, "edge"), "rgb24")
        self._stamp = max(round((time - self._start) / _TICK), self._stamp + 1)
        frame.pts, frame.time_base, frame.duration = self._stamp, _TICK, self._ticks
        self._file.mux(self._stream.encode(frame))

    def finish(self) -> bytes:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return self._content.getvalue()
