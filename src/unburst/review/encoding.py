"""Pictures, sound and video as data URLs, in formats that every browser has. Needs PyAV."""

import base64
import io
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_QUANTIZER = "5"  # of JPEG: 2 is the finest, and 31 the coarsest


def jpeg(pixels: NDArray[np.uint8]) -> str:
    """Encode gray (rows, columns) or RGB (rows, columns, 3) pixels."""
    codec: Any = av.CodecContext.create("mjpeg", "w")
    codec.height, codec.width = pixels.shape[:2]
    codec.pix_fmt, codec.time_base, codec.thread_count = "yuvj420p", Fraction(1), 1
    codec.options = {"qmin": _QUANTIZER, "qmax": _QUANTIZER}
    packets = [*codec.encode(_frame(pixels)), *codec.encode(None)]
    return data_url("image/jpeg", b"".join(map(bytes, packets)))


def mp3(samples: NDArray[np.float32], rate: int, new_rate: int, bits_a_second: int) -> str:
    """Encode one channel. `new_rate` must be among MP3_RATES."""
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.rate, frame.pts = rate, 0
    with av.open(content := io.BytesIO(), "w", "mp3") as file:
        stream: Any = file.add_stream("mp3", new_rate, {"compression_level": "7"}, layout="mono")
        stream.bit_rate = bits_a_second
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return data_url("audio/mpeg", content.getvalue())


class Webm:
    """Encodes RGB frames of one size. Key frames are frequent, so that scrubbing is quick."""

    def __init__(self, size: Sequence[int], rate: float, bits_a_second: int) -> None:
        self._content = io.BytesIO()
        self._file = av.open(self._content, "w", "webm", options={"fflags": "bitexact"})
        options = {"deadline": "realtime", "cpu-used": "-12", "crf": "12", "g": "30"}
        exact = Fraction(rate).limit_denominator(1001)
        self._stream: Any = self._file.add_stream("libvpx", exact, options)
        self._stream.width, self._stream.height = size
        self._stream.bit_rate, self._stream.thread_count = bits_a_second, 1

    def add(self, pixels: NDArray[np.uint8]) -> None:
        self._file.mux(self._stream.encode(_frame(pixels)))

    def finish(self) -> str:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return data_url("video/webm", self._content.getvalue())


def _frame(pixels: NDArray[np.uint8]) -> av.VideoFrame:
    layout = "gray" if pixels.ndim == 2 else "rgb24"
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)


def data_url(media_type: str, content: bytes) -> str:
    """Return a URL that holds the content itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
