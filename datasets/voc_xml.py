"""One PASCAL VOC XML file: the boxes in it, and the names that it gives its image."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from .annotations import WINDOW_COLUMNS, Box
from .capacity import check_file_size
from .checking import check_window, parse_difficult
from .errors import InputError
from .labels import clean_label
from .table import parse_number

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


def read_box(element: Element, number: int) -> Box:
    """An <object>'s own box, without those of its parts."""
    if not (label := clean_label(text_of(element, "name"))):
        raise InputError("no <name>; give the object its label")
    if (count := len(element.findall("bndbox"))) != 1:
        raise InputError(f"{count} <bndbox> elements; give each object one upright box")
    typed = {name: text_of(element, f"bndbox/{name}") for name in WINDOW_COLUMNS["xy"]}
    values = {name: parse_number(text) for name, text in typed.items()}
    check_window(values, typed)
    xmin, ymin, xmax, ymax = values.values()
    difficult = parse_difficult(text_of(element, "difficult"))
    return Box(label, _near_edge(xmin), _near_edge(ymin), xmax, ymax, number, difficult)


def _near_edge(pixel: float) -> float:
    """VOC's pixel 1 reaches from 0 to 1. Some tools write 0 for the picture's edge."""
    return pixel if pixel < 0 else max(pixel - 1, 0.0)
