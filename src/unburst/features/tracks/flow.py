"""Optical flow at every scale, by the method that a setting names."""

import cv2

from ...media.base import Frame
from ...reference.types import Floats
from .farneback import Farneback
from .scales import Size, flow_pyramid


class InverseSearch:
    """OpenCV's DIS flow, estimated once a frame, median-filtered, and shrunk to each size."""

    def __init__(self, first: Frame, sizes: list[Size], halvings: int) -> None:
        self._previous, self._sizes = first, sizes
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._search.setFinestScale(halvings)  # the preset's two blur motion boundaries

    def to(self, frame: Frame) -> list[Floats]:
        flow = self._search.calc(self._previous, frame, None)  # type: ignore[call-overload]
        self._previous = frame
        return flow_pyramid(cv2.medianBlur(flow, 5), self._sizes)


def start_flow(method: str, first: Frame, sizes: list[Size]) -> InverseSearch | Farneback:
    """An estimator whose `to(frame)` gives the flow (height, width, 2) from the frame before."""
    if method.startswith("farneback"):
        return Farneback(first, sizes, flat_outside=method == "farneback-inria")
    return InverseSearch(first, sizes, halvings=int(method == "dis-half"))
