"""Results in short: each file's count and total duration for each label."""

import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .annotations import Axes, Search
from .csv_rows import write_rows

SUMMARY_COLUMNS = ("path", "label", "count", "duration")


def summarize(
    results: Sequence[Any], names: Sequence[str], labels: Sequence[str], axes: Axes | None
) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """Columns and rows, zeros included. Only what lies in time has a duration, in seconds."""
    is_timed, lengths = "t" in (axes or ""), defaultdict(list)
    for each in results:
        lengths[each.path, each.label].append(each.end - each.start if is_timed else 0)
    columns = SUMMARY_COLUMNS[: 3 + is_timed]
    pairs = ((name, label) for name in dict.fromkeys(names) for label in labels)
    rows = ((*key, len(lengths[key]), round(float(sum(lengths[key])), 6)) for key in pairs)
    return columns, [row[: len(columns)] for row in rows]


def summary_text(results: Sequence[Any], search: Search) -> str:
    links = {each.name: search.link(each) for each in search.files}
    columns, rows = summarize(results, list(links), search.labels, search.axes)
    linked = ((links[name], *rest) for name, *rest in rows)
    write_rows(columns, linked, text := io.StringIO(), search.delimiter)
    return text.getvalue()


def is_summary(columns: Sequence[str]) -> bool:
    return tuple(columns) in (SUMMARY_COLUMNS, SUMMARY_COLUMNS[:3])
