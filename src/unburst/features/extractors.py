"""The extractor that a model keeps: its settings, and which recordings fit it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from ..datasets.errors import InputError, warn, whole_number
from ..datasets.kinds import kind_of
from ..datasets.sequence import is_sequence, read_sequence
from ..fast.threads import pieces
from ..media.image import probe_image, read_gray
from ..reference import checks
from ..runtime.extras import require
from .base import BATCH, Descriptors, Facts, typical_rate
from .patches import patches, stretches
from .sift import DenseSift
from .sift.kernels import SIFT_LENGTH
from .trajectory_settings import FORMAT_1, Trajectories

MOST_WORKING_PIXELS = 4_000_000
# Converting from a lower rate would have to invent too many frames.
LEAST_RATE_SHARE = 0.7
_PANORAMA = 2.5  # times as elongated, a picture shows its objects 1.6 times too small
_MOST_STEPS, _MOST_PATCH_VALUES = 16, 512


@dataclass(frozen=True)
class TrajectoryExtractor:
    """Video is scaled to the tracks' short side, and faster video is thinned to about `rate`."""

    kind: ClassVar[str] = "video"
    rate: float
    tracks: Trajectories

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        tracks = (
            Trajectories(**saved["tracks"])
            if "tracks" in saved
            else replace(FORMAT_1, short_side=saved["short_side"])
        )
        return cls(saved_scale("rate", saved["rate"]), tracks)

    @property
    def period(self) -> float:
        """Seconds between descriptors."""
        return min(self.tracks.skips) / self.rate

    @property
    def length(self) -> int:
        """Numbers in a descriptor."""
        return sum(self.tracks.widths.values())

    @property
    def margin(self) -> float:
        """Seconds at each end of a recording in which no descriptor has its middle."""
        return (self.tracks.steps / 2 + 1) * self.period

    def __str__(self) -> str:
        side = self.tracks.short_side
        return f"video at {self.rate:g} frames a second, {side} pixels on the short side"

    def check(self, facts: Facts) -> None:
        _check_kind_and_rate(self, facts)
        self.tracks.check_room(facts, self._side(facts))

    def extract(self, facts: Facts) -> Iterator[Descriptors]:
        from .tracks.clips import placed_tracks  # needs the vision extra

        side = self._side(facts)
        for time, centers, channels in placed_tracks(facts, self.tracks, side, self.rate):
            positions = np.column_stack([np.full(len(centers), time), centers])
            yield Descriptors(positions, np.hstack([channels[n] for n in self.tracks.channels]))

    def _side(self, facts: Facts) -> int:
        return self.tracks.short_side or min(facts.size)


@dataclass(frozen=True)
class SiftExtractor:
    """An image is scaled by `zoom` or, if sizes are `relative`, to zoom × zoom pixels in all."""

    kind: ClassVar[str] = "image"
    length: ClassVar[int] = SIFT_LENGTH
    margin: ClassVar[float] = 0.0
    zoom: float
    relative: bool
    sift: DenseSift
    elongation: float  # the training pictures' largest ratio of long side to short

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        zoom = checks.number("zoom", saved["zoom"], 1e-6, MOST_WORKING_PIXELS**0.5)
        elongation = checks.number("elongation", saved["elongation"], 1)
        return cls(zoom, bool(saved["relative"]), DenseSift(**saved["sift"]), elongation)

    def __str__(self) -> str:
        if self.relative:
            return f"images at about {self.zoom:.0f} × {self.zoom:.0f} pixels"
        return f"images at {self.zoom:.3g} times their size"

    def check(self, facts: Facts) -> None:
        _check_kind(self, facts)
        if (pixels := (self._scale(facts) * facts.side) ** 2) > 1.01 * MOST_WORKING_PIXELS:
            raise InputError(
                f"{facts.path}: more than {MOST_WORKING_PIXELS / self.zoom**2 / 1e6:.3g} "
                "megapixels, which is too large for boxes this small; cut the image into tiles"
            )
        if self.relative and max(facts.size) / min(facts.size) > _PANORAMA * self.elongation:
            raise InputError(
                f"{facts.path}: far longer than any training picture, and the model measures boxes "
                "by their picture's size; cut the image into tiles, or train on some like it"
            )
        self.sift.check_room(facts.path, pixels)

    def extract(self, facts: Facts) -> Iterator[Descriptors]:
        gray = read_gray(facts.path, self._scale(facts))
        values, centers = self.sift.describe_gray(gray)
        positions = centers * np.divide(facts.size, gray.shape[::-1])
        order = np.argsort(positions[:, 0], kind="stable")
        for rows in pieces(len(order), BATCH):
            yield Descriptors(positions[order[rows]], values[order[rows]])

    def _scale(self, facts: Facts) -> float:
        return self.zoom / facts.side if self.relative else self.zoom


@dataclass(frozen=True)
class PatchExtractor:
    """The arguments of `patches`, and the channels in the order that they were learned in."""

    kind: ClassVar[str] = "sequence"
    rate: float
    channels: tuple[str, ...]
    pool: int
    steps: int

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        pool = whole_number("pool", saved["pool"], 1, 10**12)
        steps = whole_number("steps", saved["steps"], 1, _MOST_PATCH_VALUES)
        channels = tuple(map(str, saved["channels"]))
        # A column that is named many times would be copied as often.
        if not channels or (all(channels) and len(set(channels)) < len(channels)):
            raise ValueError("its channels are missing or repeated")
        return cls(saved_scale("rate", saved["rate"]), channels, pool, steps)

    @property
    def period(self) -> float:
        return self.pool / self.rate

    @property
    def length(self) -> int:
        return len(self.channels) * self.steps * (3 if self.pool > 1 else 1)

    @property
    def margin(self) -> float:
        return self.steps * self.period / 2

    def __str__(self) -> str:
        names = f" ({', '.join(self.channels)})" if all(self.channels) else ""
        return f"{len(self.channels)} channels{names} at {self.rate:g} frames a second"

    def check(self, facts: Facts) -> None:
        _check_kind_and_rate(self, facts)
        self._columns(facts)

    def extract(self, facts: Facts) -> Iterator[Descriptors]:
        times, values, _ = read_sequence(facts.path, facts.rate)
        ordered = values[:, self._columns(facts)]
        patch_seconds = self.steps * self.period
        runs = stretches(times, patch_seconds)
        unused = sum(run.stop - run.start for run in runs if np.ptp(times[run]) < patch_seconds)
        if len(runs) > 1 and unused > 0.01 * len(times):
            warn(
                f"{facts.path}: gaps leave {unused / len(times):.0%} of the rows in pieces under "
                f"{patch_seconds:.3g} s, in which nothing can be found"
            )
        for run in runs:
            yield from patches(times[run], ordered[run], self.rate, self.pool, self.steps)

    def _columns(self, facts: Facts) -> list[int]:
        """Channels are matched by name where both sides have names, and otherwise by position."""
        if all(self.channels) and all(facts.channels):
            if missing := [name for name in self.channels if name not in facts.channels]:
                raise InputError(
                    f"{facts.path}: no column {', '.join(missing)}; the model needs the channels "
                    f"{', '.join(self.channels)}"
                )
            return [facts.channels.index(name) for name in self.channels]
        if len(facts.channels) != len(self.channels):
            raise InputError(
                f"{facts.path}: {len(facts.channels)} channels; the model needs "
                f"{len(self.channels)}, as frames × channels"
            )
        return list(range(len(self.channels)))


Extractor: TypeAlias = TrajectoryExtractor | SiftExtractor | PatchExtractor
EXTRACTORS: dict[str, type[Extractor]] = {
    each.kind: each for each in (TrajectoryExtractor, SiftExtractor, PatchExtractor)
}


def probe(path: Path, rate: float | None) -> Facts:
    """Check a file, and learn its extent and format. `rate` is for .npy files."""
    if is_sequence(path):
        times, _, channels = read_sequence(path, rate)
        rate = typical_rate(times)
        return Facts(path, float(times[0]), float(times[-1] + 1 / rate), rate, channels)
    if kind_of(path) == "image":
        return Facts(path, size=probe_image(path))
    require("vision")
    from ..media.video import probe_video

    return probe_video(path)


def choose_patches(sequences: list[Facts], seconds: float) -> PatchExtractor:
    """Patches of about this length, for the most common format among the sequences."""
    alike, rate = usual_format(sequences)
    channels, frames = alike[0].channels, max(round(seconds * rate), 2)
    most_steps = min(_MOST_STEPS, max(_MOST_PATCH_VALUES // len(channels), 1))
    pool = max(round(frames / most_steps), 1)
    steps = min(round(frames / pool), most_steps)
    return PatchExtractor(rate, channels, pool, steps)


def usual_format(recordings: list[Facts]) -> tuple[list[Facts], float]:
    """The recordings with the most common channels, and the rate to work at."""
    channels = Counter(facts.channels for facts in recordings).most_common(1)[0][0]
    alike = [facts for facts in recordings if facts.channels == channels]
    # The slowest sets the rate, unless it is so slow that it is more likely a mistake.
    rates = np.array([facts.rate for facts in alike])
    return alike, float(f"{rates[rates >= np.median(rates) / 4].min():.6g}")


def saved_scale(name: str, value: float) -> float:
    """A positive number from a model file, of which a few can be multiplied and divided."""
    return checks.number(name, value, 1e-30, 1e30)


def check_rate(path: Path, rate: float, learned: float) -> None:
    if rate < LEAST_RATE_SHARE * learned:
        raise InputError(
            f"{path}: {rate:.4g} frames a second are too few for a model of {learned:.4g}; check "
            "that times are in seconds, or train at this rate"
        )


def _check_kind(extractor: Extractor, facts: Facts) -> None:
    if facts.kind != extractor.kind:
        raise InputError(
            f"{facts.path}: this is a{'n' * (facts.kind == 'image')} {facts.kind}, but the model "
            f"is for {extractor.kind}s; use one model for each kind"
        )


def _check_kind_and_rate(extractor: TrajectoryExtractor | PatchExtractor, facts: Facts) -> None:
    _check_kind(extractor, facts)
    check_rate(facts.path, facts.rate, extractor.rate)
