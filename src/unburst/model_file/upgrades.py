"""Bringing the header and the arrays of every older format up to today's."""

import base64
import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..features import Patches, Spectrogram
from ..features.base import REGISTERED
from ..features.patches.chosen_channels import SPLITS, reach_for
from ..features.trajectory_settings import FORMAT_1

Header: TypeAlias = dict[str, Any]
# Such a function returns the named array, after checking its shape if one is given.
ReadArray: TypeAlias = Callable[[str, tuple[int, ...] | None], NDArray[Any]]


def upgrade(header: Header, read: ReadArray) -> tuple[Header, ReadArray]:
    """Return the header and arrays of any format in today's form.

    Formats 1 and 3 held only events, format 2 only classes, and format 4 both.
    """
    version = header["format_version"]
    if version == 1:
        header, read = _from_format_1(header, read)
    if version == 2:
        header = _from_format_2(header)
    if version in (1, 3):
        header = _from_format_3(header)
    if version == 4:
        header = _from_format_4(header)
    return header, read


def _from_format_1(header: Header, read: ReadArray) -> tuple[Header, ReadArray]:
    """Convert format 1, which finds events only in time and in one stage, to format 3."""
    settings, density = header["extractor"], header["still_mass"]
    if header["input"] == "video":
        tracks = dataclasses.asdict(FORMAT_1) | {"short_side": settings["short_side"]}
        settings = {"rate": settings["rate"], "tracks": tracks}
    else:
        density = header["cell_seconds"] * settings["rate"] / settings["pool"]

    def read_more(name: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
        return np.ones(shape or ()) if name == "aspect" else read(name, shape)

    added = {"window_axes": "t", "cell_side": 0.0, "relative": False, "density": density}
    return added | header | {"extractor": settings}, read_more


def _from_format_2(header: Header) -> Header:
    """Upgrade format 2. It does not record the given extractor, so the one it used is taken."""
    used = {key: header[key] for key in ("input", "extractor")}
    given = {"extractor": used if header["input"] in ("video", "image") else None}
    return header | {"parameters": header["parameters"] | given, "seconds": 0.0}


def _from_format_3(header: Header) -> Header:
    """Upgrade format 3, which searches as much at once as fits, and joins no pieces."""
    settings = header["extractor"]
    if header["input"] == "video":
        settings = settings["tracks"] | {"enlarge": True, "frame_rates": [settings["rate"]] * 2}
    elif header["input"] == "image":
        settings = settings["sift"] | {k: settings[k] for k in ("zoom", "relative", "elongation")}
    parameters = header["parameters"] | {"extractor": None}
    added = {"stretch": None, "joining": [[0, 0, 0]] * len(header["labels"]), "exclusive": False}
    return header | {"extractor": settings, "parameters": parameters} | added


def _from_format_4(header: Header) -> Header:
    """Upgrade format 4, which has no band for each label, and stores patches' arrays as text."""
    name, settings, given = header["extractor_name"], header["extractor"], header["parameters"]
    if given["extractor"] and _is_patches(given["extractor"]):
        header = header | {"parameters": given | {"extractor": _with_arrays(given["extractor"])}}
    if name == Spectrogram.name and header["task"] == "events":
        return header | {"bands": [(settings["low"], settings["high"])] * len(header["labels"])}
    if not _is_patches(header):
        return header
    # With chosen channels and patches of a few frames, format 4 rounds events to whole cells.
    rounds = bool(settings.get("chosen")) and settings["steps"] < 8 and settings["pool"] == 1
    return _with_arrays(header) | {"on_whole_cells": rounds}


def _is_patches(saved: Header) -> bool:
    return issubclass(REGISTERED.get(saved.get("extractor_name", ""), object), Patches)


def _with_arrays(saved: Header) -> Header:
    """Decode the mixing and the trees of saved patches, which are float32 in base64."""

    def decoded(text: str) -> NDArray[Any]:
        return np.frombuffer(base64.b64decode(text), "<f4")

    settings = saved["extractor"]
    if text := settings.get("mixing"):
        width = Patches.from_settings(settings | {"mixing": None, "chosen": None}).frame_width
        settings = settings | {"mixing": {"matrix": decoded(text).reshape(-1, width)}}
    if chosen := settings.get("chosen"):
        trees = None
        if chosen["trees"]:
            rows = np.array([[decoded(text) for text in by_fold] for by_fold in chosen["trees"]])
            rows = rows.reshape(*rows.shape[:2], -1, 3 * SPLITS + 1)
            features, thresholds, leaves = np.split(rows, [SPLITS, 2 * SPLITS], axis=-1)
            trees = {"features": features, "thresholds": thresholds, "leaves": leaves}
        reach = reach_for(settings["steps"])
        settings = settings | {"chosen": chosen | {"trees": trees, "reach": reach}}
    return saved | {"extractor": settings}
