"""What the preamble of ActiGraph's exports says about the rows below it."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Preamble(NamedTuple):
    rate: float | None = None
    start: str = ""  # a date and a time
    date_order: str | None = None


def is_actigraph(lines: Sequence[str]) -> bool:
    return "created by actigraph" in "".join(lines[:2]).lower()


def read_preamble(lines: Sequence[str]) -> Preamble:
    if not is_actigraph(lines):
        return Preamble()
    text = "\n".join(lines)

    def after(words: str, value: str) -> str:
        found = re.search(rf"{words} ({value})", text)
        return found[1] if found else ""

    period = after(r"Epoch Period \(hh:mm:ss\)", r"\d+:\d+:\d+") or "0"
    seconds = sum(int(part) * 60**n for n, part in enumerate(period.split(":")[::-1]))
    rate = 1 / seconds if seconds else float(after("at", r"\d+(?= Hz)") or 0) or None
    start, download = (after(f"{which} Date", r"[\d/.-]+") for which in ("Start", "Download"))
    order = {"d": "dmy", "M": "mdy"}.get(after("date format", "."))
    # Some exports state an order that their own dates rule out.
    for date in filter(None, (re.match(r"(\d\d?)\D(\d\d?)\D", day) for day in (start, download))):
        order = "dmy" if int(date[1]) > 12 else "mdy" if int(date[2]) > 12 else order
    return Preamble(rate, f"{start} {after('Start Time', '[0-9:]+')}", order)
