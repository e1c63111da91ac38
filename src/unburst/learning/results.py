"""What a model found, as a list that also makes a DataFrame."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..datasets.annotations import FOUND_TYPES, Axes, Prediction, band_of, gives_bands
from ..datasets.checking import BAND_COLUMNS
from .inputs import Input

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row")


class Results(list[Row]):
    """A list of named tuples. `searched` describes each input that was done, even with no row."""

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
        """Each file's count for each label, zeros included, and in time their total duration."""
        import pandas as pd

        from ..counting.tally import summarize

        rows: list[Any] = self
        labels = self.labels or sorted({each.label for each in rows})
        names = [each.name for each in self.searched] or [each.path for each in rows]
        columns, totals = summarize(rows, {name: name for name in names}, labels, self.axes)
        return pd.DataFrame(totals, columns=list(columns))

    def to_frame(self) -> "pd.DataFrame":
        """A column for each field, also without rows.

        Calendar times add `start_time` and `end_time`, and events in sound `low` and `high`.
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
