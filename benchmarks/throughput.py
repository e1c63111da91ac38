"""How much `predict` searches in a minute of CPU time, for each kind of input.

    python -m benchmarks.throughput DATA [--sets hapt kth] [--keep FOLDER]

Each set's model has all its labels, and searches the set's test files with no cache. Start-up is
not counted. The floor is the time that opening and decoding the same files takes.
"""

import argparse
import os
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable
from pathlib import Path

import cv2

import unburst
from unburst.datasets import read_annotations
from unburst.datasets.reading import Reading
from unburst.media.opening import open_file

_RATES = {"mice": 25.0}
_FIELD = "field/soundscape", "field/birds", "field/bats", "field/ecg"
_SETS = "finch", "hapt", *_FIELD, "mice", "kth", "raccoon"


def seconds_of(work: Callable[[], object], clock: Callable[[], float], jobs: int = 1) -> float:
    with unburst.running(jobs=jobs):
        start = clock()
        work()
        return clock() - start


def row(data: Path, name: str, folder: Path) -> str:
    rate, model = _RATES.get(name), folder / f"{Path(name).name}.unburst"
    if not model.exists():
        unburst.Localizer().fit(data / name / "train.csv", rate=rate).save(model)
    localizer = unburst.load(model)
    assert isinstance(localizer, unburst.Localizer)
    paths = [each.path for each in read_annotations(data / name / "test.csv", "test").recordings]
    kind, durations = localizer.model.extractor.kind, list[float]()

    def read() -> None:
        for path in paths:
            media = open_file(path, kind, Reading(rate))
            deque(media.chunks(), maxlen=0)
            durations.append(media.duration)

    def search() -> None:
        localizer.predict(paths, rate)

    localizer.predict(paths[:1], rate)  # which loads the kernels
    floor, cpu = seconds_of(read, time.process_time), seconds_of(search, time.process_time)
    one, two = (seconds_of(search, time.perf_counter, jobs) for jobs in (1, 2))
    amount, unit = (len(paths), "photos") if kind == "image" else (sum(durations) / 3600, "hours")
    return (
        f"| {name} | {len(paths)} {paths[0].suffix} | {len(localizer.labels)} "
        f"| {60 * amount / cpu:.3g} {unit} | {60 * amount / floor:.3g} | {one / two:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.throughput")
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=_SETS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the models")
    options = parser.parse_args()
    os.environ["UNBURST_CACHE"] = "off"
    cv2.setNumThreads(1)
    warnings.simplefilter("ignore", unburst.InputWarning)
    print("| Set | Files | Labels | In a CPU-minute | Reading alone | Two cores against one |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.sets:
            print(row(options.data, name, options.keep or Path(temporary)), flush=True)


if __name__ == "__main__":
    main()
