"""Events in field recordings, beside two rivals: python -m benchmarks.field DATA

DATA holds a folder for each set, with train.csv and test.csv, and counting/all.csv. A hit has an
IoU of 0.3. The figures are the mean AP, and the F1 over all events at the method's own threshold.

all       learns from train.csv.
five      learns from five random events of each label. The other files are listed, unlabelled.
counting  learns from five boxes of a photo, and is scored on that whole photo.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from unburst import Localizer
from unburst.datasets import Recording
from unburst.datasets.annotations import Axes, Found

from .examples import draw_examples, read_truth, save_manifest, unlabelled
from .rivals import views
from .rivals.boosted_frames import boost_frames
from .rivals.photo_templates import match_boxes
from .rivals.templates import match_templates
from .scoring import Figures, mean_figures, score

SETS = ("birds", "soundscape", "bats", "fly", "quakes", "ecg", "rats")
RATES = {"rats": 30.0, "mice": 25.0}  # which their files do not state
EXAMPLES = 5
TITLES = {"all": "All labels", "five": "Five examples", "counting": "Counting from five boxes"}


class Trial(NamedTuple):
    train: list[Recording]
    truth: list[Recording]  # of the files that are searched
    axes: Axes = "t"
    rate: float | None = None

    @property
    def test(self) -> list[Recording]:
        return [unlabelled(each) for each in self.truth]


Method: TypeAlias = Callable[[Trial], tuple[Sequence[Found], float]]  # candidates, and a threshold


def run_unburst(trial: Trial) -> tuple[Sequence[Found], float]:
    with tempfile.TemporaryDirectory() as folder:
        manifest = save_manifest(trial.train, Path(folder, "train.csv"), trial.axes)
        localizer = Localizer().fit(manifest, rate=trial.rate)
    files = [each.name for each in trial.test]
    return localizer.predict(files, trial.rate, all_candidates=True), localizer.threshold


def run_templates(trial: Trial) -> tuple[Sequence[Found], float]:
    if trial.axes == "xy":
        return match_boxes(*trial.train), 0.0
    return match_templates(trial.train, trial.test, trial.rate), 0.0


def run_boosting(trial: Trial) -> tuple[Sequence[Found], float]:
    return boost_frames(trial.train, trial.test, trial.rate), 0.0


METHODS: dict[str, Method] = {
    "unburst": run_unburst,
    "templates": run_templates,
    "boosting": run_boosting,
}


def set_trials(folder: Path, task: str, draws: int, score_on: str = "test") -> list[Trial]:
    train, truth = read_truth(folder / "train.csv"), read_truth(folder / f"{score_on}.csv")
    rate = RATES.get(folder.name)
    if task == "all":
        return [Trial(train, truth, "t", rate)]
    return [Trial(draw_examples(train, EXAMPLES, seed), truth, "t", rate) for seed in range(draws)]


def photo_trials(photo: Recording, draws: int) -> list[Trial]:
    return [Trial(draw_examples([photo], EXAMPLES, seed), [photo], "xy") for seed in range(draws)]


def measure(method: Method, trials: Sequence[Trial]) -> Figures:
    """The mean over the trials."""
    figures = []
    for trial in trials:
        candidates, threshold = method(trial)
        figures.append(score(candidates, trial.truth, threshold))
    views.forget()
    return mean_figures(figures)


def print_table(title: str, columns: dict[str, list[Trial]], methods: Sequence[str]) -> None:
    """Each cell is printed as soon as it is known."""
    print(f"| {title}: AP / F1 | {' | '.join(columns)} | Mean | CPU seconds |")
    print("|---" * (len(columns) + 3) + "|")
    for name in methods:
        print(f"| {name} |", end="", flush=True)
        began, row = time.process_time(), []
        for trials in columns.values():
            row.append(measure(METHODS[name], trials))
            print(f" {row[-1]} |", end="", flush=True)
        print(f" {mean_figures(row)} | {time.process_time() - began:.0f} |", flush=True)
    print()


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    for task in options.tasks:
        if task == "counting":
            photos = read_truth(options.data / "counting" / "all.csv")
            columns = {each.path.stem: photo_trials(each, options.draws) for each in photos}
            methods = [name for name in options.methods if name != "boosting"]
        else:
            how = task, options.draws, options.score_on
            columns = {name: set_trials(options.data / name, *how) for name in options.sets}
            methods = options.methods
        print_table(TITLES[task], columns, methods)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS, help="folders in DATA")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--tasks", nargs="+", choices=TITLES)
    parser.add_argument("--draws", type=int, default=3, help="of the five examples")
    parser.add_argument(
        "--score-on",
        choices=("test", "train"),
        default="test",
        help="train scores five examples on all the labels of train.csv, and never reads test.csv",
    )
    options = parser.parse_args(arguments)
    possible = [task for task in TITLES if task != "all" or options.score_on == "test"]
    options.tasks = options.tasks or possible
    if not set(options.tasks) <= set(possible):
        parser.error("--score-on train would score the task all on what it has learned")
    if options.draws < 1:
        parser.error("--draws must be at least 1")
    return options


if __name__ == "__main__":
    main()
