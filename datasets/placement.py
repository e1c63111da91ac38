"""Boxes that a tool drew on another view of a picture: turned, resized, or themselves rotated."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..runtime.errors import InputError, warn
from .annotations import Box, Recording
from .checking import first_of
from .pictures import Corners, PictureHeader, picture_header

Size = tuple[float, float]
_UNDONE_BY = {6: 8, 8: 6}  # EXIF's other orientations undo themselves


class Placement(NamedTuple):
    """How the picture that was labelled becomes the one that a viewer shows."""

    scale: Size = (1.0, 1.0)
    turn: PictureHeader | None = None

    def upright(self, box: Corners) -> Corners:
        box = scaled(box, *self.scale)
        return self.turn.upright_box(box) if self.turn else box

    def as_labelled(self, box: Corners) -> Corners:
        if self.turn:
            size, stored_size, orientation = self.turn
            undo = PictureHeader(stored_size, size, _UNDONE_BY.get(orientation, orientation))
            box = undo.upright_box(box)
        return scaled(box, 1 / self.scale[0], 1 / self.scale[1])


def place_boxes(labelled: Sequence[tuple[Recording, Size]], problems: list[str]) -> list[Placement]:
    """Move each picture's boxes from the size that its labels state onto the upright picture."""
    headers = [_header(recording, size) for recording, size in labelled]
    views = [_views(h, size) if h else [] for h, (_, size) in zip(headers, labelled, strict=True)]
    # A half turn keeps the size. Other pictures then show whether this tool heeds EXIF.
    habits = {v[0].turn is not None for v, h in zip(views, headers, strict=True) if _shows(v, h)}
    placements, resized, doubted = [], [], []
    for (recording, size), header, fitting in zip(labelled, headers, views, strict=True):
        placement = fitting[-1 if habits == {True} else 0] if fitting else Placement()
        placements.append(placement)
        if header is None or not recording.events:
            continue
        if not fitting:
            problems.append(
                f"{recording.source}: states {size[0]:g} × {size[1]:g} pixels, but "
                f"{recording.name} has {header.size[0]} × {header.size[1]}; give the picture that "
                "was labelled, or correct the size"
            )
            recording.events = []
        resized += [recording] * (placement.scale != (1, 1))
        doubted += [recording] * (len(fitting) > 1 and len(habits) != 1)
        recording.events = [
            Box(box.label, *placement.upright(box[1:5]), *box[5:])
            for box in recording.events
            if isinstance(box, Box)
        ]
    _tell(resized, "the labels state another size, so the boxes are scaled to the picture")
    _tell(doubted, "EXIF turns the picture; the boxes are taken as drawn on the upright one")
    return placements


def scaled(box: Corners, x: float, y: float) -> Corners:
    return box[0] * x, box[1] * y, box[2] * x, box[3] * y


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def around_rotated(box: Corners, radians: float, size: Size) -> Corners:
    """The upright box around one that is turned about its centre, within a picture's `size`."""
    if not math.isfinite(radians):
        raise InputError("the rotation is not a number; correct it")
    if not radians:
        return box
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    cos, sin, across, down = abs(math.cos(radians)), abs(math.sin(radians)), box[2] - x, box[3] - y
    dx, dy = round(across * cos + down * sin, 6), round(across * sin + down * cos, 6)
    right, bottom = (side if side > 0 else math.inf for side in size)
    return max(x - dx, 0.0), max(y - dy, 0.0), min(x + dx, right), min(y + dy, bottom)


def _header(recording: Recording, size: Size) -> PictureHeader | None:
    # A size that does not hold its own boxes is a tool's placeholder, and says nothing.
    ends = [(box.xmax, box.ymax) for box in recording.events if isinstance(box, Box)]
    holds_boxes = all(x <= 1.1 * size[0] and y <= 1.1 * size[1] for x, y in ends)
    if not (holds_boxes and all(0 < side < math.inf for side in size)):
        return None
    try:
        return picture_header(recording.path)
    except (InputError, ModuleNotFoundError):  # told when the picture is used
        return None


def _views(header: PictureHeader, stated: Size) -> list[Placement]:
    """The views of the picture, upright or as stored, that have the stated shape."""
    views = [(header.size, None), *[(header.stored_size, header)] * (header.orientation != 1)]
    if exact := [Placement(turn=turn) for size, turn in views if size == stated]:
        return exact
    scales = [((size[0] / stated[0], size[1] / stated[1]), turn) for size, turn in views]
    # Resizing rounds each side to whole pixels.
    slack = 2 / min(*stated, *header.size)
    return [Placement(scale, turn) for scale, turn in scales if math.isclose(*scale, rel_tol=slack)]


def _shows(views: list[Placement], header: PictureHeader | None) -> bool:
    """Whether this picture shows if the tool heeds EXIF."""
    return header is not None and header.orientation != 1 and len(views) == 1


def _tell(recordings: list[Recording], what: str) -> None:
    if recordings:
        warn(f"{first_of([each.name for each in recordings])}: {what}")
