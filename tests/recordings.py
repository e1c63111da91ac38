"""Generated recordings whose events are known."""

import itertools

import av
import cv2
import numpy as np
import pandas as pd

from unburst.datasets.reading import Reading
from unburst.media.sequence import Sequence

LOSSLESS = ("libx264", {"qp": "0"})


def sensor_recording(seed, rate=50, events=6):
    """Times, two channels of noise, and events: `shake` oscillates in a, `tilt` bulges in b."""
    rng = np.random.default_rng(seed)
    script, now = [], 3.0
    for n in range(events):
        length = round(rng.uniform(1.5, 2.5), 2)
        script.append((("shake", "tilt")[n % 2], now, round(now + length, 2)))
        now = round(now + length + rng.uniform(3, 5), 2)
    times = np.arange(round(now * rate)) / rate
    values = rng.normal(0, 0.1, (len(times), 2))
    for label, start, end in script:
        inside = (times >= start) & (times < end)
        phase = (times[inside] - start) / (end - start)
        if label == "shake":
            values[inside, 0] += np.sin(2 * np.pi * 4 * times[inside])
        else:
            values[inside, 1] += np.sin(np.pi * phase)
    return times, values, script


def write_table(path, times, values, header="time,a,b"):
    np.savetxt(path, np.column_stack([times, values]), "%.4f", ",", header=header, comments="")
    return path


def write_manifest(path, rows):
    lines = ["path,label,start,end", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n")
    return path


def write_sensor_dataset(manifest, files, seed, **options):
    rows = []
    for n in range(files):
        times, values, script = sensor_recording([seed, n], **options)
        table = write_table(manifest.with_name(f"{manifest.stem}{n}.csv"), times, values)
        rows += [(table.name, *event) for event in script]
    return write_manifest(manifest, rows)


def texture(seed, height, width):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random((height, width)), (0, 0), 1.5)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def sliding_band(count, height=64, width=96):
    """Gray frames in which the lower half slides right by a pixel each frame."""
    still, band = texture(0, height, width), texture(1, height // 2, width)
    return [np.vstack([still[: height // 2], np.roll(band, n, axis=1)]) for n in range(count)]


def write_video(
    path, frames, rate=25, stamps=None, rotation=0, options=None, codec=LOSSLESS, mirror=False
):
    """`stamps` count in frames of `rate`."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec[0], rate=rate, options=codec[1])
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        for n, gray in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(gray), format="gray")
            frame.pts = n if stamps is None else stamps[n]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def sequence(times, values, cuts=(), names="abcdef", live=False):
    """A table in memory, cut before these rows."""
    table = pd.DataFrame({"time": times} | dict(zip(names, values.T, strict=False)))
    chunks = [table.iloc[a:b] for a, b in itertools.pairwise([0, *cuts, len(table)])]
    return Sequence.from_chunks("log", iter(chunks) if live else chunks, Reading(time_unit="s"))
