"""What a model found, as a list that also makes a DataFrame."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..datasets.annotations import FOUND_TYPES, Axes, Prediction, band_of, gives_bands
from ..datasets.checking import BAND_COLUMNS
from ..datasets.columns import SUMMARY_COLUMNS
from .inputs import Input

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row")
Group = TypeVar("Group")


def durations(
    events: Iterable[Any], group_of: Callable[[Any], Group]
) -> defaultdict[tuple[Group, str], list[float]]:
    """Return each event's seconds, by its group and label. A box in a photo lasts 0."""
    lengths = defaultdict(list)
    for each in events:
        seconds = each.end - each.start if hasattr(each, "end") else 0.0
        lengths[group_of(each), each.label].append(seconds)
    return lengths


class Results(list[Row]):
    """A list of named tuples. `searched` lists every finished input, even those with no row."""

    def __init__(
        self,
        rows: Iterable[Row] = (),
        axes: Axes | None = None,
        inputs: Sequence[Input] = (),
        labels: Sequence[str] = (),
    ) -> None:
        super().__init__(rows)
        self.axes, self.labels = axes, tuple(labels)
        self.searched = [media.as_searched(each.name, each.path) for each, media in inputs]

    def add(self, more: "Results[Row]") -> None:
        """Append the rows and the searched inputs of other results."""
        self.extend(more)
        self.searched += more.searched

    def summary(self) -> "pd.DataFrame":
        """Return each file's count for each label, with zeros, and any total duration."""
        import pandas as pd

        rows: list[Any] = self
        labels = self.labels or sorted({each.label for each in rows})
        names = [each.name for each in self.searched] or [each.path for each in rows]
        lengths, totals = durations(rows, lambda each: each.path), []
        for name in dict.fromkeys(names):
            for label in labels:
                seconds = lengths[name, label]
                totals.append((name, label, len(seconds), round(float(sum(seconds)), 6)))
        table = pd.DataFrame(totals, columns=list(SUMMARY_COLUMNS))
        return table if "t" in (self.axes or "") else table.drop(columns="duration")

    def to_frame(self) -> "pd.DataFrame":
        """Return a DataFrame with a column for each field, even if there are no rows.

        Recordings with a date add `start_time` and `end_time`, and sounds add `low` and `high`.
        """
        import pandas as pd

        fields = (FOUND_TYPES[self.axes] if self.axes else Prediction)._fields
        types: dict[str, Any] = dict.fromkeys(fields, float) | {"path": str, "label": str}
        frame = pd.DataFrame(list(self), columns=list(fields)).astype(types)
        origins = {each.name: each.origin for each in self.searched if each.origin}
        for end in ("start", "end") if origins and "start" in fields else ():
            frame[f"{end}_time"] = [
                origins[path] + pd.Timedelta(seconds=time) if path in origins else pd.NaT
                for path, time in zip(frame["path"], frame[end], strict=True)
            ]
        rows: list[Any] = self
        if gives_bands(rows, self.axes, self.searched):
            bands = [band_of(each) or (None, None) for each in rows]
            frame = frame.join(pd.DataFrame(bands, columns=list(BAND_COLUMNS), dtype=float))
        return frame
