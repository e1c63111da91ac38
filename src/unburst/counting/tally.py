"""Events added up by label, and by file, folder, day or hour."""

import io
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any, TypeAlias

from ..datasets.annotations import Axes, Search, Searched
from ..datasets.columns import SUMMARY_COLUMNS
from ..datasets.csv_rows import write_rows

GROUP_COLUMNS = ("file", "folder", "day", "hour")
HOUR = 3600

Group: TypeAlias = tuple[str | int, ...]  # a value for each column that is grouped by


class Grouping:
    """Tells the group of each event, and the time that was searched in each group."""

    def __init__(
        self, by: Sequence[str], files: Sequence[Searched], origins: Mapping[str, datetime]
    ) -> None:
        self.by, self._files = tuple(by), {str(file.path): file for file in files}
        self._origins = origins if {"day", "hour"} & {*by} else {}
        self._places: dict[str, dict[str, str | int]] = {
            path: {"file": file.name, "folder": _folder(file.name)}
            for path, file in self._files.items()
        }

    def of(self, event: Any) -> Group:
        """An event, or a stretch, belongs to the hour that holds its middle."""
        if not self._origins:
            return self._at(event.path, 0)
        file, half = self._files[event.path], len(event.window) // 2
        middle = (event.window[0] + event.window[half]) / 2
        return self._at(event.path, max(min(middle, file.end - 1e-6), file.start))

    def seconds(self) -> dict[Group, float]:
        """The time searched in each group. A photo makes a group too, with no time."""
        totals = defaultdict[Group, float](float)
        for path, file in self._files.items():
            for start, end in itertools.pairwise(self._cuts(file)):
                lost = sum(max(min(end, b) - max(start, a), 0) for a, b in file.holes)
                if end - start - lost > 1e-6 or file.start == file.end:
                    totals[self._at(path, (start + end) / 2)] += end - start - lost
        return totals

    def _cuts(self, file: Searched) -> Iterator[float]:
        """The file's start, each full hour within it, and its end."""
        yield file.start
        if origin := self._origins.get(str(file.path)):
            began = origin + timedelta(seconds=file.start)
            cut = (began.replace(minute=0, second=0, microsecond=0) - origin).total_seconds()
            while (cut := cut + HOUR) < file.end:
                yield cut
        yield file.end

    def _at(self, path: str, seconds: float) -> Group:
        values = self._places[path]
        if self._origins:
            moment = self._origins[path] + timedelta(seconds=seconds)
            values = values | {"day": moment.date().isoformat(), "hour": moment.hour}
        return tuple(values[name] for name in self.by)


def durations(
    events: Iterable[Any], group_of: Callable[[Any], Group]
) -> defaultdict[tuple[Group, str], list[float]]:
    """The seconds of each event, by its group and label. What has no time lasts 0."""
    lengths = defaultdict(list)
    for each in events:
        seconds = each.end - each.start if hasattr(each, "end") else 0.0
        lengths[group_of(each), each.label].append(seconds)
    return lengths


def summarize(
    results: Sequence[Any], names: Mapping[str, str], labels: Sequence[str], axes: Axes | None
) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The columns and rows of `predict --summary`: each file's count for each label.

    `names` gives the name to write for each path in the results. Events also get their duration.
    """
    lengths = durations(results, lambda each: (each.path,))
    columns = SUMMARY_COLUMNS[: 4 if "t" in (axes or "") else 3]
    rows = []
    for (path, name), label in itertools.product(names.items(), labels):
        its = lengths[(path,), label]
        rows.append((name, label, len(its), round(float(sum(its)), 6))[: len(columns)])
    return columns, rows


def summary_text(results: Sequence[Any], search: Search) -> str:
    """The summary as a CSV file's text, with paths that lead from the search's output."""
    links = {each.name: search.link(each) for each in search.files}
    columns, rows = summarize(results, links, search.labels, search.axes)
    write_rows(columns, rows, text := io.StringIO(), search.delimiter)
    return text.getvalue()


def _folder(name: str) -> str:
    return str(PurePosixPath(name.replace("\\", "/")).parent)
