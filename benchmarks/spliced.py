"""AP on the videos of `benchmarks.splice`: python -m benchmarks.spliced FOLDER"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from unburst import Localizer
from unburst.datasets import read_annotations
from unburst.datasets.annotations import Found, Recording, found_at
from unburst.metrics import OVERLAPS, evaluate


def report(folder: Path, network: str | None) -> None:
    train, test = (_recordings(folder, part, "boxes") for part in ("train", "test"))
    in_time = _recordings(folder, "test", "time")
    print(f"| Spliced J-HMDB | Model | {' | '.join(f'AP at {iou}' for iou in OVERLAPS)} |")
    print("|---" * (2 + len(OVERLAPS)) + "|")
    models = {"The paper's recipe": Localizer(preset="oneata"), "Two stages": Localizer()}
    if network:
        models["Two stages and the network"] = Localizer(network=network)
    for name, localizer in models.items():
        found = _candidates(folder, "time", localizer)
        _print_row("Time", name, found, in_time)
        _print_row("Space-time", f"{name} in time, with the mean box", _boxed(found, train), test)
    _print_row("Space-time", "Two stages", _candidates(folder, "boxes", Localizer()), test)


def _recordings(folder: Path, part: str, kind: str) -> list[Recording]:
    return read_annotations(folder / f"{part}-{kind}.csv", "test").recordings


def _candidates(folder: Path, kind: str, localizer: Localizer) -> list[Found]:
    localizer.set_params(progress=True).fit(folder / f"train-{kind}.csv")
    return localizer.predict(folder / f"test-{kind}.csv", all_candidates=True)


def _boxed(intervals: list[Found], train: list[Recording]) -> Iterable[Found]:
    """Each with the mean of its label's training boxes."""
    by_label = defaultdict(list)
    for event in (event for recording in train for event in recording.events):
        by_label[event.label].append(event.window)
    means = {label: np.mean(windows, axis=0) for label, windows in by_label.items()}
    for found in intervals:
        window = means[found.label].copy()
        window[::3] = found.window
        yield found_at("txy", found.path, found.label, window.tolist(), found.score)


def _print_row(task: str, model: str, found: Iterable[Found], truth: Sequence[Recording]) -> None:
    figures = " | ".join(f"{100 * ap:.1f}" for ap in evaluate(found, truth).mean_ap.values())
    print(f"| {task} | {model} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--network", metavar="NAME", help="adds a model that uses it")
    report(**vars(parser.parse_args()))
