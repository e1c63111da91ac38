"""`Extractor`: what the pipeline needs of anything that turns media into descriptors."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..datasets.descriptors import Descriptors
from ..datasets.errors import InputError
from ..reference import checks

BATCH = 8192  # descriptors that are handed on at a time
# Converting from a lower rate would have to invent too many frames.
LEAST_RATE_SHARE = 0.7

REGISTERED: dict[str, type["Extractor"]] = {}


class Scale(NamedTuple):
    """How small the things to be found are. Whole files that are to be classified have none."""

    seconds: float = 0.0  # of a short event
    side: float = 0.0  # of a small box: pixels or, if `relative`, a share of its picture's side
    relative: bool = False


@dataclass(frozen=True)
class Extractor:
    """Subclass this as a frozen dataclass with a `name`, the `kind` it takes, and `extract`.

    Its fields are its settings, which a model stores as JSON beside the name. Defining the class
    registers the name, so a model that uses it opens wherever the class has been imported.
    """

    name: ClassVar[str]
    kind: ClassVar[str]  # of the media: "sequence", "sound", "video", "image" or "descriptors"
    version: ClassVar[int] = 1  # raise it when its descriptors change, so that none is reused
    cached: ClassVar[bool] = False  # whether reading them from disk beats extracting them again
    empty_is_still: ClassVar[bool] = False  # else a cell without descriptors is missing data
    dimensions: ClassVar[int] = 32  # that a Localizer keeps after PCA
    try_mean: ClassVar[bool] = True  # whether a Classifier also tries each file's mean descriptor
    can_mirror: ClassVar[bool] = False  # whether it has `mirrored`

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            REGISTERED[cls.name] = cls

    def adapted(self, media: Sequence[Any], scale: Scale | None) -> Self:
        """With the settings that suit these measured training media, and things of this size."""
        return self

    def check(self, media: Any) -> None:
        """Raise InputError if media of the right kind do not fit. Their `end` may be unknown."""

    def extract(self, media: Any) -> Iterator[Descriptors]:
        """Batches in order of time, at positions in the media's seconds and pixels."""
        raise NotImplementedError

    def mirrored(self, found: Descriptors) -> Descriptors:
        """What the same media would give in a mirror."""
        raise NotImplementedError

    @property
    def period(self) -> float:
        """Seconds between descriptors, of which a cell lasts a whole number. 0 if uneven."""
        return 0.0

    @property
    def margin(self) -> float:
        """Seconds at each end of a recording in which no descriptor has its middle."""
        return 0.0

    @property
    def delay(self) -> float:
        """The most seconds of a stream that must follow a descriptor's position before it comes."""
        return 2 * self.margin

    @property
    def least_cell(self) -> float:
        """The side of the smallest cell that holds descriptors, in the unit of `Scale.side`."""
        return 0.0

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        """A model file may hold anything: raise ValueError or TypeError for what is unfit."""
        return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in saved.items()})

    def __str__(self) -> str:
        return f"{self.kind}s with {self.name}"


def working_rate(rates: Sequence[float]) -> float:
    """The slowest sets the rate, unless it is so slow that it is more likely a mistake."""
    each = np.array(rates)
    return float(f"{each[each >= np.median(each) / 4].min():.6g}")


def check_rate(name: str, rate: float, learned: float) -> None:
    if rate < LEAST_RATE_SHARE * learned:
        raise InputError(
            f"{name}: {rate:.4g} frames a second are too few for a model of {learned:.4g}; check "
            "that times are in seconds, or train at this rate"
        )


def saved_scale(name: str, value: float) -> float:
    """A positive number from a model file, of which a few can be multiplied and divided."""
    return checks.number(name, value, 1e-30, 1e30)
