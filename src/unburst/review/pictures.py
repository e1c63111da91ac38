"""Photos, frames and films as data URLs, in formats that every browser has.

PyAV is imported late, since a page of sensor logs needs no extra.
"""

import base64
import io
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..media.base import Frame
from ..media.excerpts import Span, crop
from ..media.video import Video

STILL_SIDE = 72  # the short side of the small pictures along a video's time
_QUANTIZER = "5"  # of JPEG: 2 is the finest, and 31 the coarsest
# Key frames are frequent, so that scrubbing is quick.
_VP8 = {"deadline": "realtime", "cpu-used": "-12", "crf": "12", "g": "30"}


def photo(
    zoomed: Callable[[float], Frame], size: tuple[int, int], region: Sequence[float], side: int
) -> dict[str, Any]:
    """Draw xmin, ymin, xmax, ymax of a photo of this `size`, in about `side` pixels at the most.

    `zoomed` gives the whole photo at a scale. Scales are powers of two, so that it can cache them.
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
