"""Parsing the JSON, XML and YAML files of labelling tools, whatever they may hold."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...runtime.errors import InputError, brief
from ..capacity import check_file_size
from ..table import open_text

MOST_JSON_BYTES = 100 * 10**6
_MOST_XML_BYTES = 20 * 10**6


def load_json(path: Path) -> Any:
    with open_text(path, "a JSON file", MOST_JSON_BYTES) as lines:
        check_file_size(path, MOST_JSON_BYTES, "split it, or give a manifest")
        text = "".join(lines)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); save or copy it again") from None


def load_xml(path: Path) -> Element:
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
        check_file_size(path, _MOST_XML_BYTES, "give one XML file for each image")
        parser.Parse(path.read_bytes(), True)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file that can be read") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not XML ({error}); save it again, in UTF-8") from None
    return builder.close()


def load_yaml(path: Path) -> Any:
    """All values are text, so that a class named "no" does not become False."""
    try:
        import yaml
    except ModuleNotFoundError:
        raise InputError(f"{path}: needs PyYAML; run pip install 'unburst[vision]'") from None
    with open_text(path, "a YAML file") as lines:
        text = "".join(lines)
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not YAML ({brief(error)}); correct it") from None
