"""`Extractor`: what the pipeline needs of anything that turns media into descriptors."""

import dataclasses
import json
import math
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
# Input needs at least this share of a model's frame rate, or too many frames would be made up.
LEAST_RATE_SHARE = 0.7

PATCH_SHARE = 2 / 3  # of a short event, so that a patch shows the order in which things happen
_PANORAMA = 2.5  # a picture this many times as elongated shows its objects 1.6 times too small

REGISTERED: dict[str, type["Extractor"]] = {}
Made = TypeVar("Made", bound="Extractor")


class Example(NamedTuple):
    """A training event, and the media that it lies in."""

    media: Media
    event: Annotation


class Scale(NamedTuple):
    """How small the events or objects in the training data are."""

    seconds: float = 0.0  # of a short event
    side: float = 0.0  # of a small box, in pixels or, if `relative`, as a share of its picture's
    relative: bool = False
    band: Band | None = None  # the frequencies of all labels together, by `Extractor.band_of`
    examples: Sequence[Example] = ()  # in the order of the files


class RowParts(NamedTuple):
    """The sizes of what `Extractor.split` makes of one row."""

    descriptors: int
    length: int  # of each descriptor, or 0 if that is not known beforehand
    picture: int  # how many numbers the picture has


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
    empty_is_still: ClassVar[bool] = False  # otherwise a cell without descriptors is missing data
    components: ClassVar[int] = 32  # of a Localizer's mixture
    dimensions: ClassVar[int] = 32  # that a Localizer keeps after PCA
    try_mean: ClassVar[bool] = True  # whether a Classifier also tries each file's mean descriptor
    can_mirror: ClassVar[bool] = False  # whether it has `mirrored`
    # If this is set, labels that differ much in length or band each get settings of their own.
    fits_each_label: ClassVar[bool] = False
    is_network: ClassVar[bool] = False  # whether reports call its descriptors the network's
    mean_only: ClassVar[tuple[str, ...]] = ()  # channels that a Classifier can only average

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if is_built_in(REGISTERED.get(cls.name, cls)) and not is_built_in(cls):
                raise InputError(f"{cls.name!r} names one of unburst's extractors; choose another")
            REGISTERED[cls.name] = cls

    def adapted(self, media: Sequence[Any], scale: Scale | None) -> Self:
        """Return a copy whose settings suit these training media, which have been measured.

        `scale` is None if whole files are to be classified.
        """
        return self

    def views(self, media: Sequence[Any], scale: Scale) -> "list[Extractor]":
        """Return the adapted copies that validation chooses among, with the most robust first."""
        return [self.adapted(media, scale)]

    def band_of(self, media: Sequence[Any], examples: Sequence[Example]) -> Band | None:
        """Return the frequencies of one label's examples, if its detections are to have a band."""
        return None

    def taught(
        self, recordings: Sequence[Recording], media: Sequence[Any], seed: int, progress: Progress
    ) -> Self:
        """Return a copy that has learned from the training events. It is called after `adapted`."""
        return self

    def after_training(self) -> Self:
        """Return a copy without anything that `taught` noted about single training files."""
        return self

    def stabilized(self, stabilize: bool) -> Self:
        """Return a copy that does or does not cancel the camera's motion, if it can do so."""
        return self

    def prepare(self) -> None:
        """Load what the extractor needs. An InputError here is reported once, not for each file."""

    def reading(self, given: Reading) -> Reading:
        """Return the options for opening new input, completed by those of the training files."""
        return given

    def check(self, media: Any) -> None:
        """Raise InputError if it cannot describe these media. Their `end` may be unknown."""

    def check_saved(self, name: str, theirs: "Extractor") -> None:
        """Raise InputError unless descriptors saved by `theirs` can replace this extractor's."""
        if theirs != self:
            raise InputError(
                f"{name}: extracted with other settings than the model's; give the original "
                "file, or extract all files with the same options"
            )

    def extract(self, media: Any) -> Iterator[Descriptors]:
        """Yield batches in order of time, at positions in the media's seconds and pixels."""
        raise NotImplementedError

    def resume(self, media: Any, part: int) -> Iterator[Descriptors]:
        """Yield what `extract` does, but begin at or before `part` × `self.part` seconds.

        Every batch must set `reached`.
        """
        raise NotImplementedError

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Split N extracted rows into descriptors and a picture for templates, for a Localizer.

        Each row may give several descriptors, so they are (N × m, d). The picture (N, B) is a few
        numbers for each position, such as its colour. With B = 0 there are no templates.
        """
        return values, values[:, :0]

    def mirrored(self, found: Descriptors) -> Descriptors:
        """Return the descriptors that the media's mirror image would give."""
        raise NotImplementedError

    def cache_key(self, media: Any) -> str | None:
        """Return everything that the descriptors depend on, apart from the file and `version`.

        A key turns on the disk cache for these media, and None leaves it off.
        """
        return None

    def count(self, media: Any) -> float:
        """Estimate how many descriptors measured media give, or return 0 if that is unknown."""
        return float(media.duration / self.period) if self.period else 0.0

    def counted_frame_rate(self, media: Sequence[Any]) -> float:
        """Return the frame rate at which a preset's window sizes, given in frames, are counted."""
        return working_rate([each.rate for each in media])

    def member_of(self, found: Descriptors) -> int:
        """Return the index in `members` of the extractor that made this batch."""
        return 0

    @property
    def members(self) -> tuple["Extractor", ...]:
        """The extractors that each get a vocabulary: two for a `Pair`, and otherwise itself."""
        return (self,)

    @property
    def widths(self) -> dict[str, int]:
        """How many numbers each channel has, if that is known beforehand."""
        return {}

    @property
    def row_parts(self) -> RowParts:
        descriptors, picture = self.split(np.zeros((1, sum(self.widths.values())), np.float32))
        return RowParts(len(descriptors), descriptors.shape[1], picture.shape[1])

    @property
    def gives_odds(self) -> bool:
        """Whether a descriptor holds the log odds of each label, with the labels sorted."""
        return False

    @property
    def picked_columns(self) -> tuple[str, ...] | None:
        """The columns that it picks from a table, or None if the estimator must pick them."""
        return None

    @property
    def period(self) -> float:
        """Seconds between descriptors, or 0 if they vary. A cell lasts a multiple of this."""
        return 0.0

    @property
    def margin(self) -> float:
        """Seconds at each end of a recording in which no descriptor has its middle."""
        return 0.0

    @property
    def delay(self) -> float:
        """The most seconds by which a descriptor lags behind the input of a stream."""
        return 2 * self.margin

    @property
    def part(self) -> float:
        """Seconds between the places at which it can `resume`, or 0 if it cannot."""
        return 0.0

    def least_cell(self, media: Any) -> float:
        """Return the side of the smallest cell that is worth describing, in the media's pixels."""
        return 0.0

    def settings(self) -> dict[str, Any]:
        """Return the fields as a model stores them."""
        return {name: _plain(value) for name, value in dataclasses.asdict(self).items()}

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        """Rebuild an extractor from `settings`.

        Raise ValueError or TypeError if they are invalid.
        """
        return without_checks(cls, saved)

    def __str__(self) -> str:
        return f"each {self.kind} with {self.name}"


def check_extractor(given: object) -> Extractor | None:
    """Refuse an extractor that a model could not store, before training spends time on it."""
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


def without_checks(its_class: type[Made], settings: dict[str, Any]) -> Made:
    """Make an extractor from saved settings without checking them. Lists become tuples again."""

    def as_tuples(value: Any) -> Any:
        return tuple(map(as_tuples, value)) if isinstance(value, list) else value

    return its_class(**{name: as_tuples(value) for name, value in settings.items()})


def _plain(value: Any) -> Any:
    """Replace numpy's numbers, which JSON refuses, by Python's."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def in_frames(batches: Iterable[Descriptors], media: Media) -> Iterator[Descriptors]:
    """Yield the descriptors as a descriptor file holds them.

    Time counts frames from the start, the extent is set, and a batch has at least `BATCH` rows
    unless it is the last.
    """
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


def part_seconds(extractor: Extractor) -> float:
    """Return the extractor's `part`, or 0 for a user's class, whose `resume` may be wrong."""
    return extractor.part if is_built_in(type(extractor)) else 0.0


def part_at(time: float, seconds: float) -> int:
    """Return the number of the part of `seconds` that holds this time. An edge begins a part."""
    return math.floor(max(time, 0) / seconds + 1e-6) if seconds else 0


def working_rate(rates: Sequence[float]) -> float:
    """Return the lowest rate, ignoring any below a quarter of the median as a likely mistake."""
    each = np.array(rates)
    return float(f"{each[each >= np.median(each) / 4].min():.6g}")


def check_rate(name: str, rate: float, learned: float) -> None:
    if rate < LEAST_RATE_SHARE * learned:
        raise InputError(
            f"{name}: {rate:.4g} frames a second are too few for a model of {learned:.4g}; check "
            "that times are in seconds, or train at this rate"
        )


def check_elongation(media: Media, trained: float) -> None:
    """Refuse a picture that is far more elongated than the `trained` ratio of sides."""
    if max(media.size) / min(media.size) > _PANORAMA * trained:
        raise InputError(
            f"{media.name}: far longer than any training picture, and the model measures boxes "
            "by their picture's size; cut the image into tiles, or train on some like it"
        )


def saved_scale(name: str, value: float) -> float:
    """Check that a number from a model file is positive, and safe to multiply and divide by."""
    return checks.number(name, value, 1e-30, 1e30)


def saved_indices(saved: Iterable[int], count: int) -> tuple[int, ...]:
    """Check that indices from a model file point into `count` things."""
    return tuple(whole_number("an index", each, 0, count - 1) for each in saved)


def saved_singles(name: str, saved: object) -> Floats:
    """Check that an array from a model file fits float32, and convert it to float32."""
    if not isinstance(saved, np.ndarray) or not (np.abs(saved) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{name} must be an array of float32")
    return saved.astype(np.float32)
