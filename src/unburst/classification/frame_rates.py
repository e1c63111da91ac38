"""The frame rates that a classifier of videos has seen. Tracks measure motion for each frame."""

from pathlib import Path
from typing import NamedTuple

from ..datasets.errors import InputError
from ..features.base import Facts
from ..features.extractors import LEAST_RATE_SHARE, check_rate, saved_scale
from ..features.trajectory_settings import MOST_RATE


class FrameRates(NamedTuple):
    slowest: float
    fastest: float

    @classmethod
    def around(cls, rates: list[float]) -> "FrameRates":
        """Video above MOST_RATE is always thinned."""
        return cls(*(float(f"{min(rate, MOST_RATE):.6g}") for rate in (min(rates), max(rates))))

    @classmethod
    def from_list(cls, saved: list[float]) -> "FrameRates":
        return cls.around([saved_scale("frame_rates", rate) for rate in saved])

    def working_rate(self, facts: Facts) -> float:
        """What to thin this video to. One that is too slow is refused."""
        check_rate(facts.path, facts.rate, self.slowest)
        # A video that fits gets the same tracks under every model.
        return self.fastest if self._is_too_fast(facts.rate) else MOST_RATE

    def check_extracted(self, path: Path, theirs: "FrameRates") -> None:
        """Saved tracks can no longer be thinned."""
        check_rate(path, theirs.fastest, self.slowest)
        if self._is_too_fast(theirs.slowest):
            raise InputError(
                f"{path}: extracted at {theirs.slowest:.4g} frames a second, too many for a model "
                f"of {self.fastest:.4g}; give the original video"
            )

    def _is_too_fast(self, rate: float) -> bool:
        return LEAST_RATE_SHARE * rate > self.fastest
