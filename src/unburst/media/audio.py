"""Sound from files, arrays and streams. Times are those that a player shows."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..datasets.reading import Reading
from ..fast.threads import pieces, stop_if_unwanted
from ..runtime.errors import InputError, warn
from ..runtime.extras import require
from .base import Media, open_container
from .wav import TAGS, Wav, read_header

if TYPE_CHECKING:
    from av import AudioFifo, AudioFrame, AudioStream, Packet
    from av.container import InputContainer

Samples: TypeAlias = NDArray[np.float32]
_Frames: TypeAlias = Iterator[tuple["AudioFrame", float | None, bool]]

_CHUNK_VALUES = 2**18
_MOST_CHANNELS = 256
_LOUDEST = 1e12  # the power of anything louder would overflow
_STAMP_JITTER = 2048  # samples by which Vorbis stamps are off where its blocks change size
_LONGEST_LOSS = 3600  # seconds; a longer jump is a clock that was set
_LONGEST_OGG_PAGE = 65307
# Left to itself, FFmpeg takes some texts for raw telephone speech.
_FORMATS = "wav,w64,aiff,caf,au,flac,wv,ogg,mp3,aac,mp4,matroska,asf,avi,mpegts"


@dataclass(eq=False, kw_only=True)
class Sound(Media):
    """A sound. Its chunks are float32 (samples, channels) at `rate`, with full scale at ±1."""

    kind: ClassVar[str] = "sound"

    arrays: Iterable[Any] = field(default=(), repr=False)  # given, or kept by `measure`
    _wav: Wav | None = field(default=None, repr=False)
    _told: set[str] = field(default_factory=set, repr=False)

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        wav = read_header(path)
        if wav and wav.dtype:
            rate, width, stated, can_skip = wav.rate, wav.channels, wav.samples / wav.rate, True
        else:
            with _open(path, wav) as (container, stream):
                rate, width = stream.codec_context.rate, stream.codec_context.channels
                stated = (container.duration or 0) / 1e6
                can_skip = _has_separate_packets(container, stream)
        sound = cls(name=str(path), path=path, end=math.inf, rate=rate, channels=("",) * width)
        sound.stated, sound.can_skip, sound._wav = stated, can_skip, wav
        if wav and wav.is_stale:
            sound.tell("its header states less sound than the file holds; all of it is read")
        return sound

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        if reading.rate is None:
            raise InputError(
                f"{name}: an array of sound has no clock; give its sample rate as rate"
            )
        return cls(name=name, end=math.inf, rate=float(reading.rate), arrays=chunks)

    def chunks(self, first: int = 0, *, seek: bool = False) -> Iterator[Samples]:
        """Yield the samples from index `first` on, in chunks.

        With `seek`, a compressed file is entered near that place, which is quick. Its samples may
        then differ slightly from those of a whole decoding, so this is for showing and playing.
        """
        chunks: Iterator[Samples | int]
        if self.arrays or not self.path:
            chunks = self._given()
        elif self._wav and self._wav.dtype:
            chunks = self._uncompressed(self._wav, first)
        else:
            chunks = self._decoded(self.path, first, seek)
        count = 0
        for chunk in chunks:
            stop_if_unwanted()
            if isinstance(chunk, int):
                count += chunk
                continue
            if chunk.size and not -_LOUDEST < chunk.min() <= chunk.max() < _LOUDEST:
                self.tell("some samples are NaN or infinite; they are taken as silence")
                chunk = np.where(np.abs(chunk) < _LOUDEST, chunk, np.float32(0))
            yield chunk[max(first - count, 0) :]
            count += len(chunk)
        if self.path and not count:
            raise InputError(f"{self.name}: it holds no sound; record or copy it again")
        self.end = count / self.rate
        if self._wav and self._wav.is_cut:
            self._tell_cut(self.end)

    def measure(self, keep_bytes: int = 0) -> None:
        if self.end < math.inf or not (self.path or isinstance(self.arrays, Sequence)):
            return
        if self._wav and self._wav.dtype and self._wav.samples:
            self.end = self._wav.samples / self.rate
            return
        kept: list[Samples] = []
        for chunk in self.chunks():
            keep_bytes -= chunk.nbytes
            kept = [*kept, chunk] if self.path and keep_bytes >= 0 else []
        self.arrays = kept or self.arrays

    def reopened(self) -> Self:
        return replace(self, arrays=(), _told=set(self._told))

    def _given(self) -> Iterator[Samples]:
        for array in map(np.asarray, self.arrays):
            if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
                raise InputError(
                    f"{self.name}: an array of {array.dtype} and shape {array.shape} is no sound; "
                    "give numbers, as samples or samples × channels"
                )
            if not array.size:
                yield np.zeros((0, len(self.channels) or 1), np.float32)
                continue
            array = array.reshape(len(array), -1)
            width = array.shape[1]
            if width > _MOST_CHANNELS or width != (len(self.channels) or width):
                raise InputError(
                    f"{self.name}: an array of shape {array.shape} would have {width} channels; "
                    "give samples × channels, with the same channels in every chunk"
                )
            self.channels = ("",) * width
            yield from (_floats(array[rows]) for rows in pieces(len(array), _CHUNK_VALUES // width))

    def _uncompressed(self, wav: Wav, first: int) -> Iterator[Samples | int]:
        """Yield the number of samples skipped to reach `first`, and then chunks of the rest."""
        yield min(first, wav.samples)
        try:
            yield from map(_floats, wav.read(first, _CHUNK_VALUES // wav.channels))
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}; check the path") from None

    def _decoded(self, path: Path, first: int, seek: bool) -> Iterator[Samples | int]:
        """Yield the number of samples skipped on the way to `first`, and then decoded chunks."""
        with _open(path, self._wav) as (container, stream):
            if seek and first > 2 * self.rate and _has_true_stamps(container, stream):
                count, frames = _seek(container, stream, first)
            else:
                count, packets = _skip(_packets(container, stream), first if self.can_skip else 0)
                frames = _frames(container, stream, packets)
            yield count
            for chunk in self._timeline(container, stream, frames, count):
                count += len(chunk)
                yield chunk
            if count and not self._wav and _is_cut(path, container, stream, count / self.rate):
                self._tell_cut(count / self.rate)

    def _tell_cut(self, end: float) -> None:
        self.tell(f"it is cut short at {end:.2f} s; copy it again to get the rest")

    def _timeline(
        self, container: "InputContainer", stream: "AudioStream", frames: _Frames, count: int
    ) -> Iterator[Samples]:
        """Yield the samples that follow the first `count`, with silence for those that were lost.

        Frames are short, so FFmpeg's queue joins them before numpy sees them.
        """
        from av import AudioFifo, AudioResampler, time_base

        rate, width, layout = int(self.rate), len(self.channels), stream.codec_context.layout
        chunk_rows, longest_loss = _CHUNK_VALUES // width, _LONGEST_LOSS * rate
        origin = (container.start_time or 0) / time_base
        for (form, its_width, its_rate), run in itertools.groupby(frames, _form):
            queue, resampler = AudioFifo(), AudioResampler("flt", layout, rate)
            needs_resampler = (its_width, its_rate) != (width, rate) or form.startswith("s64")
            for frame, time, after_damage in run:
                lost = 0 if time is None else round((time - origin) * rate) - count
                if not -_STAMP_JITTER <= lost <= longest_loss:  # the stamps of joined files restart
                    origin, lost = origin + lost / rate, 0
                if lost > (0 if after_damage else _STAMP_JITTER):
                    if count or after_damage:
                        self.tell(
                            "it is damaged, and what was lost is taken as silence",
                            f", first from {count / rate:.2f} to {(count + lost) / rate:.2f} s",
                        )
                    yield from _emptied(queue)
                    for rows in pieces(lost, chunk_rows):
                        yield np.zeros((rows.stop - rows.start, width), np.float32)
                    count += lost
                for part in resampler.resample(frame) if needs_resampler else (frame,):
                    part.pts = None  # or the queue insists on exact stamps
                    queue.write(part)
                    count += part.samples
                if queue.samples >= chunk_rows:
                    yield from _emptied(queue)
            yield from _emptied(queue)

    def tell(self, problem: str, detail: str = "") -> None:
        """Warn of a problem once, however often the sound is read."""
        if problem not in self._told:
            self._told.add(problem)
            warn(f"{self.name}: {problem}{detail}")


def _floats(array: NDArray[Any]) -> Samples:
    """Return a copy with full scale at ±1. Integers of 64 bits, as in lists, count as 32 bits."""
    with np.errstate(over="ignore"):
        samples = array.astype(np.float32, order="C")
    if array.dtype.kind != "f":
        samples /= 2.0 ** (8 * min(array.itemsize, 4) - 1)
    if array.dtype.kind == "u":
        samples -= 1
    return samples


def _emptied(queue: "AudioFifo") -> Iterator[Samples]:
    """Yield all that the queue holds as one chunk, unless it is empty."""
    if (frame := queue.read()) is not None:
        values = frame.to_ndarray()
        values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
        yield np.ascontiguousarray(values) if values.dtype == np.float32 else _floats(values)


def _form(decoded: tuple["AudioFrame", float | None, bool]) -> tuple[str, int, int]:
    frame = decoded[0]
    return frame.format.name, frame.layout.nb_channels, frame.rate


def _has_separate_packets(container: "InputContainer", stream: "AudioStream") -> bool:
    """Return whether each packet decodes alone, and its timestamp counts samples from 0."""
    decoder = stream.codec_context
    counts_samples = (stream.time_base or 0) * decoder.rate == 1 and not container.start_time
    return counts_samples and decoder.name.startswith(("pcm_s", "pcm_u", "pcm_f", "flac"))


def _has_true_stamps(container: "InputContainer", stream: "AudioStream") -> bool:
    """Return whether a frame's timestamp is exact after a seek."""
    is_exact = container.format.name.startswith(("flac", "ogg", "mp3", "mov"))
    return is_exact and stream.codec_context.name != "vorbis"


def _seek(container: "InputContainer", stream: "AudioStream", first: int) -> tuple[int, _Frames]:
    """Seek to a second before sample `first`. Return the sample reached, and the frames."""
    rate, origin = stream.codec_context.rate, (container.start_time or 0) / 1e6
    container.seek(round((origin + first / rate - 1) / (stream.time_base or 1)), stream=stream)
    frames = _frames(container, stream, _packets(container, stream))
    for frame, time, _ in frames:
        if time is not None:
            count = min(round((time - origin) * rate), first)
            return count, itertools.chain([(frame, time, False)], frames)
    return first, frames


def _skip(packets: Iterator["Packet[Any]"], first: int) -> tuple[int, Iterator["Packet[Any]"]]:
    """Skip packets up to sample `first` or a gap. Return the samples skipped, and the rest."""
    count = 0
    for packet in packets:
        stop_if_unwanted()
        if packet.pts != count or not packet.duration or count + packet.duration > first:
            return count, itertools.chain([packet], packets)
        count += packet.duration
    return count, packets


def _frames(
    container: "InputContainer", stream: "AudioStream", packets: Iterable["Packet[Any]"]
) -> _Frames:
    """Yield each frame, its time, and whether a packet just before it could not be decoded."""
    from av import FFmpegError

    # MP3 and AAC have no timestamps. FFmpeg counts packets, and takes a damaged stretch for one.
    counted = container.format.name in ("mp3", "aac") and stream.codec_context.bit_rate
    tick, uncounted, damaged = float(stream.time_base or 0), 0.0, False
    decode = stream.codec_context.decode
    for packet in packets:
        try:
            frames = decode(packet)
        except FFmpegError:
            is_tag = bytes(packet).startswith(TAGS)
            damaged |= not is_tag
            if counted and packet.duration:
                length = packet.duration * tick
                uncounted += length * (round(8 * packet.size / counted / length) * (not is_tag) - 1)
            continue
        for frame in frames:
            stamp = frame.pts
            yield frame, None if stamp is None else stamp * tick + uncounted, damaged
            damaged = False


def _packets(container: "InputContainer", stream: "AudioStream") -> Iterator["Packet[Any]"]:
    """Yield all packets. FFmpeg stops in a damaged stretch, so it is retried until the end."""
    from av import InvalidDataError

    for _ in range(1 + (container.size or 0) // 1024):
        with suppress(InvalidDataError):
            yield from container.demux(stream)
            return


def _is_cut(path: Path, container: "InputContainer", stream: "AudioStream", end: float) -> bool:
    """Return whether the file is truncated, given that its samples stop at `end` seconds."""
    name = container.format.name
    if name == "ogg":  # it states no length, but marks its last page
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _LONGEST_OGG_PAGE, 0))
            page = file.read().rpartition(b"OggS\0")[2]  # flags first, then a table of lengths
        body = 22 + sum(page[21:22])
        return len(page) < body + sum(page[22:body]) or not page[0] & 4
    if name == "aac" or (name == "mp3" and not stream.start_time):  # FFmpeg guesses their length
        return False
    return end < float((stream.duration or 0) * (stream.time_base or 0)) - 0.1 - 1e-4 * end


@contextmanager
def _open(path: Path, wav: Wav | None) -> Iterator[tuple["InputContainer", "AudioStream"]]:
    require("audio")
    import av

    ignore_length = "1" if wav and wav.is_stale else "0"
    try:
        with open_container(path, format_whitelist=_FORMATS, ignore_length=ignore_length) as file:
            stream = file.streams.best("audio")
            if not (
                isinstance(stream, av.AudioStream)
                and stream.codec_context
                and stream.codec_context.rate
            ):
                raise InputError(f"{path}: it holds no sound that can be decoded; give a recording")
            yield file, stream
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: not a readable sound ({error.strerror}); give a whole WAV, FLAC, Ogg, MP3 or "
            "M4A file"
        ) from None
