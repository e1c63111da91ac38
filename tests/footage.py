"""Videos whose frames show their own time, and the harm that comes to such files."""

from fractions import Fraction

import av
import numpy as np

from unburst.datasets.reading import Reading
from unburst.media.video import Video

RATE = 25
H264 = ("libx264", {"g": "25", "bf": "2", "sc_threshold": "0"})
_BITS = 8


def opened(path, rate=None):
    return Video.from_file(path, Reading(rate=rate))


def write_counter(path, frames=100, codec=H264, sound=None, first=0, rate=RATE, options=None):
    """Each frame shows its number as stripes, above noise. `first` is the first frame's stamp."""
    noise = np.random.default_rng(0)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec[0], rate, codec[1], width=128, height=64)
        stream.pix_fmt = {"mjpeg": "yuvj420p", "gif": "gray"}.get(codec[0], "yuv420p")
        track = sound and container.add_stream(sound, rate=48000, layout="mono")
        for n in range(frames):
            gray = noise.integers(0, 256, (64, 128), np.uint8)
            gray[:32] = 255 * (n >> np.arange(_BITS) & 1).repeat(16)
            frame = av.VideoFrame.from_ndarray(gray, "gray")
            frame.pts, frame.time_base = first + n, Fraction(1, rate)
            container.mux(stream.encode(frame))
            if track:
                silence = np.zeros((1, 48000 // rate), np.int16)
                samples = av.AudioFrame.from_ndarray(silence, layout="mono")
                samples.pts, samples.sample_rate = (first + n) * silence.size, 48000
                container.mux(track.encode(samples))
        container.mux([*stream.encode(), *(track.encode() if track else ())])
    return path


def counted(video):
    """The frames' times, and the numbers that they show."""
    times, frames = zip(*video.frames(64, "gray"), strict=True)
    return np.array(times), (np.array(frames)[:, 16, 8::16] > 128) @ (1 << np.arange(_BITS))


def trim(source, path, seconds, begin):
    """A copy from this time on. Its picture begins "before" or "after" it at a key, or "at" it."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        copies = [new.add_stream_from_template(stream) for stream in old.streams]
        packets = [packet for packet in old.demux() if packet.size]
        keys = [p.pts * p.time_base for p in packets if p.is_keyframe and p.stream.type == "video"]
        start = {"before": int(seconds), "at": seconds, "after": int(seconds) + 1}[begin]
        assert begin == "at" or start in keys
        for packet in packets:
            if packet.pts * packet.time_base >= (seconds if packet.stream_index else start):
                shift = round(seconds / packet.time_base)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                packet.stream = copies[packet.stream_index]
                new.mux(packet)
    return path


def places(path):
    """Where each frame's packet lies, and its size."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def spoil(path, start, end, zeros):
    """These bytes become zeros, or are taken out."""
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(zeros * (end - start)) + content[end:])
