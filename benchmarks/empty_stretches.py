"""Three ways to learn that a stretch holds no event.

    python -m benchmarks.empty_stretches MODEL FILE

Each sums the cells, and asks whether any window reaches the first stage's floor.
`predict` uses the scan. The two bounds would lose no window, but their time comes on top of the
scan's wherever they fail to drop the stretch.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import unburst
from unburst import fast
from unburst.datasets.reading import Reading
from unburst.features.describing import describe
from unburst.localization.detect.detector import TwoStages
from unburst.localization.detect.propose import FLOOR, SPACING
from unburst.localization.encoder import CellTable
from unburst.localization.limits import all_windows
from unburst.media.opening import open_file
from unburst.reference.types import Floats

Best = Callable[[TwoStages, CellTable], list[float]]  # each label's, without the bias


def cell_sums(detector: TwoStages, table: CellTable) -> Floats:
    """(cells, 2 + C, K): mass, sqnorm, and each label's score."""
    rows = table.rows_under(detector.limits.largest)
    return table.cell_columns(rows, detector.proposer.w)[1:, 0, 0]


def by_scan(detector: TwoStages, table: CellTable) -> list[float]:
    score, best = detector.proposer.scorer(table, detector.limits), -np.inf
    for windows, allowed in all_windows(detector.limits, table.shape, table.core, SPACING[1]):
        best = np.maximum(best, score(windows, allowed).max(axis=0))
    return list(np.broadcast_to(best, detector.proposer.bias.shape))


def by_branch_and_bound(detector: TwoStages, table: CellTable) -> list[float]:
    cells = cell_sums(detector, table)
    mass, sqnorm, *scores = cells.swapaxes(0, 1)
    best = []
    for score, least, most in zip(scores, *detector.limits.within((len(cells),))[:2], strict=True):
        found = fast.search(
            mass, score, sqnorm, min_size=least, max_size=most, method="branch_and_bound"
        )
        best.append(float(found[-1].max(initial=-np.inf)))
    return best


def by_a_number_for_each_cell(detector: TwoStages, table: CellTable) -> list[float]:
    """The first bound of docs/theory/search.md."""
    cells = cell_sums(detector, table)
    promise = (cells[:, 2:].clip(0) ** 2 / cells[:, 1:2].clip(1e-300)).sum(axis=2)
    longest = detector.limits.largest[:, 0]
    sums = (np.convolve(its, np.ones(n)) for its, n in zip(promise.T, longest, strict=True))
    return [float(np.sqrt(its.max())) for its in sums]


WAYS: dict[str, Best] = {
    "The scan": by_scan,
    "Branch-and-bound": by_branch_and_bound,
    "A number for each cell": by_a_number_for_each_cell,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.empty_stretches")
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path, help="a sound or a table")
    options = parser.parse_args()
    localizer, stretches = unburst.load(options.model), 0
    seconds, empty = dict.fromkeys(WAYS, 0.0), dict.fromkeys(WAYS, 0)
    assert isinstance(localizer, unburst.Localizer)
    with unburst.running(jobs=1):
        for _ in range(2):  # the first loads the kernels
            start = time.process_time()
            localizer.predict(options.file)
            whole = time.process_time() - start
        for view in localizer.model.views:
            detector = view.detector
            assert isinstance(detector, TwoStages)
            media = open_file(options.file, view.extractor.kind, view.extractor.reading(Reading()))
            for table in view.tables(media, describe(view.extractor, media)):
                for name, way in WAYS.items():
                    if not stretches:
                        way(detector, table)
                    start = time.process_time()
                    best = way(detector, table) + detector.proposer.bias
                    seconds[name] += time.process_time() - start
                    empty[name] += bool((best < FLOOR[1]).all())
                stretches += 1
    print(
        "| Way | Stretches that it finds empty | Its time, as a share of `predict` |\n|---|--:|--:|"
    )
    for name in WAYS:
        print(f"| {name} | {empty[name] / stretches:.0%} | {seconds[name] / whole:.0%} |")


if __name__ == "__main__":
    main()
