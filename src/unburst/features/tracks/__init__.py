"""Dense trajectories. Their settings are here, since the other modules all import OpenCV."""

import math
from dataclasses import dataclass

LEAST_SIDE = 32  # pixels; a smaller picture has no tracks
TIME_CELLS, SPACE_CELLS = 3, 4

# Each channel consists of histograms with these numbers of bins.
HISTOGRAMS = {"shape": (), "hog": (8,), "hof": (9,), "mbh": (8, 8)}
FLOWS = ("dis-half", "farneback", "farneback-inria")


@dataclass(frozen=True)
class Tracking:
    """The settings of dense trajectories. Pixels are those of the picture after shrinking.

    short_side: larger video is shrunk to this; None keeps every size.
    gray_by_rgb: convert to gray through RGB, as OpenCV programs do. It is slower, and rounds
        differently.
    flow: "farneback", "farneback-inria" (with INRIA's false motion at the picture's edge),
        or "dis-half" (OpenCV's DIS at half the resolution, for the oldest models).
    steps: frames that a point is followed for.
    skips: track in every frame (1), in every second one (2), and so on. All tracks are pooled.
    stride: pixels between the points.
    patch: pixels described around a point, as 2 × 2 cells.
    stabilize: remove the camera's motion from shape, HOF and MBH.
    least_spread: a track is still if its standard deviation is below this in both x and y.
    least_step: with `stabilize`, a track is also still if no step is longer than this.
    judge_in_scale: measure a track in pixels of its own scale, so a coarse one must move further.
    channels: any of "shape", "hog", "hof" and "mbh".
    enlarge: smaller video is scaled up to `short_side` too.
    restart: tracking starts afresh at intervals of this many track lengths, so that threads can
        share a long video. 0 is never.

    `shape` is each step's x and y, over the track's length. A histogram is ordered by its 3 × 2 × 2
    cells (t, x, y) and then by 8 orientations, to which `hof` adds a bin for still pixels. `mbh` is
    that of the flow's x part, then that of its y part.
    """

    short_side: int | None = 120
    gray_by_rgb: bool = False
    flow: str = "farneback"
    steps: int = 6
    skips: tuple[int, ...] = (2, 3)
    stride: int = 4
    patch: int = 16
    stabilize: bool = True
    least_spread: float = 0.15
    least_step: float = 0.0
    judge_in_scale: bool = False
    channels: tuple[str, ...] = tuple(HISTOGRAMS)
    enlarge: bool = False
    restart: int = 0

    def __post_init__(self) -> None:
        _check_whole("steps", self.steps, 1, 100)
        if not isinstance(self.skips, list | tuple) or not 1 <= len(self.skips) <= 8:
            raise ValueError(f"skips must list 1 to 8 whole numbers, not {self.skips!r}")
        for skip in self.skips:
            _check_whole("each of skips", skip, 1, 30)
        object.__setattr__(self, "skips", tuple(self.skips))
        _check_whole("restart", self.restart, 0, 100_000)
        _check_whole("stride", self.stride, 1, 1000)
        _check_whole("patch", self.patch, 8, 1000)
        if self.patch % 2:
            raise ValueError(f"patch must be even, to hold 2 × 2 cells, not {self.patch}")
        if self.short_side is not None:
            _check_whole("short_side", self.short_side, max(self.patch, LEAST_SIDE), 100_000)
        if self.flow not in FLOWS:
            raise ValueError(f"flow must be one of {', '.join(FLOWS)}, not {self.flow!r}")
        for name in ("gray_by_rgb", "stabilize", "judge_in_scale", "enlarge"):
            if not isinstance(value := getattr(self, name), bool):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        for name in ("least_spread", "least_step"):
            _check_distance(name, getattr(self, name))
        # JSON gives a list, which would neither hash nor compare equal.
        object.__setattr__(self, "channels", _checked_channels(self.channels))

    @property
    def widths(self) -> dict[str, int]:
        """The length of each channel's descriptor."""
        cells = TIME_CELLS * SPACE_CELLS
        return {
            name: 2 * self.steps if name == "shape" else cells * sum(HISTOGRAMS[name])
            for name in self.channels
        }


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def _check_distance(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number of pixels, at least 0, not {value!r}")


def _checked_channels(channels: object) -> tuple[str, ...]:
    names = tuple(channels) if isinstance(channels, list | tuple) else ()
    if not names or len(names) != sum(name in names for name in HISTOGRAMS):
        raise ValueError(
            f"channels must list one or more of {', '.join(HISTOGRAMS)}, each once, "
            f"not {channels!r}"
        )
    return names
