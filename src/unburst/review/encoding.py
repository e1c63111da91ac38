"""Photos, films, spectrograms and sounds as data URLs, in formats that every browser has.

PyAV is imported late, since a page of sensor logs needs no extra.
"""

import base64
import io
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..datasets.annotations import Band
from ..media.base import Frame
from ..media.excerpts import Span, crop
from ..media.video import Video

STILL_SIDE = 72  # the short side of the small pictures along a video's time
_QUANTIZER = "5"  # of JPEG: 2 is the finest, and 31 the coarsest
# Key frames are frequent, so that scrubbing is quick.
_VP8 = {"deadline": "realtime", "cpu-used": "-12", "crf": "12", "g": "30"}
_SHAPE = 0.4  # of a spectrogram on the screen: its height over its width
_SHORTEST_WINDOW, _LONGEST_WINDOW, _SHORTEST_FFT = 64, 8192, 512
_MOST_ROWS = 384
_DECIBELS = 70  # the most that lie between black and white
_BELOW_NOISE = 5  # decibels, so that what is as faint as the noise can be seen
_ULTRASOUND_RATE, _SLOWED_RATE = 100_000, 32_000
_MOST_GAIN = 100  # so that near silence is not played as a roar
_MP3_RATES = (16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
# Each quality is a number of bits a second, and the highest sample rate that it can carry.
_QUALITIES = ((80_000, 48_000), (48_000, 32_000), (32_000, 22_050), (16_000, 16_000))


def photo(
    zoomed: Callable[[float], Frame], size: tuple[int, int], region: Sequence[float], side: int
) -> dict[str, Any]:
    """Return a JPEG of the `region` of a photo of this `size`, about `side` pixels at most.

    The region is xmin, ymin, xmax, ymax. `zoomed` gives the whole photo at a scale. Scales are
    powers of two, so that it can cache them.
    """
    longest = max(region[2] - region[0], region[3] - region[1])
    whole = zoomed(min(2.0 ** round(math.log2(side / longest)), 1))
    zoom = np.tile(np.divide(whole.shape[1::-1], size), 2)
    last = np.subtract(whole.shape[1::-1], 1)
    corner = np.clip(np.floor(zoom[:2] * region[:2]), 0, last)
    pixels = crop(whole, zoom * region)
    shown = np.concatenate([corner, corner + pixels.shape[1::-1]]) / zoom
    edges = dict(zip(("xmin", "ymin", "xmax", "ymax"), shown.tolist(), strict=True))
    return {"photo": jpeg(pixels), **edges}


def still(time: float, frame: Frame) -> dict[str, Any]:
    """Draw a frame as a small picture."""
    step = max(min(frame.shape[:2]) // STILL_SIDE, 1)
    return {"time": time, "picture": jpeg(frame[::step, ::step])}


class Film:
    """Encodes a span of a video from its frames, as they are added in order.

    The film has a frame every `step` seconds of the video, and `pace` of these seconds pass in one
    second of playing.
    """

    def __init__(
        self, video: Video, span: Span, first: Frame, pace: int, frame_rate: float, bits: float
    ) -> None:
        import av

        self._start = max(math.floor(span[0] * video.rate + 1e-6) / video.rate, 0)
        self._end, self._pace = min(span[1], video.end), pace
        self._step = max(math.ceil(video.rate * pace / frame_rate - 0.01), 1) / video.rate
        self._content = io.BytesIO()
        self._file = av.open(self._content, "w", "webm", options={"fflags": "bitexact"})
        rate = Fraction(pace / self._step).limit_denominator(1001)
        self._stream: Any = self._file.add_stream("libvpx", rate, _VP8)
        self._stream.height, self._stream.width = first.shape[:2]
        self._stream.bit_rate, self._stream.thread_count = round(bits), 1
        self._latest, self._count = first, 0

    def add(self, time: float, frame: Frame) -> None:
        self._encode_until(time)
        self._latest = frame

    def finish(self) -> dict[str, Any]:
        self._encode_until(max(self._end, self._start + self._step))
        self._file.mux(self._stream.encode(None))
        self._file.close()
        timing = {"start": self._start, "end": self._end, "pace": self._pace, "step": self._step}
        return {"video": data_url("video/webm", self._content.getvalue()), **timing}

    def _encode_until(self, time: float) -> None:
        while self._start + self._count * self._step < time - 1e-3:  # stamps are rounded
            self._file.mux(self._stream.encode(_frame(self._latest)))
            self._count += 1


def jpeg(pixels: Frame) -> str:
    """Encode gray (rows, columns) or RGB (rows, columns, 3) pixels as a data URL."""
    import av

    codec: Any = av.CodecContext.create("mjpeg", "w")
    codec.height, codec.width = pixels.shape[:2]
    codec.pix_fmt, codec.time_base, codec.thread_count = "yuvj420p", Fraction(1), 1
    codec.options = {"qmin": _QUANTIZER, "qmax": _QUANTIZER}
    packets = [*codec.encode(_frame(pixels)), *codec.encode(None)]
    return data_url("image/jpeg", b"".join(map(bytes, packets)))


def data_url(media_type: str, content: bytes) -> str:
    """Return a URL that holds the content itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _frame(pixels: Frame) -> Any:
    import av

    layout = "gray" if pixels.ndim == 2 else "rgb24"
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)


def spectrogram(
    channels: NDArray[Any], rate: float, view: float, columns: int, band: Band | None
) -> dict[str, Any]:
    """Draw samples × channels as gray `levels`, from `low` to `high` Hz. The page colours them.

    There are this many `columns` in `view` seconds. Only the `band` is drawn, if one is given.
    """
    samples, (low, high) = _loudest(channels), band or (0, rate / 2)
    # With this window, a click is as thin on the screen as a tone is.
    balanced = rate * math.sqrt(_SHAPE * view / (high - low))
    window = 2 ** round(math.log2(np.clip(balanced, _SHORTEST_WINDOW, _LONGEST_WINDOW)))
    size = max(2 * window, _SHORTEST_FFT) if band else max(window, _SHORTEST_FFT)
    count = max(min(round(columns * len(samples) / (view * rate)), len(samples)), 1)
    first = min(math.floor(low * size / rate), size // 2 - 1)
    last = max(min(math.ceil(high * size / rate), size // 2), first + 1)
    spectra = _spectra(samples, window, size, count)[:, first : last + 1]
    joined = math.ceil(spectra.shape[1] / _MOST_ROWS)
    rows = np.maximum.reduceat(spectra, np.arange(0, spectra.shape[1], joined), axis=1)
    return {
        "levels": jpeg(_gray(rows.T[::-1])),
        "low": (first - 0.5) * rate / size,
        "high": (first - 0.5 + joined * rows.shape[1]) * rate / size,
    }


def playable(channels: NDArray[Any], rate: float, bits_a_second: float) -> dict[str, Any]:
    """Encode samples × channels as a `sound`. Ultrasound is slowed down, to a `pace` below 1."""
    slowing = round(rate / _SLOWED_RATE) if rate > _ULTRASOUND_RATE else 1
    affordable = (each for each in _QUALITIES if each[0] * slowing <= bits_a_second)
    bits, most = next(affordable, _QUALITIES[-1])
    played = round(rate / slowing)
    new_rate = next(each for each in _MP3_RATES if each >= min(played, most))
    return {"sound": _mp3(_loudest(channels), played, new_rate, bits), "pace": played / rate}


def _loudest(channels: NDArray[Any]) -> NDArray[np.float32]:
    """Return the loudest channel, at a volume that can be heard."""
    samples = channels[:, channels.var(axis=0).argmax()]
    samples = np.asarray(samples - samples.mean(), np.float32)
    samples *= 0.7 / max(np.abs(samples).max(), 1 / _MOST_GAIN)
    return samples


def _spectra(samples: NDArray[np.float32], window: int, size: int, count: int) -> NDArray[Any]:
    """Return magnitudes (count, frequencies). Each spectrum is centred on its column."""
    parts = math.ceil(len(samples) / count / window)  # so that no click falls between two columns
    centres = (np.arange(count * parts) + 0.5) * len(samples) / (count * parts)
    pieces = sliding_window_view(np.pad(samples, window // 2), window)[centres.astype(int)]
    spectra = np.abs(np.fft.rfft(pieces * np.hanning(window).astype(np.float32), size))
    return np.asarray(spectra.reshape(count, parts, -1).max(axis=1))


def _gray(magnitudes: NDArray[Any]) -> NDArray[np.uint8]:
    """Return gray levels, with black a little below the usual noise and white at the loudest."""
    levels = 20 * np.log10(magnitudes + 1e-6)
    noise, white = np.percentile(levels[:, ::2], (50, 99.99))
    black = max(white - _DECIBELS, noise - _BELOW_NOISE)
    shares = (levels - black) / max(white - black, _DECIBELS / 2)
    return np.asarray(255 * shares.clip(0, 1), np.uint8)


def _mp3(samples: NDArray[np.float32], rate: int, new_rate: int, bits_a_second: int) -> str:
    """Encode one channel. `new_rate` must be among _MP3_RATES."""
    import av

    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.rate, frame.pts = rate, 0
    with av.open(content := io.BytesIO(), "w", "mp3") as file:
        stream: Any = file.add_stream("mp3", new_rate, {"compression_level": "7"}, layout="mono")
        stream.bit_rate = bits_a_second
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return data_url("audio/mpeg", content.getvalue())
