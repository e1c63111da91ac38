"""What the names of a table's columns say: a clock, a counter, a tracked point or a signal."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

_SECONDS = r"s|secs?|seconds?"
_UNITS = {
    "s": _SECONDS,
    "ms": rf"m(?:{_SECONDS})|milli(?:{_SECONDS})",
    "us": rf"[uµμ](?:{_SECONDS})|micro(?:{_SECONDS})",
    "ns": rf"n(?:{_SECONDS})|nano(?:{_SECONDS})",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "d": r"d|days?",
}
_UNIT = "|".join(_UNITS.values())
_TIME = r"(?:date ?)?time(?: ?stamp)?s?|zeit(?:stempel)?|uhrzeit|temps|heure|tiempo|hora|tijd"
_CLOCK = r"elapsed|epoch?|unix|utc|gmt|clock|rtc|ts|stamp"
_DURATION = r"reaction|response|rise|fall|contact|stance|swing|stride|step|flight|transit|exposure"
# These patterns match the words of a name, joined by spaces.
TIME = re.compile(rf"(?:{_TIME})(?: in)?(?: ?(?:{_UNIT}))?")
DATE = re.compile(r"(?:\w+ )?(?:date|datum|fecha)(?: .*)?")
CLOCK = re.compile(
    rf"(?:(?!{_DURATION}).*(?:{_TIME})|(?:.* )?(?:{_CLOCK})|(?:milli|micro|nano)(?:{_SECONDS})"
    rf"|[mun]?secs?|seconds?|ms|t(?:{_SECONDS}|ms|us|ns)?|year|month|day|hours?|minutes?)"
    rf"(?: ?(?:{_UNIT})\b| ?(?:{_CLOCK}|in|of|txt|iso|local|fine|coarse|\d\d+|since .*)\b"
    rf"| h m s| [ymdhsf]{{2,}}\b){{0,8}}|.*timestamp.*|{DATE.pattern}"
)
FRAME = re.compile(r"(?:video ?)?frame ?(?:s|no|nr|num|number|id|idx|index)?|fnum")
COUNTER = re.compile(
    r"(?:(?:logging|sub) ?)?(?:sample|frame|packet|pkt|row|record|scan|sequence|msg) ?"
    r"(?:s|n|no|nr|num|number|id|idx|index|count|counter|cnt)?|(?:.* )?(?:seq|idx)|counter|cnt|nr"
    rf"|event no|time samples|{FRAME.pattern}"
)
# Which animal or sensor a row is from.
SOURCE = re.compile(
    r"(?:track|individual|animal|identity|particle|sensor|device|node|tag|imu)"
    r"(?: ?(?P<code>id|type|name))?|type|source|(?P<bare>id)"
)
CODE = re.compile(
    r"(?:label|class|annotation|subject|participant|user|track|individual)(?: ?(?:id|no|code))?"
    r"|(?:activity|gesture|session|trial|device|sensor) ?(?:id|no|code|label)|(?:.* )?id"
)
_LIKELIHOODS = (
    *("likelihood", "confidence", "conf", "score", "visibility", "probability", "prob"),
    "p",  # SimBA's
)
_LIKELIHOOD = re.compile("|".join(_LIKELIHOODS[:-1]) + "|(?<=_)p$")
_SENSOR = re.compile(
    r"acc|gyr|(?<![a-z])(?:mag|grav|rot|ang|vel|force|quat|orient|euler|imu)|^[agm]$"
)
_BODY_PART = re.compile(r"nose|snout|(?<![a-z])(?:tail|paw|beak|centroid)")


def says(pattern: re.Pattern[str], name: str) -> re.Match[str] | None:
    """Match one of this module's patterns against the words of a column's name."""
    return pattern.fullmatch(" ".join(re.findall(r"[^\W_]+", name)))


def unit_in(name: str) -> str | None:
    """Return the unit of time in a name such as time_(ms) or timestampms, if it states one."""
    words = re.sub(rf"_|(?:{_TIME}|{_CLOCK})(?=(?!s\b)(?:{_UNIT})\b)", " ", name)
    return next((u for u, said in _UNITS.items() if re.search(rf"\b(?:{said})\b", words)), None)


def signals_among(names: Sequence[str]) -> list[str]:
    """Return the names that are not those of clocks, counters, labels or likelihoods.

    A `t` that is not the table's clock is a signal, such as a temperature.
    """
    points, present = points_among(names, names), set(names)
    if points and all(point.likelihood(present) == point.before + "p" for point in points):
        # SimBA follows its points with its own features, and a column for each behaviour.
        coordinates = {point.column(axis) for point in points for axis in "xyz"}
        return [name for name in names if name in coordinates]
    return [
        name
        for name in names
        if (name == "t" or not any(says(pattern, name) for pattern in (CLOCK, COUNTER, CODE)))
        and not (name == names[0] and name in ("index", "#"))  # a later index may be a finger
        and not (name.endswith("instance.score") or any(_points(_LIKELIHOOD, name, present)))
    ]


class Point(NamedTuple):
    """A tracked point, known by what stands `before` and `after` the axis in its columns' names."""

    before: str
    after: str

    @property
    def name(self) -> str:
        return "_".join(part for each in self if (part := each.strip("_.- ")))

    @property
    def is_body_part(self) -> bool:
        """Whether it names a body part that is usually tracked in video, and not with a sensor."""
        return bool(_BODY_PART.search(self.name))

    def column(self, axis: str) -> str:
        return self.before + axis + self.after

    def likelihood(self, names: Collection[str]) -> str | None:
        rated = (name for name in map(self.column, _LIKELIHOODS) if _LIKELIHOOD.search(name))
        return next((name for name in rated if name in names), None)


def points_among(channels: Sequence[str], columns: Iterable[str] = ()) -> list[Point]:
    """Return the tracked points. A sensor's x and y count only with a likelihood in `columns`."""
    present, others = set(channels), set(columns)
    points = (point for name in channels for point in _points("x", name, present))
    return [each for each in points if each.likelihood(others) or not _SENSOR.search(each.name)]


def _points(word: str | re.Pattern[str], name: str, names: set[str]) -> Iterator[Point]:
    """Yield the points whose x and y columns are `name` with `word` replaced by x and by y."""
    for match in re.finditer(word, name):
        point = Point(name[: match.start()], name[match.end() :])
        if any(point) and {point.column("x"), point.column("y")} <= names:
            yield point
