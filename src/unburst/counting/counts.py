"""`count`: the number of events by place and time, with intervals from an audit."""

import math
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..datasets import Recording, write_results
from ..datasets.annotations import Found
from ..datasets.checking import first_of
from ..datasets.columns import save_rows
from ..datasets.outputs import check_output, check_outputs, choose_format, note_results
from ..learning.results import durations
from ..runtime.errors import InputError, PathLike, warn
from ..runtime.extras import require
from ..runtime.output import naming_errors, write_atomically
from .estimate import FEWEST_STRETCHES, AnsweredAudit
from .groups import GROUP_COLUMNS, HOUR, Grouping, StartTimes, read_clock
from .record import Detections, SearchRecord, open_for_counting
from .sample import AuditSample, read_sample
from .verdicts import has_verdicts, marked_events, read_verdicts, said_of, unchecked_detections

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_COLUMNS = ("label", "count", "checked", "duration", "hours", "per_hour")
_AUDIT_COLUMNS = ("estimate", "low", "high")


def count(
    found: Detections,
    verdicts: PathLike | Sequence[PathLike] | Sequence[Recording] = (),
    *,
    by: str | Sequence[str] = (),
    audit: PathLike | AuditSample | None = None,
    starts: PathLike | None = None,
    shift: float = 0,
    **reading: Any,
) -> "CountTable":
    """Count the detections, after applying the `verdicts` to them. A later verdict wins.

    `found` is a CSV file that `unburst predict` wrote, or what `Localizer.predict` returned. `by`
    names some of file, folder, day and hour. An answered `audit` adds an estimate of each total,
    with its 95% interval. For days and hours, `starts` is a CSV file `path,start_time` for
    recordings that do not say when they began, and `shift` adds hours to all times.
    """
    columns = [name.strip().lower() for name in (by.split(",") if isinstance(by, str) else by)]
    if not {*columns} <= {*GROUP_COLUMNS} or len({*columns}) < len(columns):
        raise InputError(f"--by takes {', '.join(GROUP_COLUMNS)}, each once, got {by!r}")
    record = open_for_counting(found, **reading)
    sample = audit if isinstance(audit, AuditSample | None) else read_sample(audit)
    given = [verdicts] if isinstance(verdicts, str | os.PathLike) else list(verdicts)
    paths = [each for each in given if not isinstance(each, Recording)]
    first, last = ([it] if isinstance(it, str | os.PathLike) else [] for it in (found, audit))
    # A user may have typed verdicts straight into the detections or the sample.
    ordered = *filter(has_verdicts, first), *paths, *filter(has_verdicts, last)
    recordings = [each for each in given if isinstance(each, Recording)]
    for source in {os.path.realpath(path): path for path in ordered}.values():
        recordings += read_verdicts(source, record)
    inputs = [*first, *paths, *last, *([starts] if starts else [])]
    return CountTable(record, recordings, columns, sample, starts, shift, inputs)


class CountTable:
    """What `count` returns. Printing it gives the totals and the `notes`.

    The DataFrame `table` has a row for each group and label, and `totals` one for each label.
    `events` lists what was counted, and gives the score 1 to those that a person marked.
    `inputs` are the files that were read, which no output may replace.
    """

    def __init__(
        self,
        record: SearchRecord,
        verdicts: Sequence[Recording],
        by: Sequence[str],
        sample: AuditSample | None,
        starts: PathLike | None,
        shift: float,
        inputs: Sequence[PathLike],
    ) -> None:
        self._record, self._by, self._starts, self._shift = record, by, starts, shift
        self.inputs = [*inputs, *(file.path for file in record.files)]
        said = said_of(verdicts, record)
        self._marked = marked_events(said, record)
        self.events: list[Found] = self._marked + unchecked_detections(said, record)
        self.events.sort(key=lambda each: (each.path, each.window, each.label))
        known = {*record.labels, *(each.label for each in record.detections)}
        self.labels = sorted(known.union(each.label for each in self._marked))
        rejected = {row.label for each in said.values() for row in each.rejected if row.label}
        if unknown := sorted(rejected.union(self.labels) - known):
            warn(
                f"{record.name}: the model has no label {', '.join(map(repr, unknown))}, so those "
                "marks count apart; correct the spelling if you meant one of its labels"
            )
        self._audit = AnsweredAudit(sample, record, said, self._marked) if sample else None
        self._answered = self._audit.answered_labels(self.labels) if self._audit else []
        self.table = self._table(by)

    @cached_property
    def totals(self) -> "pd.DataFrame":
        """A row for each label. An audit adds the model's `precision` and `recall`, from 0 to 1."""
        totals = self._table(()) if self._by else self.table.copy()
        if self._audit:
            shares = self._audit.precision_and_recall(self._answered)
            rows = [shares.get(label, (math.nan, math.nan)) for label in self.labels]
            totals["precision"] = [precision for precision, _ in rows]
            totals["recall"] = [recall for _, recall in rows]
        return totals

    @property
    def notes(self) -> list[str]:
        """The caveats that a reader of these figures should know, as sentences."""
        notes = [self._clock.description] if {"day", "hour"} & {*self._by} else []
        if self._audit and self._answered:
            notes += self._audit.notes(self._answered)
            if self.table["estimate"][self.table["label"].isin(self._answered)].isna().any():
                few = f"fewer than {FEWEST_STRETCHES} {self._audit.sample.noun}"
                notes.append(f"Groups with {few} have no estimate.")
        return notes

    def __str__(self) -> str:
        shown = self.totals.drop(columns="duration").dropna(axis="columns", how="all")
        formats: dict[Any, Any] = dict.fromkeys(("precision", "recall"), "{:.0%}".format)
        formats |= dict.fromkeys(("hours", "per_hour"), "{:,.2f}".format)
        table = shown.to_string(index=False, formatters=formats, na_rep="-")
        return "\n".join([table if self.labels else "Nothing was found or marked.", *self.notes])

    def save(self, path: PathLike) -> None:
        """Write the `table` as a CSV file, with empty cells for what is unknown."""
        check_output(path, self.inputs)
        choose_format(Path(path), "csv", None)
        rows = self.table.astype(object).where(self.table.notna(), "").itertuples(index=False)
        save_rows(Path(path), self.table.columns, rows)

    def save_events(self, path: PathLike, format: str | None = None) -> None:
        """Write the `events` in one of `unburst predict`'s formats, by default the suffix's."""
        record = self._record
        names = {str(file.path): file.name for file in record.files}
        events = [each._replace(path=names[each.path]) for each in self.events]
        texts = write_results(
            events, path, format, record.files, axes=record.axes, labels=self.labels, inputs=[]
        )
        for file in filter(None, texts):
            with naming_errors(file):
                file.parent.mkdir(parents=True, exist_ok=True)
        check_outputs(filter(None, texts), self.inputs)
        note_results(texts, path, format, record.files, record.axes)
        for file in filter(None, texts):
            write_atomically(file, texts[file].encode(errors="surrogateescape"))

    def plot(self) -> "Figure":
        """Draw each label's rate in each folder, by hour and by day or, without dates, by file."""
        require("plot")
        from ..plot import rates

        if self._clock.undated:
            tables = {"file": self._table(("folder", "file"), estimates=False)}
            return rates(self.totals, tables, "For days and hours, give --starts.")
        tables = {name: self._table(("folder", name), estimates=False) for name in ("hour", "day")}
        return rates(self.totals, tables, self._clock.description)

    @cached_property
    def _clock(self) -> StartTimes:
        return read_clock(self._record, self._starts, self._shift)

    def _table(self, by: Sequence[str], *, estimates: bool = True) -> "pd.DataFrame":
        import pandas as pd  # it is slow to import, and `predict` needs none of it

        is_dated = bool({"day", "hour"} & {*by})
        if is_dated and (undated := self._clock.undated):
            raise InputError(
                f"{first_of(undated)}: no date and time in the metadata, or in a name such as "
                "20270511_060000; list them as path,start_time in a file, and give it as --starts"
            )
        grouping = Grouping(by, self._record.files, self._clock.origins if is_dated else {})
        lengths, marked = durations(self.events, grouping.of), durations(self._marked, grouping.of)
        audit = self._audit if estimates else None
        audited = audit.estimates(grouping, self._answered) if audit else {}
        searched, rows = grouping.seconds(), []
        for group in sorted({*searched, *(group for group, _ in lengths)}):
            hours = searched.get(group, 0) / HOUR
            for label in self.labels:
                events, checked = lengths[group, label], len(marked[group, label])
                times = [sum(events), hours, len(events) / hours if hours else math.nan]
                if self._record.axes == "xy":
                    times = [math.nan] * len(times)
                row = [*group, label, len(events), checked, *(float(f"{t:.9g}") for t in times)]
                if audit:  # no estimate may fall below the events that a person marked
                    ends = audited.get((group, label), [math.nan] * len(_AUDIT_COLUMNS))
                    row += [float(checked) if end < checked else round(end, 1) for end in ends]
                rows.append(row)
        return pd.DataFrame(rows, columns=[*by, *_COLUMNS, *(_AUDIT_COLUMNS if audit else ())])
