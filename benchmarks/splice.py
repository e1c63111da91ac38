"""Long videos, spliced from J-HMDB's clips: python -m benchmarks.splice JHMDB FOLDER

Every clip becomes one event, with the mean of its boxes. Events follow each other without a pause,
and each end is a cut, which real footage would not give away.
"""

import argparse
import csv
import gzip
from collections import defaultdict
from pathlib import Path

import av
import numpy as np

from unburst.datasets import Recording, read_dataset

RATE, SIZE = 30, (320, 240)
CLIPS_PER_VIDEO = 55
_BOX = ("xmin", "ymin", "xmax", "ymax")


def splice(source: Path, folder: Path) -> None:
    """Write PART-time.csv and PART-boxes.csv for the parts train and test, and their videos."""
    folder.mkdir(parents=True, exist_ok=True)
    boxes = _mean_boxes(source / "boxes.csv.gz")
    for part in ("train", "test"):
        rows: list[list[object]] = []
        for number, clips in enumerate(_deal(read_dataset(source / f"{part}.csv").recordings)):
            name = f"{part}{number:02}.mp4"
            ends = np.cumsum([0, *_write_video(folder / name, clips)]) / RATE
            for clip, start, end in zip(clips, ends, ends[1:], strict=False):
                rows.append([name, *clip.labels, f"{start:.4f}", f"{end:.4f}", *boxes[clip.name]])
        for kind, width in (("time", 4), ("boxes", 8)):
            with (folder / f"{part}-{kind}.csv").open("w", encoding="utf-8", newline="") as file:
                header: list[object] = ["path", "label", "start", "end", *_BOX]
                csv.writer(file).writerows(row[:width] for row in [header, *rows])


def _mean_boxes(path: Path) -> dict[str, list[float]]:
    frames = defaultdict(list)
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            frames[row["path"]].append([float(row[name]) for name in _BOX])
    return {name: np.mean(boxes, axis=0).round(1).tolist() for name, boxes in frames.items()}


def _deal(clips: list[Recording]) -> list[list[Recording]]:
    """The clips of one film go into one video, so that validation never meets a film twice."""
    rng, films = np.random.default_rng(0), defaultdict(list)
    for clip in clips:
        films[clip.group].append(clip)
    videos: list[list[Recording]] = [[] for _ in range(round(len(clips) / CLIPS_PER_VIDEO))]
    for film in rng.permutation(list(films)):
        min(videos, key=len).extend(films[film])
    return [[video[n] for n in rng.permutation(len(video))] for video in videos]


def _write_video(path: Path, clips: list[Recording]) -> list[int]:
    """Returns each clip's number of frames."""
    lengths = [0] * len(clips)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", rate=RATE, options={"crf": "16", "preset": "veryfast"})
        stream.width, stream.height = SIZE
        stream.codec_context.thread_count = 1  # the same bytes on any number of cores
        for n, clip in enumerate(clips):
            with av.open(str(clip.path)) as source:
                for frame in source.decode(video=0):
                    pixels = frame.to_ndarray(width=SIZE[0], height=SIZE[1], format="yuv420p")
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="yuv420p")))
                    lengths[n] += 1
        video.mux(stream.encode())
    return lengths


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="with train.csv, test.csv and boxes.csv.gz")
    parser.add_argument("folder", type=Path)
    splice(**vars(parser.parse_args()))
