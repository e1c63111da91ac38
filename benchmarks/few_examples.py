"""From a few examples through rounds of review: python -m benchmarks.few_examples FOLDER

FOLDER holds train.csv and test.csv. The training truth answers for the person who reviews, with
yes or no alone: it moves no end and relabels nothing. For field recordings, give
`--rounds 2 --each-label --iou 0.3`.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from unburst import Localizer
from unburst.datasets import Recording, read_dataset
from unburst.datasets.annotations import ANNOTATION_TYPES, WINDOW_COLUMNS, Axes, Found
from unburst.metrics import overlaps
from unburst.review.ordering import review_order

from .examples import draw_examples, read_truth, save_manifest, unlabelled
from .scoring import score

VERDICTS = 30  # in each round


class Rules(NamedTuple):
    rounds: int = 0
    each_label: bool = False  # whether a round has so many verdicts for each label, or in all
    iou: float = 0.5  # of a hit, and of a yes
    rate: float | None = None


def play(folder: Path, first: Path, scratch: Path, rules: Rules) -> None:
    truth, test = (read_truth(folder / f"{part}.csv") for part in ("train", "test"))
    manifests, verdicts, accepted = [first], 0, "none"
    columns = "Verdicts", "Yes in this round", f"Mean AP at IoU {rules.iou}", "F1", "Best F1"
    print(f"| {' | '.join(columns)} | CPU seconds to train |\n" + "|---" * 6 + "|")
    for done in range(rules.rounds + 1):
        began = time.process_time()
        localizer = Localizer().fit(manifests, rate=rules.rate)
        seconds = time.process_time() - began
        tested = localizer.predict([each.name for each in test], rules.rate, all_candidates=True)
        shares = score(tested, test, localizer.threshold, rules.iou)
        figures = " | ".join(f"{100 * share:.1f}" for share in shares)
        print(f"| {verdicts} | {accepted} | {figures} | {seconds:.0f} |", flush=True)
        if done == rules.rounds:
            break
        found = localizer.predict([each.name for each in truth], rules.rate, near_misses=True)
        ordered = review_order(found, localizer.threshold, read_dataset(manifests).recordings)
        asked = first_questions(ordered, rules.each_label)
        answers = answer(asked, truth, localizer.axes, rules.iou)
        verdicts, accepted = verdicts + len(asked), _yes_counts(asked, answers)
        if asked:
            manifests.append(save_manifest(answers, scratch / f"round{done}.csv", localizer.axes))


def first_questions(ordered: Sequence[Found], each_label: bool) -> list[Found]:
    if not each_label:
        return list(ordered[:VERDICTS])
    labels = sorted({each.label for each in ordered})
    by_label = ([each for each in ordered if each.label == label] for label in labels)
    return [each for its in by_label for each in its[:VERDICTS]]


def answer(
    asked: Sequence[Found], truth: Sequence[Recording], axes: Axes, iou: float
) -> list[Recording]:
    """The recordings that were asked about, with only these verdicts."""
    known, answers = {each.name: each for each in truth}, dict[str, Recording]()
    for found in asked:
        recording = answers.setdefault(found.path, unlabelled(known[found.path]))
        events = [event.window for event in known[found.path].events if event.label == found.label]
        is_hit = (overlaps([found.window], events) >= iou).any()
        ends = dict(zip(WINDOW_COLUMNS[axes], found.window, strict=True))
        rows = recording.events if is_hit else recording.rejected
        rows.append(ANNOTATION_TYPES[axes](found.label, **ends))
    return list(answers.values())


def _yes_counts(asked: Sequence[Found], answers: Sequence[Recording]) -> str:
    yes = Counter(event.label for each in answers for event in each.events)
    totals = sorted(Counter(each.label for each in asked).items())
    return ", ".join(f"{label} {yes[label]} of {total}" for label, total in totals) or "none"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=Path, help="a manifest, in place of drawn examples")
    parser.add_argument("--examples", type=int, default=5, help="of each label")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="one for each draw")
    parser.add_argument("--rounds", type=int, default=0, help=f"of {VERDICTS} verdicts")
    parser.add_argument("--each-label", action="store_true", help="so many for each label")
    parser.add_argument("--iou", type=float, default=0.5, help="of a hit, and of a yes")
    parser.add_argument("--rate", type=float)
    given = parser.parse_args(arguments)
    rules = Rules(given.rounds, given.each_label, given.iou, given.rate)
    train = given.folder / "train.csv"
    truth, axes = read_truth(train), read_dataset(train).axes or "t"
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            drawn = draw_examples(truth, given.examples, seed)
            first = given.first or save_manifest(drawn, Path(scratch, "first.csv"), axes)
            play(given.folder, first, Path(scratch), rules)


if __name__ == "__main__":
    main()
