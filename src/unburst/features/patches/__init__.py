"""Descriptors from sequences: short overlapping patches of frames."""

from collections import Counter, abc
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ...datasets.annotations import Recording
from ...datasets.descriptors import Descriptors
from ...media.base import Media
from ...media.sequence import Sequence, listed
from ...media.stamps import BURST_SECONDS, HEAD_ROWS, HEAD_SECONDS
from ...reference import checks
from ...reference.types import Floats
from ...runtime.errors import InputError, whole_number
from ...runtime.progress import Progress
from ..base import (
    LEAST_RATE_SHARE,
    PATCH_SHARE,
    Extractor,
    Scale,
    check_rate,
    saved_scale,
    working_rate,
)
from .chosen_channels import MOST_COLUMNS, ChosenChannels
from .local_statistics import reach_for
from .mixing import from_text, learn_mixing
from .pose import Skeleton
from .ranges import Ranges, learn_ranges, warning_if_unusual
from .resampling import FILLED_FRAMES, longest_pause, resample
from .saved_numbers import as_text
from .skeleton_fitting import learn_skeleton
from .stacking import CHANNEL, Frames, in_steps, patch_length, stack_patches

# A patch spans a sixth of a short recording, but not so many frames that it loses their detail.
_PATCHES_IN_A_SHORT_ONE, _MOST_PATCH_FRAMES = 6, 64
_MOST_STEPS, _MOST_PATCH_VALUES = 16, 512
_MOST_UNMIXED = 42  # channels: more would leave fewer than 12 steps
_FEW_CHANNELS = 8  # need no choosing, since PCA leaves each of them several dimensions
_MOST_CHANNELS = 40_000  # their ranges and mixing must fit a model's header


@dataclass(frozen=True)
class Patches(Extractor):
    """Patches of `steps` steps of `pool` frames each. `adapted` chooses what is not given."""

    name: ClassVar[str] = "patches"
    kind: ClassVar[str] = "sequence"
    fits_each_label: ClassVar[bool] = True

    rate: float = 0.0
    channels: tuple[str, ...] = ()  # in the order that they were learned in
    pool: int = 0
    steps: int = 0
    # The rows of Ranges. Descriptors fit a model whatever these are.
    ranges: tuple[tuple[float, ...], ...] = field(default=(), compare=False)
    mixing: str = ""  # a matrix that makes wide input narrow, as text
    pose: bool = True  # whether tracked points become features of their pose
    choose: bool = True  # whether the labels of events choose among many channels
    skeleton: Skeleton | None = None  # if the channels are a pose
    chosen: ChosenChannels | None = None  # by the labels

    def adapted(self, media: abc.Sequence[Sequence], scale: Scale | None) -> Self:
        """For the most common channels among the media."""
        for each in media:
            each.measure()
        common = Counter(each.channels for each in media).most_common(1)[0][0]
        alike = [each for each in media if each.channels == common]
        channels = self._columns(alike[0]) if self.channels else common
        if len(channels) > _MOST_CHANNELS:
            raise InputError(
                f"{alike[0].name}: {len(channels):,} channels are more than {_MOST_CHANNELS:,}; "
                "save frames × channels, or fewer channels"
            )
        rate = self.rate or working_rate([each.rate for each in alike])
        seconds = PATCH_SHARE * scale.seconds if scale else _seconds_for_clips(media)
        frames = max(round(seconds * rate), 2)
        skeleton = learn_skeleton(alike, channels) if self.pose else None
        made = Patches(rate, channels, 1, frames, skeleton=skeleton)._mixed(alike)
        most_steps = self.steps or min(_MOST_STEPS, _MOST_PATCH_VALUES // made.frame_width)
        pool = self.pool or max(round(frames / most_steps), 1)
        steps = self.steps or min(max(round(frames / pool), 1), most_steps)
        if all(channels):
            alike = [each for each in media if set(channels) <= set(each.channels)]
        # A pose may lie anywhere.
        ranges = None if skeleton else learn_ranges(alike, channels, are_clips=scale is None)
        made = replace(made, pool=pool, steps=steps, pose=self.pose, choose=self.choose)
        return self.from_settings(made.with_ranges(ranges).settings())  # checks what was given

    def taught(
        self,
        recordings: abc.Sequence[Recording],
        media: abc.Sequence[Media],
        seed: int,
        progress: Progress,
    ) -> Self:
        """With the channels that the labels choose, for a pose or a wide table."""
        from .choosing import Offer, choose_channels  # it imports scikit-learn, which is slow

        sequences = [each for each in media if isinstance(each, Sequence)]
        if not self.choose or len(sequences) < len(media):  # descriptors were saved as they are
            return self
        widest = replace(self, mixing="")
        if self.skeleton:
            with_roles = replace(self.skeleton, roles=bool(self.skeleton.animals))
            skeletons = self.skeleton, with_roles, replace(with_roles, place=True)
            # Speeds are features already, so of a pooled step only the means are offered.
            ends = sorted({each.width(len(self.channels)) for each in skeletons})
            widest = replace(widest, skeleton=skeletons[-1])
        else:
            ends = [widest.step_width]
        if ends[-1] > MOST_COLUMNS or not (self.skeleton or len(self.channels) > _FEW_CHANNELS):
            return self
        offer = Offer(widest.steps_of, self.period, widest.frame_width, ends, bool(self.skeleton))
        chosen = choose_channels(offer, recordings, sequences, seed, progress)
        if not chosen:
            return self
        return replace(widest, chosen=chosen, steps=1 if chosen.only_odds else self.steps)

    def _mixed(self, media: list[Sequence]) -> Self:
        def read(each: Sequence) -> abc.Iterator[Floats]:
            if self.skeleton:
                return (frames.values for frames in self._frames(each))
            return (samples.values for samples, _ in each.read(self.channels))

        if self.frame_width <= _MOST_UNMIXED:
            return self
        return replace(self, mixing=as_text(learn_mixing(media, read, self.frame_width)))

    def with_ranges(self, ranges: Ranges | None) -> Self:
        rows = (tuple(float(f"{x:.6g}") for x in row) for row in ranges or ())
        return replace(self, ranges=tuple(rows))

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        pool = whole_number("pool", saved["pool"], 1, 10**12)
        steps = whole_number("steps", saved["steps"], 1, _MOST_PATCH_VALUES)
        channels = tuple(map(str, saved["channels"]))
        # A column that is named many times would be copied as often.
        if not channels or (any(channels) and len(set(channels)) < len(channels)):
            raise ValueError("its channels are missing or repeated")
        ranges = tuple(
            tuple(checks.number("a range", x, -1e150, 1e150) for x in row)
            for row in saved.get("ranges", ())
        )
        if ranges and [*map(len, ranges)] != [len(channels)] * len(Ranges._fields):
            raise ValueError("its ranges do not fit its channels")
        rate, mixing = saved_scale("rate", saved["rate"]), saved.get("mixing") or ""
        pose, choose = (bool(saved.get(name, True)) for name in ("pose", "choose"))
        skeleton = saved.get("skeleton") and Skeleton.from_settings(
            saved["skeleton"], len(channels)
        )
        made = cls(rate, channels, pool, steps, ranges, mixing, pose, choose, skeleton or None)
        columns = made.step_width  # which checks the mixing
        chosen = (
            ChosenChannels.from_settings(saved["chosen"], columns) if saved.get("chosen") else None
        )
        return replace(made, chosen=chosen)

    @property
    def widths(self) -> dict[str, int]:
        return {CHANNEL: self.steps * (self.chosen.width if self.chosen else self.step_width)}

    @property
    def gives_odds(self) -> bool:
        return bool(self.chosen and self.chosen.only_odds)

    @property
    def on_whole_cells(self) -> bool:
        """Only for an older model with chosen channels, and patches of a few frames."""
        return bool(self.chosen and not self.chosen.reach and self.steps < 8 and self.pool == 1)

    @property
    def frame_width(self) -> int:
        count = self._unmixed_width
        return len(from_text(self.mixing, count)) if self.mixing else count

    @property
    def step_width(self) -> int:
        """Before the labels choose."""
        return patch_length(self.frame_width, self.pool, 1)

    @property
    def period(self) -> float:
        return self.pool / self.rate

    @property
    def margin(self) -> float:
        return self.steps * self.period / 2

    @property
    def delay(self) -> float:
        """The second half of a patch, with two dropouts and a burst in it, or a stream's head."""
        pause = longest_pause(self.rate, 2 * self.margin)
        pauses = 2 * pause + FILLED_FRAMES / self.rate
        if self.chosen and self.chosen.trees:  # they look ahead, past a dropout each half patch
            ahead = (self._reach + 1) * self.period
            pauses += ahead + pause * (1 + ahead / self.margin)
        head = max(HEAD_SECONDS, HEAD_ROWS / (LEAST_RATE_SHARE * self.rate))
        return max(self.margin + pauses + min(BURST_SECONDS, head), head - self.margin)

    def __str__(self) -> str:
        count = len(self.channels)
        if self.skeleton:
            animals = f" on {len(self.skeleton.animals)} animals" * bool(self.skeleton.animals)
            points = f"{len(self.skeleton.points)} points{animals}"
            return f"a pose of {points} at {self.rate:g} frames a second"
        names = f" ({listed(self.channels)})" if all(self.channels) else ""
        return f"{count} channel{'s' * (count != 1)}{names} at {self.rate:g} frames a second"

    def check(self, media: Sequence) -> None:
        self._columns(media)
        if media.rate < LEAST_RATE_SHARE * self.rate and not media.live:
            media.measure()  # only a part may be slow, which `extract` tells
        check_rate(media.name, max(media.rate, media.top_rate), self.rate)

    def extract(self, media: Sequence) -> abc.Iterator[Descriptors]:
        if not self.chosen:
            return stack_patches(self._frames(media), self.rate, self.pool, self.steps)
        steps = self.chosen.applied(self.steps_of(media), media, self._reach)
        return stack_patches(steps, 1 / self.period, 1, self.steps)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """The picture is each patch's middle step."""
        return values, values[:, self.steps // 2 :: self.steps]

    def steps_of(self, media: Sequence) -> abc.Iterator[Frames]:
        """With all `step_width` numbers."""
        return in_steps(self._frames(media), self.pool)

    def _frames(self, media: Sequence) -> abc.Iterator[Frames]:
        columns = self._columns(media)
        ranges = Ranges(*np.array(self.ranges)) if self.ranges else None
        if self.skeleton:
            samples = self.skeleton.read(media, columns)
        else:
            samples = media.read(columns, (ranges.low + ranges.high) / 2 if ranges else 0.0)
        frames = resample(media, samples, self.rate, 2 * self.margin)
        if ranges:
            frames = warning_if_unusual(frames, media, columns, ranges)
        if self.skeleton:
            frames = self.skeleton.described(frames)
        if self.mixing:
            mixing = from_text(self.mixing, self._unmixed_width).T
            frames = (each._replace(values=each.values @ mixing) for each in frames)
        return frames

    @property
    def _reach(self) -> int:
        return self.chosen.reach if self.chosen and self.chosen.reach else reach_for(self.steps)

    @property
    def _unmixed_width(self) -> int:
        return self.skeleton.width(len(self.channels)) if self.skeleton else len(self.channels)

    def _columns(self, media: Sequence) -> tuple[str, ...]:
        """Channels are matched by name where both sides have names, and otherwise by position."""
        if all(self.channels) and all(media.channels):
            present = set(media.source.columns)
            if missing := tuple(name for name in self.channels if name not in present):
                raise InputError(
                    f"{media.name}: no column {listed(missing)}; the model needs the channels "
                    f"{listed(self.channels)}, and this has {listed(media.source.columns)}"
                )
            return self.channels
        if len(media.channels) != len(self.channels):
            raise InputError(
                f"{media.name}: {len(media.channels)} channels; the model needs "
                f"{len(self.channels)}, as frames × channels"
            )
        return media.channels


def _seconds_for_clips(media: abc.Sequence[Sequence]) -> float:
    short = float(np.percentile([each.duration for each in media], 10))
    return min(short / _PATCHES_IN_A_SHORT_ONE, _MOST_PATCH_FRAMES / min(m.rate for m in media))
