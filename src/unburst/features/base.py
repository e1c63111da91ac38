"""`Extractor`: what the pipeline needs of anything that turns media into descriptors."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from ..datasets.annotations import Annotation, Band, Recording
from ..datasets.descriptors import Descriptors, join
from ..datasets.reading import Reading
from ..media.base import Media
from ..media.opening import KINDS
from ..media.ready import Ready
from ..reference import checks
from ..reference.types import Floats
from ..runtime.errors import InputError, whole_number
from ..runtime.progress import Progress

BATCH = 8192  # descriptors that are handed on at a time
# Converting from a lower rate would have to invent too many frames.
LEAST_RATE_SHARE = 0.7

PATCH_SHARE = 2 / 3  # of a short event: long enough to show the order in which things happen

REGISTERED: dict[str, type["Extractor"]] = {}
Made = TypeVar("Made", bound="Extractor")


class Example(NamedTuple):
    media: Media
    event: Annotation


class Scale(NamedTuple):
    """How small the things to be found are. Whole files that are to be classified have none."""

    seconds: float = 0.0  # of a short event
    side: float = 0.0  # of a small box: pixels or, if `relative`, a share of its picture's side
    relative: bool = False
    band: Band | None = None  # that holds every label's `band_of`
    examples: Sequence[Example] = ()  # file by file


class RowParts(NamedTuple):
    """What `Extractor.split` makes of one row."""

    descriptors: int
    length: int  # of each, or 0 if that is not known beforehand
    picture: int  # numbers


@dataclass(frozen=True)
class Extractor:
    """Subclass this as a frozen dataclass with a `name`, the `kind` it takes, and `extract`.

    Its fields are its settings, which a model stores as JSON beside the name. Defining the class
    registers the name, so a model that uses it opens wherever the class has been imported.

    A subclass may also set `empty_is_still` if a cell without descriptors is evidence of stillness,
    `can_mirror` if it has `mirrored`, and `try_mean` if a Classifier should try each file's mean
    descriptor. `components` and `dimensions` are a Localizer's default sizes.
    """

    name: ClassVar[str]
    kind: ClassVar[str]  # of the media: "sequence", "sound", "video", "image" or "descriptors"
    version: ClassVar[int] = 1  # raise it when its descriptors change, so that none is reused
    empty_is_still: ClassVar[bool] = False  # else a cell without descriptors is missing data
    components: ClassVar[int] = 32  # of a Localizer's mixture
    dimensions: ClassVar[int] = 32  # that a Localizer keeps after PCA
    try_mean: ClassVar[bool] = True  # whether a Classifier also tries each file's mean descriptor
    can_mirror: ClassVar[bool] = False  # whether it has `mirrored`
    # Whether labels that differ much in length or band are each described in a way of their own.
    fits_each_label: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if is_built_in(REGISTERED.get(cls.name, cls)) and not is_built_in(cls):
                raise InputError(f"{cls.name!r} names one of unburst's extractors; choose another")
            REGISTERED[cls.name] = cls

    def adapted(self, media: Sequence[Any], scale: Scale | None) -> Self:
        """With the settings that suit these measured training media, and things of this size."""
        return self

    def views(self, media: Sequence[Any], scale: Scale) -> "list[Extractor]":
        """The adapted extractors among which validation chooses. The most robust comes first."""
        return [self.adapted(media, scale)]

    def band_of(self, media: Sequence[Any], examples: Sequence[Example]) -> Band | None:
        """The frequencies of one label's examples, if its detections are to have a band."""
        return None

    def taught(
        self, recordings: Sequence[Recording], media: Sequence[Any], seed: int, progress: Progress
    ) -> Self:
        """After `adapted`, with what it learns from the events in these recordings."""
        return self

    def after_training(self) -> Self:
        """Return a copy without anything that `taught` noted about single training files."""
        return self

    def prepare(self) -> None:
        """Load what it needs. An InputError from here is told once, and not for each file."""

    def reading(self, given: Reading) -> Reading:
        """How to open new input, with what was learned of the training files filled in."""
        return given

    def check(self, media: Any) -> None:
        """Raise InputError if media of the right kind do not fit. Their `end` may be unknown."""

    def check_saved(self, name: str, theirs: "Extractor") -> None:
        """Raise InputError unless descriptors that `theirs` made can stand for its own."""
        if theirs != self:
            raise InputError(
                f"{name}: extracted with other settings than the model's; give the original "
                "file, or extract all files with the same options"
            )

    def extract(self, media: Any) -> Iterator[Descriptors]:
        """Batches in order of time, at positions in the media's seconds and pixels."""
        raise NotImplementedError

    def resume(self, media: Any, part: int) -> Iterator[Descriptors]:
        """What `extract` gives, from no later than this `part` on. Batches set `reached`."""
        raise NotImplementedError

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """For a Localizer, what N extracted rows hold: descriptors, and a picture for templates.

        Each row may give several descriptors, so they are (N × m, d). The picture (N, B) is a few
        numbers for each position, such as its colour. With B = 0 there are no templates.
        """
        return values, values[:, :0]

    def mirrored(self, found: Descriptors) -> Descriptors:
        """What the same media would give in a mirror."""
        raise NotImplementedError

    def cache_key(self, media: Any) -> str | None:
        """To keep descriptors on disk: all that they depend on, but the file and `version`."""
        return None

    def count(self, media: Any) -> float:
        """About how many descriptors measured media give, or 0 if that cannot be foreseen."""
        return float(media.duration / self.period) if self.period else 0.0

    @property
    def members(self) -> tuple["Extractor", ...]:
        """Itself, unless it is a pair. Each member gets a vocabulary of its own."""
        return (self,)

    @property
    def widths(self) -> dict[str, int]:
        """The numbers in each channel, if they are known beforehand."""
        return {}

    @property
    def row_parts(self) -> RowParts:
        descriptors, picture = self.split(np.zeros((1, sum(self.widths.values())), np.float32))
        return RowParts(len(descriptors), descriptors.shape[1], picture.shape[1])

    @property
    def gives_odds(self) -> bool:
        """Whether, once `taught`, a descriptor is the log odds of the sorted labels."""
        return False

    @property
    def picked_columns(self) -> tuple[str, ...] | None:
        """The columns that it picks from a table, or None if the estimator must pick them."""
        return None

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
    def part(self) -> float:
        """Seconds from each place at which a built-in extractor can `resume` to the next, or 0."""
        return 0.0

    def least_cell(self, media: Any) -> float:
        """In pixels of this picture, the side of the smallest cell that is worth describing."""
        return 0.0

    def settings(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in dataclasses.asdict(self).items()}

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        """A model file may hold anything: raise ValueError or TypeError for what is unfit."""
        return unchecked(cls, saved)

    def __str__(self) -> str:
        return f"each {self.kind} with {self.name}"


def check_extractor(given: object) -> Extractor | None:
    """Before any long work: a saved model must open with the same class and settings."""
    if given is None:
        return None
    if not isinstance(given, Extractor):
        raise InputError(f"extractor must be an instance of unburst.Extractor, got {given!r}")
    its_class, fields = type(given), {field.name for field in dataclasses.fields(given)}
    if is_built_in(its_class):
        return given
    if "name" not in vars(its_class):
        raise InputError(f"{its_class.__name__} has no name of its own; set `name` in the class")
    kinds = [kind for kind in KINDS if kind != Ready.kind]  # those are used as they are
    if getattr(given, "kind", None) not in kinds:
        raise InputError(f"{given.name}: set `kind` to one of {', '.join(kinds)}")
    if stray := [k for k in vars(given) if k not in fields and not hasattr(its_class, k)]:
        raise InputError(
            f"{given.name}: a model cannot store {stray[0]}; make it a field of a frozen dataclass"
        )
    try:
        json.dumps(given.settings())
    except TypeError as error:
        raise InputError(
            f"{given.name}: {error}; give its fields numbers, text or tuples"
        ) from None
    return given


def is_built_in(its_class: type) -> bool:
    return its_class.__module__.startswith(f"{__package__}.")


def unchecked(its_class: type[Made], settings: dict[str, Any]) -> Made:
    """With the fields that `Extractor.settings` gave, after JSON has made lists of their tuples."""

    def as_tuples(value: Any) -> Any:
        return tuple(map(as_tuples, value)) if isinstance(value, list) else value

    return its_class(**{name: as_tuples(value) for name, value in settings.items()})


def _plain(value: Any) -> Any:
    """Python's numbers in place of numpy's, which JSON refuses."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def in_frames(batches: Iterable[Descriptors], media: Media) -> Iterator[Descriptors]:
    """With t in frames from the start, and the extent, in batches of BATCH rows or a few more."""
    frames = max(round(media.duration * media.rate), 1)
    extents = {"x": media.size[0], "y": media.size[1], "t": frames}

    def framed(found: Descriptors) -> Descriptors:
        extent, is_time = [float(extents[a]) for a in found.axes], [a == "t" for a in found.axes]
        at = np.where(is_time, (found.positions - media.start) * media.rate, found.positions)
        at = at.clip(0, extent).astype(np.float32)
        return Descriptors(found.channels, at, found.axes, tuple(extent))

    waiting: dict[tuple[str, ...], list[Descriptors]] = {}  # by channels, since a pair's differ
    rows: Counter[tuple[str, ...]] = Counter()
    for found in batches:
        if rows[channels := tuple(found.channels)] >= BATCH:
            yield framed(join(waiting.pop(channels)))
            rows[channels] = 0
        waiting.setdefault(channels, []).append(found)
        rows[channels] += len(found.positions)
    yield from (framed(join(rest)) for rest in waiting.values())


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


def saved_indices(saved: Iterable[int], count: int) -> tuple[int, ...]:
    """Check that indices from a model file point into `count` things."""
    return tuple(whole_number("an index", each, 0, count - 1) for each in saved)


def saved_singles(name: str, saved: object) -> Floats:
    """Check that an array from a model file fits float32, and return it as that."""
    if not isinstance(saved, np.ndarray) or not (np.abs(saved) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{name} must be an array of float32")
    return saved.astype(np.float32)
