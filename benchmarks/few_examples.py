"""From a few examples through rounds of review: python -m benchmarks.few_examples FOLDER

FOLDER holds train.csv and test.csv. The training truth answers for the person who reviews, with
yes or no alone: it moves no end and relabels nothing.
"""

import argparse
import csv
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unburst import Localizer
from unburst.datasets import Dataset, read_dataset
from unburst.datasets.annotations import WINDOW_COLUMNS, Annotation, Found
from unburst.datasets.overlap import overlaps
from unburst.review.ordering import review_order

Row = tuple[Path | str, Annotation | Found, str]  # a file, a window with its label, and a verdict
_VERDICTS = 30  # in each round


def play(folder: Path, first: Path, rounds: int, scratch: Path, rate: float | None) -> None:
    truth, manifests = read_dataset(folder / "train.csv"), [first]
    files = [str(each.path.resolve()) for each in truth.recordings]
    print("| Verdicts | Mean AP at IoU 0.5 | F1 | Best F1 | CPU seconds to train |")
    print("|---" * 5 + "|")
    for done in range(rounds + 1):
        began = time.process_time()
        localizer = Localizer().fit(manifests, rate=rate)
        seconds = time.process_time() - began
        result = localizer.evaluate(folder / "test.csv", rate=rate)
        assert result.at_threshold
        shares = result.mean_ap[0.5], result.at_threshold.overall.f1, result.at_threshold.best_f1
        figures = " | ".join(f"{100 * share:.1f}" for share in shares)
        print(f"| {done * _VERDICTS} | {figures} | {seconds:.0f} |", flush=True)
        if done < rounds:
            found = localizer.predict(files, rate=rate, near_misses=True)
            asked = review_order(found, localizer.threshold, read_dataset(manifests).recordings)
            rows = [(each.path, each, _answer(each, truth)) for each in asked[:_VERDICTS]]
            manifests.append(_write(scratch / f"round{done}.csv", rows, truth))


def draw(folder: Path, examples: int, seed: int, scratch: Path) -> Path:
    """A manifest with so many random events of each label."""
    truth, by_label = read_dataset(folder / "train.csv"), defaultdict[str, list[Row]](list)
    for recording in truth.recordings:
        for event in recording.events:
            by_label[event.label].append((recording.path.resolve(), event, "yes"))
    rng = np.random.default_rng(seed)
    rows = [its[n] for its in by_label.values() for n in rng.permutation(len(its))[:examples]]
    return _write(scratch / "first.csv", rows, truth)


def _answer(found: Found, truth: Dataset) -> str:
    [recording] = (each for each in truth.recordings if each.path.samefile(found.path))
    events = [event.window for event in recording.events if event.label == found.label]
    return "yes" if (overlaps([found.window], events) >= 0.5).any() else "no"


def _write(path: Path, rows: Sequence[Row], truth: Dataset) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", *WINDOW_COLUMNS[truth.axes or "t"], "verdict"])
        writer.writerows([name, row.label, *row.window, verdict] for name, row, verdict in rows)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=Path, help="a manifest, in place of drawn examples")
    parser.add_argument("--examples", type=int, default=5, help="of each label")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="one for each draw")
    parser.add_argument("--rounds", type=int, default=0, help=f"of {_VERDICTS} verdicts")
    parser.add_argument("--rate", type=float)
    given = parser.parse_args()
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as name:
            start = given.first or draw(given.folder, given.examples, seed, Path(name))
            play(given.folder, start, given.rounds, Path(name), given.rate)
