"""`predict` on one long sound and one long video: one thread or Dask worker against two.

    python -m benchmarks.one_long_file [--minutes 4] [--workers 2] [MODEL FILE ...]

Without models and files they are generated. The descriptor cache is off, and a first run has loaded
the kernels. The workers are processes on this machine, with one thread each.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
from distributed import LocalCluster

import unburst

from .long_recordings import write_recording
from .memory import write_video

_SIZE, _SOUND_PER_VIDEO = (96, 72), 30


def generated(folder: Path, minutes: float) -> Iterator[tuple[unburst.Localizer, Path]]:
    write_recording(short := folder / "short.wav", 3, 0)
    events = [("tone", 60 * n + 20, 60 * n + 22) for n in range(3)]
    write_recording(long := folder / "long.wav", round(_SOUND_PER_VIDEO * minutes), 1)
    yield unburst.Localizer().fit([short], [events]), long
    rows = write_video(folder / "short.mp4", 30, _SIZE, ["right", "down"])
    (manifest := folder / "train.csv").write_text("\n".join(["path,label,start,end", *rows]))
    write_video(long := folder / "long.mp4", 60 * minutes, _SIZE, ["right", "down"])
    yield unburst.Localizer().fit(manifest), long


@contextmanager
def on_cluster(workers: int) -> Iterator[None]:
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **here) as cluster,
        unburst.running(scheduler=cluster.scheduler_address),
    ):
        yield


def timed(localizer: unburst.Localizer, path: Path) -> tuple[float, list[object]]:
    start = time.perf_counter()
    found = localizer.predict(path, all_candidates=True)
    return time.perf_counter() - start, list(found)


def compare(cases: list[tuple[unburst.Localizer, Path]], workers: int) -> None:
    print(f"| File | On | Seconds on 1 | On {workers} | Times as fast |\n|---|---|--:|--:|--:|")
    with unburst.running(jobs=workers):
        expected = [timed(*case)[1] for case in cases]
    for name, using in (("threads", lambda n: unburst.running(jobs=n)), ("workers", on_cluster)):
        runs = []
        for count in (1, workers):
            with using(count):
                for case in cases * (name == "workers"):  # new processes load their kernels
                    timed(*case)
                runs.append([timed(*case) for case in cases])
        for (_, path), right, (one, a), (many, b) in zip(cases, expected, *runs, strict=True):
            if not a == b == right:
                raise SystemExit(f"{path.name}: the detections differ on {name}")
            print(f"| {path.name} | {name} | {one:.1f} | {many:.1f} | {one / many:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.one_long_file")
    parser.add_argument("given", nargs="*", type=Path, metavar="MODEL FILE")
    parser.add_argument("--minutes", type=float, default=4, help="of video; sound is 30 times that")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    os.environ |= {"UNBURST_CACHE": "off", "OPENCV_FOR_THREADS_NUM": "1"}  # for the workers too
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        models = map(unburst.load, options.given[::2])
        cases = list(zip(models, options.given[1::2], strict=True))
        compare(cases or list(generated(Path(folder), options.minutes)), options.workers)


if __name__ == "__main__":
    main()
