"""Sorts one file's detections and events into hits, false alarms and misses, each with its look."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..datasets.annotations import Annotation, Found, Recording, is_difficult
from ..metrics.counts import usual_iou
from ..metrics.matching import FALSE_ALARM, HIT, Matcher, best_first
from .figures import ACCENT, FOUND, TRUTH

# Unlike a list, a Recording can say that it has no events, or is labelled only in part.
Truth: TypeAlias = Recording | Sequence[Annotation]


class Look(NamedTuple):
    name: str
    color: str
    marker: str = ""  # shows a mistake without colour, and if it is thinner than a pixel


DETECTED, RIGHT = Look("detection", FOUND), Look("hit", FOUND)
WRONG, UNCHECKED = Look("false alarm", ACCENT, "X"), Look("unchecked", "#9cc7f2")
TRUE, MISSED = Look("true event", TRUTH), Look("missed", "#fcd34d", "o")
DIFFICULT = Look("difficult", "#e2e8f0")
_LOOKS = TRUE, DIFFICULT, DETECTED, RIGHT, WRONG, MISSED, UNCHECKED


class Judged(NamedTuple):
    """Each event and detection with its look. The detections are best first."""

    events: list[tuple[Any, Look]]
    detections: list[tuple[Any, Look]]

    def key(self) -> dict[Look, str]:
        """Return the legend's text for each look that occurs."""
        counts = Counter(look for _, look in (*self.events, *self.detections))
        counts[TRUE] += counts[MISSED]
        return {look: f"{look.name} ({counts[look]})" for look in _LOOKS if counts[look]}


def judge(truth: Truth, detections: Sequence[Found]) -> Judged:
    """Match the detections with the truth. If there is none, they are neither right nor wrong."""
    if not isinstance(truth, Recording):
        truth = Recording("", Path(), events=list(truth), partial=not truth)
    ranked = best_first([found._replace(path="") for found in detections])
    axes = {len(each.window) // 2 for each in (*ranked, *truth.rows)}
    if len(axes) != 1 or (truth.partial and not truth.rows):
        return Judged([(e, TRUE) for e in truth.events], [(found, DETECTED) for found in ranked])
    matcher = Matcher(ranked, [replace(truth, name="")], iou := usual_iou(axes.pop()))
    looks = [{HIT: RIGHT, FALSE_ALARM: WRONG}.get(n, UNCHECKED) for n in matcher.outcomes(iou)]
    hit = set(matcher.found_events(iou))
    return Judged(
        [(e, DIFFICULT if is_difficult(e) else TRUE if e in hit else MISSED) for e in truth.events],
        list(zip(ranked, looks, strict=True)),
    )


def marker_style(look: Look, scale: float = 1) -> dict[str, Any]:
    size, face, rim = (8, "black", "white") if look is WRONG else (5.5, "white", "black")
    return {"marker": look.marker, "ms": scale * size, "mfc": face, "mec": rim, "mew": 0.9 * scale}
