"""The numbers behind a figure of `compare`."""

from typing import NamedTuple

from .protocol import Score


class Curve(NamedTuple):
    """Without x it is one level to compare with, or the values of a histogram."""

    label: str
    x: list[float]
    y: list[float]
    spread: list[float]

    @classmethod
    def of(cls, label: str, scores: dict[float, Score] | Score) -> "Curve":
        """In percent."""
        x, listed = (
            ([], [scores]) if isinstance(scores, Score) else (list(scores), [*scores.values()])
        )
        return cls(label, x, [100 * s.mean for s in listed], [100 * s.spread for s in listed])


class Plot(NamedTuple):
    """`kind` is "line", "log" for a logarithmic x, or "histogram"."""

    name: str
    title: str
    x_label: str
    y_label: str
    kind: str
    curves: list[Curve]
