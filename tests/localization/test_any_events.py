"""Training on any kind of input, with any events, may be refused clearly and must never crash."""

import math
import os
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st
from marked_inputs import KINDS, Mark

import unburst
from unburst import InputError, Localizer

EXAMPLES = max(int(os.environ.get("UNBURST_EXAMPLES", "100")) // 20, 1)  # of each kind
WHOLE = 10**9  # a size that fills any file
_EXTENTS = {  # of a file, in frames and pixels
    "sound": [(800,), (16_000,), (60_000,)],
    "video": [(20,), (60,), (150,)],
    "photos": [(40, 40), (160, 120), (300, 100)],
    "boxes in time": [(20, 48, 48), (80, 80, 48)],
}
_TABLE_EXTENTS = [(30,), (400,), (2000,)]
_SIZES = {"sound": [2, 40, 400, 3000, WHOLE]}
_USUAL_SIZES = [2, 3, 6, 20, 50, WHOLE]

pytestmark = pytest.mark.filterwarnings("ignore::unburst.InputWarning")


class Label(NamedTuple):
    size: tuple[int, ...]  # on each axis; its events are up to half as large again
    count: int  # fewer if the files have no room


class Case(NamedTuple):
    kind: str
    extent: tuple[int, ...]
    files: int
    labels: tuple[Label, ...]
    spacing: int = 4  # from one event to the next, in their sizes: at 1 they touch
    may_overlap: bool = False  # events of different labels
    verdicts: tuple[str, ...] = ()  # none if the labels are complete
    seed: int = 0


def random_case(kind, seed):
    """From a seed, since the first few cases that hypothesis builds itself are all simple."""
    choice = random.Random(f"{kind} {seed}").choice
    extent, labels = choice(_EXTENTS.get(kind, _TABLE_EXTENTS)), []
    for _ in range(choice([1, 1, 2, 3])):
        length, side = choice(_SIZES.get(kind, _USUAL_SIZES)), choice(_USUAL_SIZES)
        size = tuple(length if axis == "t" else side for axis in KINDS[kind].axes)
        labels.append(Label(size, choice([1, 2, 5, 12, 40, 200])))
    verdicts = choice([(), (), ("yes",), ("yes", "no"), ("yes", "no", "complete")])
    layout = choice([1, 2, 4, 8]), choice([False, True])
    return Case(kind, extent, choice([1, 2, 4]), tuple(labels), *layout, verdicts, seed)


def place_marks(case, rng):
    """For each file, its events. Each takes a random place on its label's grid."""
    marks = [[] for _ in range(case.files)]
    for number, label in enumerate(case.labels):
        size = np.minimum(label.size, case.extent)
        pitch = np.minimum(size * case.spacing, case.extent)
        grid = (case.files, *(case.extent // pitch))
        for place in rng.permutation(math.prod(grid))[: label.count]:
            file, *cell = np.unravel_index(place, grid)
            sides = np.minimum(size + rng.integers(size // 2 + 1), pitch)
            starts = cell * pitch + rng.integers(pitch - sides + 1)
            mark = Mark(number, (*starts.tolist(), *(starts + sides).tolist()))
            if case.may_overlap or not any(overlap(mark, other) for other in marks[file]):
                marks[file].append(mark)
    return marks


def overlap(one, other):
    axes = len(one.window) // 2
    ends = zip(one.window, one.window[axes:], other.window, other.window[axes:], strict=False)
    return all(start < its_end and its_start < end for start, end, its_start, its_end in ends)


def rows_of_file(case, path, marks, is_last):
    """With verdicts, every third event is left unlabelled, or is rejected as another label."""
    kind = KINDS[case.kind]
    if not case.verdicts:
        return [kind.row(path, mark) for mark in marks] or [{"path": path.name}]
    if is_last and "complete" in case.verdicts:
        listed = [kind.row(path, mark) | {"verdict": "yes"} for mark in marks]
        return [*listed, {"path": path.name, "verdict": "complete"}]
    rows = []
    for number, mark in enumerate(marks):
        if number % 3 < 2:
            rows.append(kind.row(path, mark) | {"verdict": "yes"})
        elif "no" in case.verdicts:
            other = mark._replace(label=(mark.label + 1) % len(case.labels))
            rows.append(kind.row(path, other) | {"verdict": "no"})
    return rows or [{"path": path.name, "verdict": ""}]


def trains(case):
    """False if it is refused. A model that was trained must search, save and load."""
    kind, rows = KINDS[case.kind], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, marks in enumerate(place_marks(case, np.random.default_rng(case.seed))):
            path = kind.write(folder / str(number), [case.seed, number], case.extent, marks)
            rows += rows_of_file(case, path, marks, is_last=number == case.files - 1)
        try:
            model = Localizer().fit(kind.write_manifest(folder / "m.csv", rows), **kind.reading)
        except InputError:
            return False
        files = [path, kind.write(folder / "empty", case.seed, case.extent, [])]
        found = model.predict(files, all_candidates=True, **kind.reading)
        for each in found:
            starts, ends = np.reshape(each.window, (2, -1))
            assert np.isfinite([*each.window, each.score]).all(), each
            assert (starts < ends).all(), each
        model.save(folder / "model.unburst")
        loaded = unburst.load(folder / "model.unburst")
        assert loaded.threshold == model.threshold
        assert loaded.predict(files, all_candidates=True, **kind.reading) == found
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_training_never_crashes(kind):
    # Shrinking a seed would not make its case simpler.
    @settings(max_examples=EXAMPLES, derandomize=True, deadline=None, phases=[Phase.generate])
    @given(st.integers(0, 2**32))
    def check(seed):
        note(case := random_case(kind, seed))
        trains(case)

    check()


@pytest.mark.parametrize(
    "case",
    [
        Case("pose", (2000,), 2, (Label((50,), 2), Label((6,), 40), Label((20,), 40)), 2, seed=26),
        Case(
            "wide table",
            (400,),
            4,
            (Label((6,), 1), Label((2,), 40), Label((50,), 1)),
            2,
            True,
            seed=22,
        ),
    ],
    ids=lambda case: case.kind,
)
def test_brief_events_in_many_channels_are_learned(case):
    assert trains(case)
