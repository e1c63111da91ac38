"""The models of format 4 in tests/models: what each was trained on, and what it is tested on.

Version 0.1.0 (commit 1fe55db) made them, and their results, by running this file with `tests` on
its path. They stand for the models that users have saved, so a later version must not remake them.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from marked_inputs import KINDS, LABELS, Mark

import unburst

MODELS = Path(__file__).parents[1] / "models"
_SMALL = {"components": 4, "dimensions": 8}
_TEST_SEED = 99


class Events(NamedTuple):
    """Two labels take turns, with pauses of twice their length."""

    kind: str
    length: int  # of a short event, in frames or pixels
    settings: dict = _SMALL
    files: int = 3
    count: int = 8  # in each training file
    labelled: int | None = None  # how many of those have a verdict, if not all are listed
    longest: int = 1  # the test file's last event is so many times the usual length

    def train(self, folder):
        kind, rows = KINDS[self.kind], []
        for seed in range(self.files):
            path, marks = self._write(folder / f"train{seed}", seed, self.count, 1)
            verdict = {"verdict": "yes"} if self.labelled else {}
            rows += [kind.row(path, mark) | verdict for mark in marks[: self.labelled]]
        manifest = kind.write_manifest(folder / "train.csv", rows)
        return unburst.Localizer(**self.settings).fit(manifest, **kind.reading)

    def results(self, model, folder):
        path, _ = self._write(folder / "test", _TEST_SEED, min(self.count, 6), self.longest)
        found = model.predict(path, all_candidates=True, **KINDS[self.kind].reading)
        rows = [[each.label, *each.window, each.score] for each in found]
        return {"threshold": model.threshold, "candidates": rows}

    def _write(self, stem, seed, count, longest):
        rng, kind = np.random.default_rng(seed), KINDS[self.kind]
        marks, now = [], self.length
        for number in range(count):
            length = int(rng.integers(self.length, 1.5 * self.length))
            length *= longest if number == count - 1 else 1
            left, top = rng.integers(0, 32, 2).tolist()
            window = {
                "t": (now, now + length),
                "xy": (now, top, now + length, top + length),
                "txy": (now, left, top, now + length, left + 32, top + 32),
            }
            marks.append(Mark(2 * (number % 2), window[kind.axes]))
            now += length + 2 * self.length
        extent = {"t": (now,), "xy": (now, 32 + 2 * self.length), "txy": (now, 64, 64)}
        return kind.write(stem, seed, extent[kind.axes], marks), marks


class Classes(NamedTuple):
    """Each file is filled by one event."""

    kind: str
    extent: tuple[int, ...]

    def train(self, folder):
        return unburst.Classifier(**_SMALL).fit(*self._write(folder, range(12)))

    def results(self, model, folder):
        paths, _ = self._write(folder, range(_TEST_SEED, _TEST_SEED + 3))
        found = model.classify(paths, all_candidates=True)
        rows = [[each.label, int(Path(each.path).stem), each.score] for each in found]
        return {"candidates": rows}

    def _write(self, folder, seeds):
        whole = (0,) * len(self.extent) + self.extent
        paths = [
            KINDS[self.kind].write(folder / str(seed), seed, self.extent, [Mark(seed % 3, whole)])
            for seed in seeds
        ]
        return paths, [LABELS[seed % 3] for seed in seeds]


# The long events of "sound" and "sensors" are joined from pieces. Both poses have trees, and the
# brief events of "pose" give it seven parts. "wide-table" has chosen channels without trees.
CASES = {
    "sound": Events("sound", 600, longest=3),
    "sensors": Events("sensors", 40, longest=3),
    "pose": Events("pose", 5, count=40),
    "two-animals": Events("two animals", 30),
    "wide-table": Events("wide table", 30),
    "video": Events("video", 20, count=4),
    "boxes": Events("photos", 40, files=6, count=2),
    "boxes-in-time": Events("boxes in time", 20, count=4),
    "descriptors": Events("descriptors", 20),
    "few-examples": Events("sensors", 40, count=12, labelled=2),
    "preset": Events("sensors", 40, _SMALL | {"preset": "oneata"}),
    "sound-classes": Classes("sound", (4000,)),
    "sequence-classes": Classes("sensors", (100,)),
    "image-classes": Classes("photos", (64, 64)),
    "video-classes": Classes("video", (24,)),
}


def store(name):
    path = MODELS / f"format4-{name}.unburst"
    with tempfile.TemporaryDirectory() as folder:
        CASES[name].train(Path(folder)).save(path)
        results = CASES[name].results(unburst.load(path), Path(folder))
    text = json.dumps(results).replace('["', '\n["')
    path.with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        store(name)
