"""What a user may say about input files that the files do not say themselves."""

import math
import numbers
from dataclasses import dataclass

from .errors import InputError

TIME_UNITS = ("s", "ms", "us", "ns", "min", "h")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class Reading:
    """Each is used only for input that leaves it open, except `channels`."""

    rate: float | None = None  # frames a second of arrays, untimed tables and raw video
    channels: tuple[str, ...] | None = None  # the columns of a table to use
    time_unit: str | None = None  # of a table's time column
    date_order: str | None = None  # of dates such as 01/02/2027
    axes: str | None = None  # of arrays of ready descriptors
    stride: float | None = None  # pixels of the picture for each cell of a feature map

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
        for name, allowed in (("time_unit", TIME_UNITS), ("date_order", DATE_ORDERS)):
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be one of {', '.join(allowed)}, got {value!r}")
