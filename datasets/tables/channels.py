"""Columns whose names show tracked points, such as nose_x, nose_y and nose_likelihood."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

_LIKELIHOODS = ("likelihood", "confidence", "conf", "score", "visibility", "probability", "prob")
_LIKELIHOOD = re.compile("|".join(_LIKELIHOODS))
_SENSOR = re.compile(r"acc|gyr|(?<![a-z])(?:mag|grav|rot|ang|vel|force|quat|orient|euler|imu)")
_BODY_PART = re.compile(r"nose|snout|(?<![a-z])(?:tail|paw|beak|centroid)")


class Point(NamedTuple):
    """What stands `before` and `after` the axis in the names of its columns."""

    before: str
    after: str

    @property
    def name(self) -> str:
        return "_".join(part for each in self if (part := each.strip("_.- ")))

    @property
    def is_body_part(self) -> bool:
        """One that people track, and hardly fix a sensor to."""
        return bool(_BODY_PART.search(self.name))

    def column(self, axis: str) -> str:
        return self.before + axis + self.after

    def likelihood(self, names: Collection[str]) -> str | None:
        return next((name for name in map(self.column, _LIKELIHOODS) if name in names), None)


def points_among(channels: Sequence[str], columns: Iterable[str] = ()) -> list[Point]:
    """Sensors have an x and a y too, but no likelihood among a table's other `columns`."""
    present, others = set(channels), set(columns)
    points = (point for name in channels for point in _points("x", name, present))
    return [point for point in points if point.likelihood(others) or not _is_sensor(point.name)]


def is_likelihood(name: str, names: set[str]) -> bool:
    """A pose tracker's confidence in the point beside it, or SLEAP's in a whole animal."""
    return name == "instance.score" or any(_points(_LIKELIHOOD, name, names))


def _is_sensor(name: str) -> bool:
    return bool(_SENSOR.search(name)) or name in ("a", "g", "m")


def _points(word: str | re.Pattern[str], name: str, names: set[str]) -> Iterator[Point]:
    """Those with an x and a y column, for which this name has the word in the axis's place."""
    for match in re.finditer(word, name):
        point = Point(name[: match.start()], name[match.end() :])
        if any(point) and {point.column("x"), point.column("y")} <= names:
            yield point
