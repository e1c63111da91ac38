"""What each stage of the Localizer gains: python -m benchmarks.stages DATA

DATA holds `field`, and the other sets with train.csv and test.csv. Each stage is switched off in
turn. A cell is the mean AP with the stage, less that without it, at the IoUs 0.3 / 0.7. The stages
of detection are switched off in the trained model, and for the others it is trained again.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from unburst import Localizer
from unburst.localization.candidates import Candidates
from unburst.localization.detect.detector import TwoStages
from unburst.localization.detect.join import Joining
from unburst.localization.view import View
from unburst.reference.types import Floats

from .examples import read_truth, save_manifest
from .field import SETS, Trial, photo_trials, set_trials
from .scoring import mean_ap

IOUS = 0.3, 0.7
OTHER_SETS = ("finch", "hapt", "mice", "kth", "raccoon")
_TRAIN, _DETECT = "unburst.localization.train", "unburst.localization.detect"


class Stage(NamedTuple):
    is_in: Callable[[Trial, Sequence[View]], bool]  # whether it has any part in this model
    off: Callable[[], AbstractContextManager[Any]] = nullcontext  # while it trains or searches
    trains: bool = False
    without: Callable[[View], View] = lambda view: view


def _searches_windows(_: Trial, views: Sequence[View]) -> bool:
    return isinstance(views[0].detector, TwoStages)


def _unrefined(view: View) -> View:
    assert isinstance(view.detector, TwoStages)
    return replace(view, detector=replace(view.detector, refiner=None))


def _stay(rescorer: Any, table: Any, starts: Candidates, limits: Any) -> Candidates:
    return starts


STAGES = {
    "templates": Stage(
        lambda _, views: views[0].encoder.picture is not None,
        lambda: patch(f"{_TRAIN}.describe.picture_units", lambda _: None),
        trains=True,
    ),
    "choosing a view": Stage(
        lambda trial, views: _searches_windows(trial, views) and views[0].extractor.fits_each_label,
        lambda: patch(f"{_TRAIN}.training.choose_view", lambda trials, _: next(trials)),
        trains=True,
    ),
    "labels apart": Stage(
        lambda _, views: len(views) > 1,
        lambda: patch(f"{_TRAIN}.plan.group_labels", lambda _, labels, bands: [labels]),
        trains=True,
    ),
    "mining": Stage(
        _searches_windows,
        lambda: patch(f"{_TRAIN}.examples.Examples.draw_mistakes", lambda *_: None),
        trains=True,
    ),
    "self-training": Stage(
        lambda trial, views: _searches_windows(trial, views) and trial.train[0].partial,
        lambda: patch(f"{_TRAIN}.mining.with_guesses", lambda corpus, *_: corpus.marks),
        trains=True,
    ),
    "climbing": Stage(_searches_windows, lambda: patch(f"{_DETECT}.rescore.Rescorer.climb", _stay)),
    "refining": Stage(
        lambda _, views: any(getattr(view.detector, "refiner", None) for view in views),
        without=_unrefined,
    ),
    "joining": Stage(
        lambda _, views: any(view.joining.gaps.any() for view in views),
        without=lambda view: replace(view, joining=Joining.never(len(view.labels))),
    ),
    "competing": Stage(
        lambda _, views: any(view.exclusive for view in views),
        without=lambda view: replace(view, exclusive=False),
    ),
}


def fit(trial: Trial) -> Localizer:
    with tempfile.TemporaryDirectory() as folder:
        manifest = save_manifest(trial.train, Path(folder, "train.csv"), trial.axes)
        return Localizer().fit(manifest, rate=trial.rate)


def tested(localizer: Localizer, trial: Trial) -> Floats:
    """The mean AP in percent, at each of IOUS."""
    found = localizer.predict([each.name for each in trial.truth], trial.rate, all_candidates=True)
    return np.array([100 * mean_ap(found, trial.truth, iou) for iou in IOUS])


def gains(trial: Trial) -> tuple[Floats, dict[str, Floats]]:
    """The AP with all stages, and the gain of each that has a part."""
    localizer = fit(trial)
    model, full = localizer.model, tested(localizer, trial)
    by_stage: dict[str, Floats] = {}
    for name, stage in STAGES.items():
        if stage.is_in(trial, model.views):
            localizer.model_ = replace(model, views=tuple(map(stage.without, model.views)))
            with stage.off():
                by_stage[name] = full - tested(fit(trial) if stage.trains else localizer, trial)
    return full, by_stage


def trials(data: Path) -> Iterator[tuple[str, Trial]]:
    """Those from five examples have one draw."""
    for task in ("all", "five"):
        for name in SETS:
            yield f"{name}, {task}", set_trials(data / "field" / name, task, 1)[0]
    for photo in read_truth(data / "field" / "counting" / "all.csv"):
        yield f"counting {photo.path.stem}", photo_trials(photo, 1)[0]
    for name in OTHER_SETS:
        [trial] = set_trials(data / name, "all", 1)
        yield name, trial._replace(axes="xy") if name == "raccoon" else trial


def main(data: Path, only: Sequence[str]) -> None:
    print(f"| Set | With all | {' | '.join(STAGES)} |\n" + "|---" * (len(STAGES) + 2) + "|")
    rows = []
    for name, trial in trials(data):
        if any(word in name for word in only):
            full, by_stage = gains(trial)
            rows.append(by_stage)
            cells = (_cell(by_stage[each], "+") if each in by_stage else "" for each in STAGES)
            print(f"| {name} | {_cell(full)} | {' | '.join(cells)} |", flush=True)
    columns = ([row[each] for row in rows if each in row] for each in STAGES)
    means = (_cell(np.mean(its, axis=0), "+", 1) if its else "" for its in columns)
    print(f"| Mean | | {' | '.join(means)} |")


def _cell(figures: Floats, sign: str = "", decimals: int = 0) -> str:
    return " / ".join(f"{each:{sign}z.{decimals}f}" for each in figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="rows whose names hold these")
    main(**vars(parser.parse_args()))
