"""Descriptors from sequences: short overlapping patches of frames.

Rows become frames at the model's rate (`resampling`), which are checked against the training data
(`ranges`). Tracked points become features of their pose (`pose`). Many channels become few, with
labels (`choosing`) or without (`mixing`). Frames are then pooled and stacked (`stacking`).
"""

import math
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
from .mixing import Mixing, learn_mixing
from .pose import Skeleton
from .ranges import Ranges, learn_ranges, warning_if_unusual
from .resampling import FILLED_FRAMES, longest_pause, resample
from .skeleton_fitting import learn_skeleton
from .stacking import CHANNEL, Frames, in_steps, stack_patches, step_width

# A patch spans a sixth of a short clip, but not so many frames that it loses their detail.
_PATCHES_IN_A_SHORT_CLIP, _MOST_PATCH_FRAMES = 6, 64
_MOST_STEPS, _MOST_PATCH_VALUES = 16, 512
_MOST_UNMIXED = 42  # more channels would leave a patch fewer than 12 steps
_FEW_CHANNELS = 8  # PCA leaves each of so few channels several dimensions, so all are kept
_MOST_CHANNELS = 40_000  # their names and ranges must fit a model's header


@dataclass(frozen=True)
class Patches(Extractor):
    """Describes a sequence by patches of `steps` steps, each of which pools `pool` frames."""

    name: ClassVar[str] = "patches"
    kind: ClassVar[str] = "sequence"
    fits_each_label: ClassVar[bool] = True

    rate: float = 0.0
    channels: tuple[str, ...] = ()  # in the order in which they were learned
    pool: int = 0
    steps: int = 0
    # These are the rows of `Ranges`. They serve only for warnings, so comparisons ignore them.
    ranges: tuple[tuple[float, ...], ...] = field(default=(), compare=False)
    mixing: Mixing | None = None  # set if there are too many channels for a patch
    pose: bool = True  # whether tracked points become features of their pose
    choose: bool = True  # whether the labels of events choose among many channels
    skeleton: Skeleton | None = None  # set if the channels are a pose
    chosen: ChosenChannels | None = None  # set if the labels have chosen

    def adapted(self, media: abc.Sequence[Sequence], scale: Scale | None) -> Self:
        """Return a copy for the channels that most of the media have."""
        for each in media:
            each.measure()
        common = Counter(each.channels for each in media).most_common(1)[0][0]
        alike = [each for each in media if each.channels == common]
        channels = self._columns_in(alike[0]) if self.channels else common
        if len(channels) > _MOST_CHANNELS:
            raise InputError(
                f"{alike[0].name}: {len(channels):,} channels are more than {_MOST_CHANNELS:,}; "
                "save frames × channels, or fewer channels"
            )
        rate = self.rate or working_rate([each.rate for each in alike])
        seconds = PATCH_SHARE * scale.seconds if scale else _seconds_for_clips(media)
        frames = max(round(seconds * rate), 2)
        skeleton = learn_skeleton(alike, channels) if self.pose else None
        made = Patches(rate, channels, 1, frames, skeleton=skeleton)._with_mixing(alike)
        most_steps = self.steps or min(_MOST_STEPS, _MOST_PATCH_VALUES // made.frame_width)
        pool = self.pool or max(round(frames / most_steps), 1)
        steps = self.steps or min(max(round(frames / pool), 1), most_steps)
        made = replace(made, pool=pool, steps=steps, pose=self.pose, choose=self.choose)
        if not skeleton:  # a pose may lie anywhere, so it has no ranges
            if all(channels):
                alike = [each for each in media if set(channels) <= set(each.channels)]
            ranges = learn_ranges(alike, channels, are_clips=scale is None) or ()
            rounded = tuple(tuple(float(f"{x:.6g}") for x in row) for row in ranges)
            made = replace(made, ranges=rounded)
        return self.from_settings(made.settings())  # this checks the user's settings

    def _with_mixing(self, media: list[Sequence]) -> Self:
        def read(each: Sequence) -> abc.Iterator[Floats]:
            if self.skeleton:
                return (frames.values for frames in self._frames(each))
            return (samples.values for samples, _ in each.read(self.channels))

        if self.frame_width <= _MOST_UNMIXED:
            return self
        return replace(self, mixing=learn_mixing(media, read, self.frame_width))

    def taught(
        self,
        recordings: abc.Sequence[Recording],
        media: abc.Sequence[Media],
        seed: int,
        progress: Progress,
    ) -> Self:
        """Return a copy with the channels that the labels choose, for a pose or a wide table."""
        from .choosing import choose_channels  # it imports scikit-learn, which is slow
        from .screening import ColumnsOnOffer

        sequences = [each for each in media if isinstance(each, Sequence)]
        if not self.choose or len(sequences) < len(media):  # some media are saved descriptors
            return self
        widest = replace(self, mixing=None)
        if self.skeleton:
            with_roles = replace(self.skeleton, roles=bool(self.skeleton.animals))
            skeletons = self.skeleton, with_roles, replace(with_roles, place=True)
            # A pose's speeds are features already, so only the means of a pooled step are offered.
            ends = sorted({each.width(len(self.channels)) for each in skeletons})
            widest = replace(widest, skeleton=skeletons[-1])
        else:
            ends = [widest.step_width]
        if ends[-1] > MOST_COLUMNS or not (self.skeleton or len(self.channels) > _FEW_CHANNELS):
            return self
        is_pose = self.skeleton is not None
        offer = ColumnsOnOffer(widest._steps_of, self.period, widest.frame_width, ends, is_pose)
        chosen = choose_channels(offer, recordings, sequences, seed, progress)
        if not chosen:
            return self
        return replace(widest, chosen=chosen, steps=1 if chosen.only_odds else self.steps)

    def after_training(self) -> Self:
        return replace(self, chosen=replace(self.chosen, folds={})) if self.chosen else self

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if self.chosen:
            del settings["chosen"]["folds"]
        return settings

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        channels = tuple(map(str, saved["channels"]))
        # A repeated name is refused, since its column would be copied for each mention.
        if not channels or (any(channels) and len(set(channels)) < len(channels)):
            raise ValueError("its channels are missing or repeated")
        ranges = tuple(
            tuple(checks.number("a range", x, -1e150, 1e150) for x in row)
            for row in saved.get("ranges", ())
        )
        if ranges and [len(row) for row in ranges] != [len(channels)] * len(Ranges._fields):
            raise ValueError("its ranges do not fit its channels")
        made = cls(
            rate=saved_scale("rate", saved["rate"]),
            channels=channels,
            pool=whole_number("pool", saved["pool"], 1, 10**12),
            steps=whole_number("steps", saved["steps"], 1, _MOST_PATCH_VALUES),
            ranges=ranges,
            pose=bool(saved.get("pose", True)),
            choose=bool(saved.get("choose", True)),
        )
        # Each of these must fit the width that the ones before it leave.
        if skeleton := saved.get("skeleton"):
            made = replace(made, skeleton=Skeleton.from_settings(skeleton, made.frame_width))
        if mixing := saved.get("mixing"):
            made = replace(made, mixing=Mixing.from_settings(mixing, made.frame_width))
        if chosen := saved.get("chosen"):
            made = replace(made, chosen=ChosenChannels.from_settings(chosen, made.step_width))
        return made

    @property
    def picked_columns(self) -> tuple[str, ...]:
        return self.channels

    @property
    def widths(self) -> dict[str, int]:
        return {CHANNEL: self.steps * (self.chosen.width if self.chosen else self.step_width)}

    @property
    def gives_odds(self) -> bool:
        return bool(self.chosen and self.chosen.only_odds)

    @property
    def frame_width(self) -> int:
        """How many numbers a frame has."""
        if self.mixing:
            return len(self.mixing.matrix)
        return self.skeleton.width(len(self.channels)) if self.skeleton else len(self.channels)

    @property
    def step_width(self) -> int:
        """How many numbers a step has, before the labels choose among them."""
        return step_width(self.frame_width, self.pool)

    @property
    def period(self) -> float:
        return self.pool / self.rate

    @property
    def margin(self) -> float:
        return self.steps * self.period / 2

    @property
    def delay(self) -> float:
        """The most seconds of lag: half a patch, two dropouts and a burst of rows.

        The first patches also wait for the head of the stream, which tells its rate.
        """
        pause = longest_pause(self.rate, 2 * self.margin)
        pauses = 2 * pause + FILLED_FRAMES / self.rate
        if self.chosen and self.chosen.trees:  # trees look ahead, with a dropout in each half patch
            ahead = (self.chosen.reach + 1) * self.period
            pauses += ahead + pause * (1 + ahead / self.margin)
        head = max(HEAD_SECONDS, HEAD_ROWS / (LEAST_RATE_SHARE * self.rate))
        return max(self.margin + pauses + min(BURST_SECONDS, head), head - self.margin)

    def __str__(self) -> str:
        if self.skeleton:
            what = f"a pose of {len(self.skeleton.points)} points"
            if self.skeleton.animals:
                what += f" on {len(self.skeleton.animals)} animals"
        else:
            what = "1 channel" if len(self.channels) == 1 else f"{len(self.channels)} channels"
            if all(self.channels):
                what += f" ({listed(self.channels)})"
        return f"{what} at {self.rate:g} frames a second"

    def check(self, media: Sequence) -> None:
        self._columns_in(media)
        if media.rate < LEAST_RATE_SHARE * self.rate and not media.live:
            media.measure()  # if only a part of it is slow, `extract` gives a warning instead
        check_rate(media.name, max(media.rate, media.top_rate), self.rate)

    def extract(self, media: Sequence) -> abc.Iterator[Descriptors]:
        if not self.chosen:
            return stack_patches(self._frames(media), self.rate, self.pool, self.steps)
        steps = self.chosen.apply(self._steps_of(media), media.name)
        return stack_patches(steps, 1 / self.period, 1, self.steps)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the patches, and the middle step of each, from which templates are made."""
        return values, values[:, self.steps // 2 :: self.steps]

    def _steps_of(self, media: Sequence) -> abc.Iterator[Frames]:
        return in_steps(self._frames(media), self.pool)

    def _frames(self, media: Sequence) -> abc.Iterator[Frames]:
        columns = self._columns_in(media)
        ranges = Ranges(*np.array(self.ranges)) if self.ranges else None
        if self.skeleton:
            samples = self.skeleton.read(media, columns)
        else:
            samples = media.read(columns, (ranges.low + ranges.high) / 2 if ranges else 0.0)
        frames = resample(media, samples, self.rate, 2 * self.margin)
        if ranges:
            frames = warning_if_unusual(frames, media, columns, ranges)
        if self.skeleton:
            frames = self.skeleton.describe(frames)
        if media.counts_frames and media.start:  # steps count from frame 0, as cells do
            first = math.ceil(media.start / self.period - 1e-6) * self.period
            frames = (each.since(first - 1e-6) for each in frames)
        return self.mixing.apply(frames) if self.mixing else frames

    def _columns_in(self, media: Sequence) -> tuple[str, ...]:
        """Match the channels by name where both sides have names, and otherwise by position."""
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
    """Return the length of a patch for recordings that are classified whole."""
    short = float(np.percentile([each.duration for each in media], 10))
    return min(short / _PATCHES_IN_A_SHORT_CLIP, _MOST_PATCH_FRAMES / min(m.rate for m in media))
