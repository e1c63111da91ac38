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

from ..datasets.errors import InputError, warn
from ..datasets.reading import Reading
from ..fast.threads import pieces, stop_if_unwanted
from ..runtime.extras import require
from .base import Media

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from av.container import InputContainer

Samples: TypeAlias = NDArray[np.float32]

_CHUNK_VALUES = 2**18
_MOST_CHANNELS = 256
_LOUDEST = 1e12  # the power of anything louder would overflow
_STAMP_JITTER = 2048  # samples by which Vorbis stamps are off where its blocks change size
_LONGEST_LOSS = 3600  # seconds; a longer jump is a clock that was set
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_LONGEST_OGG_PAGE = 65307
_WAV_PACKET_BYTES = "16384"  # FFmpeg's own are so small that Python would take most of the time
# Left to itself, FFmpeg takes some texts for raw telephone speech.
_FORMATS = "wav,w64,aiff,caf,au,flac,wv,ogg,mp3,aac,mp4,matroska,asf,avi,mpegts"


@dataclass(eq=False, kw_only=True)
class Sound(Media):
    """Its chunks are float32 samples × channels at `rate`, with no gap, and full scale at ±1."""

    kind: ClassVar[str] = "sound"

    arrays: Iterable[Any] = field(default=(), repr=False)  # given, or kept by `measure`
    _told: set[str] = field(default_factory=set, repr=False)

    @classmethod
    def from_file(cls, path: Path, reading: Reading) -> Self:
        with _open(path) as (container, stream):
            rate, channels = stream.codec_context.rate, ("",) * stream.codec_context.channels
            sound = cls(name=str(path), path=path, end=math.inf, rate=rate, channels=channels)
            sound.stated = (container.duration or 0) / 1e6
            sound.can_skip = _has_separate_packets(container, stream)
            return sound

    @classmethod
    def from_chunks(cls, name: str, chunks: Iterable[Any], reading: Reading) -> Self:
        if reading.rate is None:
            raise InputError(
                f"{name}: an array of sound has no clock; give its sample rate as rate"
            )
        return cls(name=name, end=math.inf, rate=float(reading.rate), arrays=chunks)

    def chunks(self, first: int = 0) -> Iterator[Samples]:
        """From the sample of this number on."""
        count, is_decoded = 0, self.path and not self.arrays
        for chunk in self._decoded(self.path, first) if self.path and is_decoded else self._given():
            stop_if_unwanted()
            if isinstance(chunk, int):
                count += chunk
                continue
            if not (usable := np.abs(chunk) < _LOUDEST).all():
                self.tell("some samples are NaN or infinite; they are taken as silence")
                chunk = np.where(usable, chunk, np.float32(0))
            yield chunk[max(first - count, 0) :]
            count += len(chunk)
        if self.path and not count:
            raise InputError(f"{self.name}: it holds no sound; record or copy it again")
        self.end = count / self.rate

    def measure(self, keep_bytes: int = 0) -> None:
        if self.end < math.inf or not (self.path or isinstance(self.arrays, Sequence)):
            return
        if self.path and (count := _uncompressed_length(self.path)):
            self.end = count / self.rate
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

    def _decoded(self, path: Path, first: int) -> Iterator[Samples | int]:
        """Samples before the `first` may be only counted."""
        with _open(path) as (container, stream):
            held, size = list[Samples](), 0
            for part in self._timeline(path, container, stream, first):
                if isinstance(part, int):
                    yield part + sum(map(len, held))
                    held, size = [], 0
                    continue
                held.append(part)
                if (size := size + part.size) >= _CHUNK_VALUES:
                    yield np.concatenate(held)
                    held, size = [], 0
            if held:
                yield np.concatenate(held)

    def _timeline(
        self, path: Path, container: "InputContainer", stream: "AudioStream", first: int
    ) -> Iterator[Samples | int]:
        """The samples, with silence in place of those that were lost."""
        from av import AudioResampler, time_base

        rate, width = int(self.rate), len(self.channels)
        layout = stream.codec_context.layout
        origin = (container.start_time or 0) / time_base
        count, packets = _skip(_packets(container, stream), first if self.can_skip else 0)
        yield count
        frames = _frames(container, stream, packets)
        for _, run in itertools.groupby(frames, lambda each: _form(each[0])):
            resampler = AudioResampler("flt", layout, rate)
            for frame, time, after_damage in run:
                lost = 0 if time is None else round((time - origin) * rate) - count
                if not -_STAMP_JITTER <= lost <= _LONGEST_LOSS * rate:  # joined files start again
                    origin, lost = origin + lost / rate, 0
                if lost > (0 if after_damage else _STAMP_JITTER):
                    if count or after_damage:
                        self.tell(
                            "it is damaged, and what was lost is taken as silence",
                            f", first from {count / rate:.2f} to {(count + lost) / rate:.2f} s",
                        )
                    for rows in pieces(lost, _CHUNK_VALUES // width):
                        yield np.zeros((rows.stop - rows.start, width), np.float32)
                    count += lost
                if count + frame.samples < first - rate and frame.rate == rate:
                    count += frame.samples
                    yield frame.samples
                    continue
                for converted in resampler.resample(frame):
                    count += converted.samples
                    yield np.asarray(converted.to_ndarray(), np.float32).reshape(-1, width)
        if count and _is_cut(path, container, stream, count / rate):
            self.tell(f"it is cut short at {count / rate:.2f} s; copy it again to get the rest")

    def tell(self, problem: str, detail: str = "") -> None:
        """Once, however often the sound is read."""
        if problem not in self._told:
            self._told.add(problem)
            warn(f"{self.name}: {problem}{detail}")


def _floats(array: NDArray[Any]) -> Samples:
    """A copy, since a sound card's buffer is filled again. Python's integers count as 32 bits."""
    with np.errstate(over="ignore"):
        samples = array.astype(np.float32, order="C")
    if array.dtype.kind != "f":
        samples /= 2.0 ** (8 * min(array.itemsize, 4) - 1)
        samples -= array.dtype.kind == "u"
    return samples


def _form(frame: "AudioFrame") -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.rate


def _has_separate_packets(container: "InputContainer", stream: "AudioStream") -> bool:
    """Whether each decodes without those before, and its stamp counts samples from 0."""
    decoder = stream.codec_context
    counts_samples = (stream.time_base or 0) * decoder.rate == 1 and not container.start_time
    return counts_samples and decoder.name.startswith(("pcm_s", "pcm_u", "pcm_f", "flac"))


def _skip(packets: Iterator["Packet[Any]"], first: int) -> tuple[int, Iterator["Packet[Any]"]]:
    """The samples in the packets that follow each other without a gap up to this, and the rest."""
    count = 0
    for packet in packets:
        stop_if_unwanted()
        if packet.pts != count or not packet.duration or count + packet.duration > first:
            return count, itertools.chain([packet], packets)
        count += packet.duration
    return count, packets


def _frames(
    container: "InputContainer", stream: "AudioStream", packets: Iterable["Packet[Any]"]
) -> Iterator[tuple["AudioFrame", float | None, bool]]:
    """What can be decoded, its time, and whether something before it could not."""
    from av import FFmpegError

    # These have no stamps: FFmpeg counts packets, and takes a damaged stretch for one packet.
    counted = container.format.name in ("mp3", "aac") and stream.codec_context.bit_rate
    tick, uncounted, damaged = float(stream.time_base or 0), 0.0, False
    for packet in packets:
        try:
            frames = stream.decode(packet)
        except FFmpegError:
            is_tag = bytes(packet).startswith(_TAGS)
            damaged |= not is_tag
            if counted and packet.duration:
                length = packet.duration * tick
                uncounted += length * (round(8 * packet.size / counted / length) * (not is_tag) - 1)
            continue
        for frame in frames:
            yield frame, None if frame.pts is None else frame.pts * tick + uncounted, damaged
            damaged = False


def _packets(container: "InputContainer", stream: "AudioStream") -> Iterator["Packet[Any]"]:
    """FFmpeg gives up its search for the next packet after some kilobytes, but can go on."""
    from av import InvalidDataError

    for _ in range(1 + (container.size or 0) // 1024):
        with suppress(InvalidDataError):
            yield from container.demux(stream)
            return


def _is_cut(path: Path, container: "InputContainer", stream: "AudioStream", end: float) -> bool:
    """FFmpeg hides a cut in WAV and Ogg, and guesses the length of an MP3 that states none."""
    name, size = container.format.name, path.stat().st_size
    with path.open("rb") as file:
        if name == "wav":  # a writer that cannot seek states the most that fits
            return size + 1 < int.from_bytes(file.read(8)[4:], "little") + 8 < 2**31 - 2**16
        if name == "ogg":
            file.seek(max(size - _LONGEST_OGG_PAGE, 0))
            page = file.read().rpartition(b"OggS\0")[2]  # flags first, then a table of lengths
            body = 22 + sum(page[21:22])
            return len(page) < body + sum(page[22:body]) or not page[0] & 4  # "the last page"
    if name == "aac" or (name == "mp3" and not stream.start_time):
        return False
    return end < float((stream.duration or 0) * (stream.time_base or 0)) - 0.1 - 1e-4 * end


def _uncompressed_length(path: Path) -> int:
    """The samples of a WAV file, from its packets. 0 where only decoding tells."""
    with _open(path) as (container, stream):
        if container.format.name != "wav" or not stream.codec_context.name.startswith("pcm_"):
            return 0
        return sum(packet.duration or 0 for packet in container.demux(stream))


def _container(path: Path) -> "InputContainer":
    """A compressed WAV keeps small packets, since damage loses the rest of one."""
    from .ffmpeg import open_container

    file = open_container(path, format_whitelist=_FORMATS, max_size=_WAV_PACKET_BYTES)
    codecs = [each.codec_context.name for each in file.streams.audio if each.codec_context]
    if file.format.name not in ("wav", "w64") or all(name.startswith("pcm_") for name in codecs):
        return file
    file.close()
    return open_container(path, format_whitelist=_FORMATS)


@contextmanager
def _open(path: Path) -> Iterator[tuple["InputContainer", "AudioStream"]]:
    require("audio")
    import av

    try:
        with _container(path) as file:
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
