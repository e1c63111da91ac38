"""Columns whose names show tracked points, such as nose_x, nose_y and nose_likelihood."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_LIKELIHOODS = ("likelihood", "confidence", "conf", "score", "visibility", "probability", "prob")
_LIKELIHOOD = re.compile("|".join(_LIKELIHOODS))


class Point(NamedTuple):
    """What stands `before` and `after` the axis in the names of its columns."""

    before: str
    after: str

    def column(self, axis: str) -> str:
        return self.before + axis + self.after

    def likelihood(self, names: Collection[str]) -> str | None:
        return next((name for name in map(self.column, _LIKELIHOODS) if name in names), None)


def points_among(names: Sequence[str]) -> list[Point]:
    present = set(names)
    return [point for name in names for point in _points("x", name, present)]


def is_likelihood(name: str, names: set[str]) -> bool:
    """A pose tracker's confidence in the point beside it, or SLEAP's in a whole animal."""
    return name == "instance.score" or any(_points(_LIKELIHOOD, name, names))


def _points(word: str | re.Pattern[str], name: str, names: set[str]) -> Iterator[Point]:
    """Those with an x and a y column, for which this name has the word in the axis's place."""
    for match in re.finditer(word, name):
        point = Point(name[: match.start()], name[match.end() :])
        if any(point) and {point.column("x"), point.column("y")} <= names:
            yield point
