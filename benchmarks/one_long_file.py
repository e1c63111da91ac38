"""`predict` on one long sound and one long video: one core or Dask worker against two.

    python -m benchmarks.one_long_file [--minutes 15] [--workers 2] [MODEL FILE ...]

Without models and files they are generated. The descriptor cache is off, and a first run has loaded
the kernels. The workers are processes on this machine, with one thread each.
"""

import argparse
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from distributed import LocalCluster

import unburst
from unburst.runtime.workers import spread

from .long_recordings import write_recording
from .memory import write_video

_SIZE, _SOUND_PER_VIDEO = (96, 72), 50


class Case(NamedTuple):
    localizer: Any
    path: Path
    warm_up: Path


def generated(folder: Path, minutes: float) -> Iterator[Case]:
    write_recording(short := folder / "short.wav", 3, 0)
    events = [("tone", 60 * n + 20, 60 * n + 22) for n in range(3)]
    write_recording(long := folder / "long.wav", round(_SOUND_PER_VIDEO * minutes), 1)
    yield Case(unburst.Localizer().fit([short], [events]), long, short)
    rows = write_video(short := folder / "short.mp4", 20, _SIZE, ["right", "down"])
    (manifest := folder / "train.csv").write_text("\n".join(["path,label,start,end", *rows]))
    write_video(long := folder / "long.mp4", 60 * minutes, _SIZE, ["right", "down"])
    yield Case(unburst.Localizer().fit(manifest), long, short)


@contextmanager
def on_cluster(workers: int) -> Iterator[None]:
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.FATAL}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **here) as cluster,
        unburst.running(scheduler=cluster.scheduler_address),
    ):
        yield


def timed(case: Case, count: int) -> tuple[float, list[object]]:
    list(spread(case.localizer.predict, [case.warm_up] * count, ["warm-up"] * count))
    start = time.perf_counter()
    found = case.localizer.predict(case.path, all_candidates=True)
    return time.perf_counter() - start, list(found)


def compare(cases: list[Case], workers: int) -> None:
    print(f"| File | On | Seconds on 1 | On {workers} | Times as fast |\n|---|---|--:|--:|--:|")
    expected: dict[Path, list[object]] = {}
    for name, using in (("cores", lambda n: unburst.running(jobs=n)), ("workers", on_cluster)):
        runs = []
        for count in (1, workers):
            with using(count):
                runs.append([timed(case, count) for case in cases])
        for (_, path, _), (one, first), (many, second) in zip(cases, *runs, strict=True):
            if not expected.setdefault(path, first) == first == second:
                raise SystemExit(f"{path.name}: the detections differ on {name}")
            print(f"| {path.name} | {name} | {one:.1f} | {many:.1f} | {one / many:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.one_long_file")
    parser.add_argument("given", nargs="*", type=Path, metavar="MODEL FILE")
    parser.add_argument(
        "--minutes", type=float, default=15, help="of video; sound is 50 times that"
    )
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    os.environ |= {"UNBURST_CACHE": "off", "OPENCV_FOR_THREADS_NUM": "1"}  # for the workers too
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        pairs = zip(options.given[::2], options.given[1::2], strict=True)
        cases = [Case(unburst.load(model), path, path) for model, path in pairs]
        compare(cases or list(generated(Path(folder), options.minutes)), options.workers)


if __name__ == "__main__":
    main()
