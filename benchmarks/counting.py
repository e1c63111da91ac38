"""Audits on real recordings, with the truth answering: python -m benchmarks.counting FOLDER...

Each FOLDER holds train.csv and test.csv. A model learns from all labels, or from five examples of
each, and searches the test files. Each audit then draws its stretches, as `unburst audit` does.
The task `useless` moves the detections of `five` to other times, where they tell nothing.

error     is the root mean square of a label's relative error, over the audits and labels.
even      is the same for as many stretches, drawn evenly and with no model. It is exact.
held      is the share of the 95% intervals that hold the true count.
"""

import argparse
import contextlib
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import unburst
from unburst import cli
from unburst.counting import AuditSample
from unburst.counting.record import SearchRecord, open_for_counting
from unburst.counting.sample import Partition
from unburst.counting.verdicts import marked_events, said_of
from unburst.datasets import Detection, Event, Recording

from .examples import read_truth, save_manifest, unlabelled
from .field import set_trials

TASKS = ("all", "five", "useless")
COLUMNS = (
    *("Set", "Labels", "Stretches", "True", "Found", "Error", "Even", "Ratio", "Worst label"),
    *("Bias", "Held", "Worst label", "Width"),
)


def search(folder: Path, task: str, found: Path) -> None:
    """Train and predict, with the commands and no options but a missing rate."""
    [trial] = set_trials(folder, task, draws=1)
    rate = ["--rate", str(trial.rate)] if trial.rate else []
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        train, model = Path(scratch, "train.csv"), str(Path(scratch, "model.unburst"))
        save_manifest(trial.train, train, trial.axes)
        files = [each.name for each in trial.truth]
        for command in (
            ["train", str(train), "-o", model],
            ["predict", model, *files, "-o", str(found)],
        ):
            if status := cli.main([*command, *rate]):
                raise SystemExit(status)


def displaced(record: SearchRecord) -> SearchRecord:
    """With all files laid end to end in a circle, every detection moves on by 0.382 of it."""
    starts = np.cumsum([0, *(file.end - file.start for file in record.files)])
    zeros = {str(file.path): starts[n] - file.start for n, file in enumerate(record.files)}
    moved = []
    for path, label, start, end, score in (each[:5] for each in record.detections):
        place = (zeros[path] + start + 0.382 * starts[-1]) % starts[-1]
        path = str(record.files[np.searchsorted(starts, place, side="right") - 1].path)
        new_start = place - zeros[path]
        moved.append(Detection(path, label, new_start, new_start + end - start, score))
    return record._replace(detections=moved)


def answer(sample: AuditSample, truth: Sequence[Recording]) -> list[Recording]:
    """The sample's stretches as complete, with the true events whose middles lie in them."""
    known, answers = {each.name: each for each in truth}, dict[str, Recording]()
    for path, (start, end), *_ in sample.stretches:
        said = answers.setdefault(path, unlabelled(known[path]))
        said.complete.append(Event("", start, end))
        middles = ((e, round(sum(e.window) / 2, 9)) for e in known[path].events)
        said.events += [event for event, middle in middles if start <= middle < end]
    return list(answers.values())


def play(record: SearchRecord, truth: Sequence[Recording], audits: int, size: int) -> list[str]:
    """The cells of one row of the table."""
    events = marked_events(said_of(truth, record), record)
    labels, true = np.unique([each.label for each in events], return_counts=True)
    results = []
    for seed in range(audits):
        sample = unburst.audit(record, size=size, seed=seed)
        table = unburst.count(record, answer(sample, truth), audit=sample).table
        results.append(table.set_index("label").loc[labels, ["estimate", "low", "high"]])
    estimate, low, high = np.transpose(results, (2, 0, 1)) / true
    error, held = np.mean((estimate - 1) ** 2, axis=0), np.mean((low <= 1) & (high >= 1), axis=0)

    partition = Partition(record, sample.length)
    homes, whole = partition.stretch_of(events), partition.size
    counts = [np.bincount(homes, [e.label == label for e in events], whole) for label in labels]
    even = whole * (whole - size) / size * np.var(counts, axis=1, ddof=1) / true**2
    return [
        f"{whole} of {sample.length:g} s",
        *(f"{number}" for number in (true.sum(), len(record.detections))),
        *(f"{np.sqrt(squares.mean()):.0%}" for squares in (error, even)),
        *(f"{np.sqrt(ratio):.2f}" for ratio in (error.mean() / even.mean(), max(error / even))),
        f"{np.mean(estimate - 1):+.1%}",
        *(f"{share:.1%}" for share in (held.mean(), held.min())),
        f"{np.mean(high - low):.0%}",
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--audits", type=int, default=200)
    parser.add_argument("--size", type=int, default=40, help="stretches in each audit")
    parser.add_argument("--keep", type=Path, help="a folder for the detections, which are reused")
    options = parser.parse_args(arguments)
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with tempfile.TemporaryDirectory() as scratch:
        kept = options.keep or Path(scratch)
        kept.mkdir(parents=True, exist_ok=True)
        for folder in options.folders:
            for task in options.tasks:
                trained_on = "five" if task == "useless" else task
                if not (found := kept / f"{folder.name}-{trained_on}.csv").exists():
                    search(folder, trained_on, found)
                record, truth = open_for_counting(found), read_truth(folder / "test.csv")
                if task == "useless":
                    record = displaced(record)
                cells = play(record, truth, options.audits, options.size)
                print(f"| {' | '.join([folder.name, task, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
