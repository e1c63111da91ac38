"""What a user may say about input files that the files do not say themselves."""

import math
import numbers
from dataclasses import dataclass

from ..runtime.errors import InputError

TIME_UNITS = ("s", "ms", "us", "ns", "min", "h", "d")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class Reading:
    """Options for reading. What a file states overrides them, except for the choice of columns."""

    rate: float | None = None  # frames a second of arrays, untimed tables and raw video
    channels: tuple[str, ...] | None = None  # the columns of a table to use
    time_unit: str | None = None  # of a table's time column
    date_order: str | None = None  # of dates such as 01/02/2027
    axes: str | None = None  # of arrays of ready descriptors
    stride: float | None = None  # pixels of the picture for each cell of a feature map
    time_column: str | None = None  # a table's clock, or several with commas between them
    time_format: str | None = None  # the layout of its times, in the codes of strptime

    def __post_init__(self) -> None:
        for name in ("rate", "stride"):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, numbers.Real) and 0 < float(value) < math.inf
            ):
                raise InputError(f"{name} must be a positive number, got {value!r}")
        if self.channels is not None:
            names = self.channels.split(",") if isinstance(self.channels, str) else self.channels
            object.__setattr__(self, "channels", tuple(names))
        if not isinstance(self.time_column, str | None):
            raise InputError(f"time_column must be a column's name, got {self.time_column!r}")
        if self.time_format is not None and "%" not in str(self.time_format):
            raise InputError(f"time_format must be such as '%H:%M:%S', got {self.time_format!r}")
        for name, allowed in (("time_unit", TIME_UNITS), ("date_order", DATE_ORDERS)):
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be one of {', '.join(allowed)}, got {value!r}")
