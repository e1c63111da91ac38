"""What a column's name says about it: a clock and its unit, a counter, or a signal."""

import functools
import re
from collections.abc import Sequence

NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
NANOSECONDS["d"] = 24 * NANOSECONDS["h"]
_SECONDS = r"s|secs?|seconds?"
_UNITS = {
    "s": _SECONDS,
    "ms": rf"m(?:{_SECONDS})|milli(?:{_SECONDS})",
    "us": rf"[uµμ](?:{_SECONDS})|micro(?:{_SECONDS})",
    "ns": rf"n(?:{_SECONDS})|nano(?:{_SECONDS})",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "d": r"days?",
}
_ANY_UNIT = "|".join(_UNITS.values())
_TIME = r"(?:date)?time(?:stamp)?s?|zeit(?:stempel)?|uhrzeit|temps|heure|tiempo|hora|tijd"
_DATE = r"date|datum|fecha"
# These match a name's words, joined by spaces.
_PLAIN_TIME = re.compile(rf"(?:date )?(?:{_TIME})(?: stamp)?(?: in)?(?: ?(?:{_ANY_UNIT}))?")
_CLOCK = re.compile(
    rf"(?:.*(?:{_TIME})(?: ?(?:{_ANY_UNIT}))?|.*\b(?:{_DATE}|elapsed|epoch|unix|utc|clock|ts|stamp)"
    rf"|(?:t ?)?(?:{_SECONDS}|ms|us|ns|millis\w*|micros\w*|nanos\w*))(?: .*)?"
    rf"|t(?: (?:{_ANY_UNIT}))?|minutes|hours"
)
_COUNTER = re.compile(
    r"(?:(?:sample|(?:sub ?)?frame|packet|row|record|scan|line|seq|sequence|msg) ?)"
    r"(?:s|n|no|nr|num|number|id|idx|index|count|counter|cnt)?"
    r"|index|idx|counter|cnt|id|n|no|nr|i|ticks?|"
)
_FRAME = re.compile(r"frame ?(?:s|no|nr|num|number|id|idx|index)?")


def normalize(name: object) -> str:
    """ "Acc X" is named acc_x."""
    return "_".join(str(name).lower().split())


def show_names(names: Sequence[str]) -> str:
    """For a message of one line."""
    shown = [name[:40] if name.isprintable() else ascii(name[:40]) for name in names[:40] if name]
    return ", ".join(shown) + ", …" * (len(names) > 40)


@functools.lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def unit_in(name: str) -> str | None:
    """The unit of time in a name such as "Time (ms)" or timestampMs, or in a row of units."""
    if re.search(r"\b(?:hh?|mm)\W(?:mm|ss)\b", name):  # a layout, such as hh:mm:ss
        return "s" if "ss" in name else "min"
    words = re.sub(rf"(?:{_TIME}|elapsed|epoch|unix)(?=(?:{_ANY_UNIT})\b)", " ", _words(name))
    return next((u for u, said in _UNITS.items() if re.search(rf"\b(?:{said})\b", words)), None)


def is_time(name: str) -> bool:
    """Whether the name says time and no more than its unit."""
    return bool(_PLAIN_TIME.fullmatch(_words(name)))


def may_be_clock(name: str) -> bool:
    """Also names such as `t` and `reaction_time`, which only their values can settle."""
    return bool(_CLOCK.fullmatch(_words(name)))


def is_date(name: str) -> bool:
    return bool(re.search(_DATE, name))


def may_be_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(_words(name)))


def is_frame_number(name: str) -> bool:
    return bool(_FRAME.fullmatch(_words(name)))


def pose_names(levels: Sequence[Sequence[object]]) -> list[str]:
    """Names such as nose_x from several header rows, each with a cell for every column."""
    return [normalize(" ".join(map(str, parts))) for parts in zip(*levels, strict=False)]
