"""One PASCAL VOC XML file: the boxes in it, and the names that it gives its image."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..annotations import WINDOW_COLUMNS, Box
from ..capacity import check_file_size
from ..checking import check_window, checked_corners, clean_label, parse_difficult
from ..errors import InputError
from ..pictures import Corners
from ..placement import Size, around_rotated, enclosing
from ..table import parse_number

_MOST_BYTES = 20 * 10**6


def parse_xml(path: Path) -> Element:
    def refuse_entity(*_: object) -> None:
        raise InputError(
            f"{path}: declares an entity or attribute, which is not expanded; remove the DOCTYPE"
        )

    # ElementTree's own parser cannot refuse entities, which may grow without bound.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    parser.AttlistDeclHandler = refuse_entity  # its defaults are copied into every element
    try:
        check_file_size(path, _MOST_BYTES, "give one XML file for each image")
        parser.Parse(path.read_bytes(), True)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file that can be read") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not XML ({error}); save it again, in UTF-8") from None
    if (root := builder.close()).tag != "annotation":
        raise InputError(f"{path}: holds <{root.tag}>, not VOC's <annotation>; move or convert it")
    return root


def text_of(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def stated_size(root: Element) -> Size:
    """NaN or 0 where the file gives none."""
    return parse_number(text_of(root, "size/width")), parse_number(text_of(root, "size/height"))


def read_box(element: Element, number: int, size: Size) -> Box:
    """An <object>'s own box, without those of its parts. A rotated one gives the box around it."""
    if not (label := clean_label(text_of(element, "name"))):
        raise InputError("no <name>; give the object its label")
    rotated, count = element.find("robndbox"), len(element.findall("bndbox"))
    if rotated is not None and count == 0:
        corners = _around_robndbox(rotated, size)
    elif count == 1:
        corners = around_rotated(_bndbox(element), math.radians(_rotation(element)), size)
    else:
        raise InputError(f"{count} <bndbox> elements; give each object one box")
    return Box(label, *corners, number, parse_difficult(text_of(element, "difficult")))


def _bndbox(element: Element) -> Corners:
    typed = {name: text_of(element, f"bndbox/{name}") for name in WINDOW_COLUMNS["xy"]}
    values = {name: parse_number(text) for name, text in typed.items()}
    check_window(values, typed)
    xmin, ymin, xmax, ymax = values.values()
    return _near_edge(xmin), _near_edge(ymin), xmax, ymax


def _rotation(element: Element) -> float:
    """In degrees, among CVAT's attributes."""
    for attribute in element.iterfind("attributes/attribute"):
        if text_of(attribute, "name") == "rotation":
            return parse_number(text_of(attribute, "value") or "0")
    return 0.0


def _around_robndbox(box: Element, size: Size) -> Corners:
    """roLabelImg gives a centre, a size and radians. Some data sets give four corners."""
    values = {child.tag: parse_number(child.text or "") for child in box}
    xs, ys = ([value for tag, value in values.items() if tag[0] == axis] for axis in "xy")
    if len(xs) == len(ys) == 4:
        return checked_corners(enclosing(xs, ys))
    if not {"cx", "cy", "w", "h", "angle"} <= set(values):
        raise InputError("a <robndbox> needs cx, cy, w, h and angle; add them")
    x, y, across, down = values["cx"], values["cy"], values["w"] / 2, values["h"] / 2
    upright = checked_corners((x - across, y - down, x + across, y + down))
    return around_rotated(upright, values["angle"], size)


def _near_edge(pixel: float) -> float:
    """VOC's pixel 1 reaches from 0 to 1. Some tools write 0 for the picture's edge."""
    return pixel if pixel < 0 else max(pixel - 1, 0.0)
