"""The work on one folder, from its first marks to its counts. `server` offers it to the page."""

import functools
import json
import math
import os
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..counting.record import SearchRecord, open_record
from ..datasets import Recording, read_dataset
from ..datasets.annotations import LABELLED, WINDOW_COLUMNS, Axes, Dataset, window_columns
from ..datasets.columns import open_manifest, save_rows
from ..datasets.reading import Reading
from ..datasets.sources import read_source
from ..runtime.disk import temporary_path
from ..runtime.errors import InputError, collecting, warn
from ..runtime.output import write_atomically
from .folder import Folder
from .front_end import Item, as_marks, as_questions, examples_for
from .label_file import LabelFile, header_of
from .ordering import review_order
from .rounds import AUDIT, FOUND, MODEL, Rounds

if TYPE_CHECKING:
    from ..counting import CountTable

# These are the axes that can be labelled in each kind of media. The first is the default.
_TASKS: dict[str, tuple[Axes | None, ...]] = {
    "sound": ("t", None),
    "sequence": ("t", None),
    "video": ("t", "txy", None),
    "image": ("xy", None),
}
_MOST_QUESTIONS = 20_000
# Training gets only some of the unlabelled files. It would open and measure each, which takes
# minutes for 10,000 of them, and of photos and video it would also learn from each in full.
_UNLABELLED_FOR_EACH, _FEWEST_UNLABELLED, _UNLABELLED_BYTES = 3, 10, 200e6


class Project:
    """A folder, its label file, and beside that a folder of results, such as labels-results.

    `reading` options, and what is being labelled, are remembered among the results. `starts` and
    `shift` are those of `count`.
    """

    def __init__(
        self,
        folder: Path,
        labels: Path | None,
        kind: str | None,
        jobs: int | None,
        starts: str | None = None,
        shift: float = 0,
        **reading: Any,
    ) -> None:
        self.folder, self._jobs = Folder(folder, kind), jobs
        self._starts, self._shift = starts, shift
        path = labels.parent.resolve() / labels.name if labels else _usual_file(self.folder.path)
        if path.suffix.lower() != ".csv" or not path.parent.is_dir():
            raise InputError(f"{labels}: name a .csv file in a folder that exists")
        results = path.with_name(f"{path.stem}-results")
        self._name_of_cell = functools.cache(functools.partial(self._find_cell, path.parent))
        self.labels = LabelFile(path, self._name_of_cell, self._cell_of)
        self.rounds, self._settings_path = Rounds(results), results / "settings.json"
        self._settings: dict[str, Any] = {}
        with suppress(FileNotFoundError, ValueError):
            self._settings = dict(json.loads(self._settings_path.read_bytes()))
        self.labels.refresh()
        if self.axes not in _TASKS[self.folder.kind]:
            raise InputError(
                f"{path}: labels {LABELLED[self.axes]}, which these recordings cannot have; keep "
                "the work in another file with --labels"
            )
        if reading:
            self.configure(reading)

    @property
    def axes(self) -> Axes | None:
        """The axes of the marks, or None for whole files. The first mark fixes them."""
        if self.labels.has_rows:
            return self.labels.axes
        tasks = _TASKS[self.folder.kind]
        return next((each for each in tasks if each == self._settings.get("axes", "")), tasks[0])

    @property
    def reading(self) -> Reading:
        return Reading(**self._settings.get("reading", {}))

    def configure(self, settings: dict[str, Any]) -> None:
        """Remember `axes` and reading options."""
        options = {name: value for name, value in settings.items() if name != "axes"}
        reading = asdict(replace(self.reading, **options))
        new = {"axes": settings.get("axes", self.axes), "reading": reading}
        self.rounds.folder.mkdir(exist_ok=True)
        write_atomically(self._settings_path, json.dumps(new).encode(), backup=False)
        self._settings = new

    def outline(self) -> dict[str, Any]:
        """Return what the page needs at its start."""
        return {
            "title": self.folder.path.name,
            "labelFile": str(self.labels.path),
            "edges": window_columns(self.axes) if self.axes else (),
            "tasks": [(each, LABELLED[each]) for each in _TASKS[self.folder.kind]],
            "axes": self.axes,
            "names": list(self.folder.files),
            "notes": self.folder.notes,
        }

    def rescan(self) -> None:
        """List the folder again, to notice added and removed recordings and label files."""
        folder = Folder(self.folder.path, self.folder.word)
        with self.labels.lock:
            self.labels.refresh()
            self.folder = folder
            self._name_of_cell.cache_clear()
            self.labels.find_recordings()

    def known(self) -> list[Item]:
        """Return the marks of the folder's other label files."""
        recordings = [each for data in self._read_others().values() for each in data.recordings]
        return as_marks(recordings, self.axes, self.folder.name_of)

    def find_more(self) -> None:
        """Start training on all labels, and then searching all recordings."""
        self.rescan()
        marks, sources = self.known() + self.labels.marks, self._sources()
        if not any(mark["verdict"] == "yes" for mark in marks):
            raise InputError("there is nothing to learn from yet; mark a few examples first")
        options = asdict(self.reading) | {"jobs": self._jobs}
        words = [f"--{k.replace('_', '-')}={value}" for k, value in options.items() if value]
        marked = {mark["path"] for mark in marks}
        unmarked = [file for name, file in self.folder.files.items() if name not in marked]
        unlabelled = _spread_out(
            unmarked, max(_UNLABELLED_FOR_EACH * len(marked), _FEWEST_UNLABELLED)
        )

        def commands_for(folder: Path) -> list[list[str]]:
            listed = _write_list(folder / ".searched.csv", list(self.folder.files.values()), ())
            data = sources.copy()
            if self.axes and unlabelled:
                columns = "label", *window_columns(self.axes), "verdict"
                data.append(_write_list(folder / ".unlabelled.csv", unlabelled, columns))
            train = ["train", *data, "-o", folder / MODEL]
            predict = ["predict", folder / MODEL, listed, "-o", folder / FOUND]
            return [[*map(str, command), *words] for command in (train, predict)]

        self.rounds.start(commands_for)

    def questions(self) -> dict[str, Any]:
        """Return the latest round's unanswered detections, with the most doubtful first."""
        if not (rounds := self.rounds.finished()):
            return {"questions": [], "examples": [], "threshold": 0, "leftOut": ""}
        said, threshold = self._said(strict=False), 0.0
        if self.axes:
            record = self._record(rounds[max(rounds)])
            threshold = record.threshold or 0.0
            found = review_order([*record.detections, *record.near_misses], threshold, said)
            questions = as_questions(found, self.axes, self.folder.name_of)
        else:
            labelled = {self.folder.name_of(each.path) for each in said if not each.partial}
            labelled |= {self.folder.name_of(each.path) for each in said if each.labels}
            predicted = self._predicted(rounds[max(rounds)])
            questions = [each for each in predicted if each["path"] not in labelled]
            questions.sort(key=lambda each: each["score"])
        more = len(questions) - _MOST_QUESTIONS
        return {
            "questions": questions[:_MOST_QUESTIONS],
            "examples": examples_for(questions, as_marks(said, self.axes, self.folder.name_of)),
            "threshold": threshold,
            "leftOut": f"{more:,} surer ones follow when these are done." if more > 0 else "",
        }

    def draw_audit(self, size: int) -> None:
        """Draw a sample from the latest round. A larger sample includes any smaller one."""
        from ..counting import audit

        _, folder = self._latest_round()
        # Another model must get other stretches, since it may have learned the answers in these.
        seed = zlib.crc32((folder / FOUND).read_bytes())
        audit(self._record(folder), size=size, seed=seed).save(folder / AUDIT)

    def audit(self) -> dict[str, Any]:
        """Return the `stretches` of the latest audit, and the `round` that they were drawn from."""
        from ..counting import read_sample

        if not (number := self._audited_round()):
            return {"stretches": [], "round": 0}
        sample = read_sample(self.rounds.finished()[number] / AUDIT)
        stretches = [
            {"path": name, **dict(zip(WINDOW_COLUMNS[sample.axes], each.window, strict=True))}
            for each in sample.stretches
            if (name := self.folder.name_of(Path(each.path)))
        ]
        return {"stretches": stretches, "round": number}

    def count(self, by: str) -> "CountTable":
        """Count the detections, with all answers applied.

        If there is an audit, the round that it was drawn from is counted. A later model has
        learned the audit's answers, so the audit would make it look better than it is.
        """
        from ..counting import count

        number, folder = self._latest_round()
        if (audited := self._audited_round()) and audited < number:
            folder = self.rounds.finished()[audited]
            warn(
                f"These counts rest on round {audited}, from which the audit was drawn, and on all "
                f"your answers. To use round {number} instead, draw a new audit"
            )
        sample = folder / AUDIT if audited else None
        return count(
            self._record(folder),
            self._sources(),
            by=by or (),
            audit=sample,
            starts=self._starts,
            shift=self._shift,
        )

    def events_of(self, counts: "CountTable") -> bytes:
        """Return the counted events as a CSV file, with the paths that the label file has."""
        with temporary_path(self.labels.path.parent) as draft:
            counts.save_events(draft, "csv")
            return draft.read_bytes()

    def classes(self) -> tuple[list[list[Any]], list[list[Any]]]:
        """Return two tables with headers: each file's labels, and each label's number of files.

        A file has the labels that a person gave it, or else the model's that nobody has rejected.
        """
        said = {self.folder.name_of(each.path): each for each in self._said()}
        rows = [
            [name, label, "yes"] for name, each in said.items() for label in each.labels if name
        ]
        rejected = {(m["path"], m["label"]) for m in self.labels.marks if m["verdict"] == "no"}
        decided = {name for name, each in said.items() if each.labels or not each.partial}
        rows += [
            [each["path"], each["label"], "no"]
            for each in self._predicted(self._latest_round()[1])
            if each["path"] not in decided and (each["path"], each["label"]) not in rejected
        ]
        files = Counter(label for _, label, _ in rows)
        checked = Counter(label for _, label, is_checked in rows if is_checked == "yes")
        totals = [[label, files[label], checked[label]] for label in sorted(files)]
        by_file = [["path", "label", "checked"], *sorted(rows)]
        return by_file, [["label", "count", "checked"], *totals]

    def _latest_round(self) -> tuple[int, Path]:
        if not (rounds := self.rounds.finished()):
            raise InputError("nothing has been searched yet; press Find more first")
        return max(rounds.items())

    def _audited_round(self) -> int:
        rounds = self.rounds.finished().items()
        return max((number for number, folder in rounds if (folder / AUDIT).is_file()), default=0)

    def _record(self, folder: Path) -> SearchRecord:
        """Return a round's search, with its files named as the page names them."""
        record = open_record(folder / FOUND)
        named = [f._replace(name=self.folder.name_of(f.path) or f.name) for f in record.files]
        failed = [self.folder.name_of(folder / name) or name for name in record.failed]
        return record._replace(files=named, failed=failed)

    def _predicted(self, folder: Path) -> list[Item]:
        """Return the labels that a round has given to whole files."""
        with open_manifest(folder / FOUND) as table:
            rows = [row for _, row in table.rows([])]
        return [
            {"path": name, "label": row["label"], "score": float(row["score"])}
            for row in rows
            if row["label"] and (name := self.folder.name_of(folder / row["path"]))
        ]

    def _read_others(self) -> dict[Path, Dataset]:
        """Read the folder's other label files, and warn of those that cannot be used."""
        read, problems = {}, list[str]()
        for source in self.folder.label_sources:
            if source == self.labels.path:
                continue
            with collecting(problems):
                data = read_source(source, None, self.reading)
                if data.axes != self.axes:
                    raise InputError(f"{source}: it labels {LABELLED[data.axes]}")
                if data.problems:
                    raise InputError(data.problems[0])
                read[source] = data
        for problem in problems:
            warn(f"Not shown or learned from: {problem}")
        return read

    def _sources(self) -> list[Path]:
        """Return what `train` and `count` are given. The window's answers come last, and so win."""
        with self.labels.lock:
            self.labels.refresh()
            own = [self.labels.path] if self.labels.marks else []
        return [*self._read_others(), *own]

    def _said(self, *, strict: bool = True) -> list[Recording]:
        """Read all labels and answers, as `train` does."""
        if not (sources := self._sources()):
            return []
        return read_dataset(sources, strict=strict, reading=self.reading).recordings

    def _find_cell(self, folder: Path, cell: str) -> str | None:
        """Return the name of the recording that a cell of a manifest in this folder means."""
        spellings = (cell, cell.replace("\\", "/"))
        names = (self.folder.name_of(folder / each) for each in spellings)
        return next(filter(None, names), None)

    def _cell_of(self, name: str) -> str:
        cell = _relative(self.folder.file(name), self.labels.path.parent)
        return f"./{cell}" if cell[0].isspace() else cell  # readers strip their cells


def _usual_file(folder: Path) -> Path:
    """Return labels.csv, or another name if that is taken by a file without verdicts."""
    with suppress(FileNotFoundError), (folder / "labels.csv").open(errors="replace") as file:
        if (line := file.readline()) and "verdict" not in header_of(line)[1]:
            return folder / "labels-checked.csv"
    return folder / "labels.csv"


def _spread_out(files: list[Path], most: int) -> list[Path]:
    """Return evenly spaced files: `most` of them, or fewer if they are large."""
    size = sum(file.stat().st_size for file in files)
    step = math.ceil(max(len(files) / most, size / _UNLABELLED_BYTES, 1))
    return files[step // 2 :: step]


def _write_list(path: Path, files: list[Path], columns: tuple[str, ...]) -> Path:
    """Write a manifest that only lists these files, and leaves its other `columns` empty."""
    rows = ([_relative(file, path.parent), *[""] * len(columns)] for file in files)
    save_rows(path, ["path", *columns], rows)
    return path


def _relative(file: Path, folder: Path) -> str:
    """Return the path from the folder to the file, which stays true when both move together."""
    return Path(os.path.relpath(file, folder)).as_posix()
