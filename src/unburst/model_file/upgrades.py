"""Bringing the header and arrays of every older format up to today's."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..features.patches import Patches
from ..features.spectrogram import Spectrogram
from ..features.trajectory_settings import FORMAT_1
from .ranges import ranges_from_projection

Header: TypeAlias = dict[str, Any]
ReadArray: TypeAlias = Callable[[str, tuple[int, ...] | None], NDArray[Any]]  # name, shape


def upgrade(header: Header, read: ReadArray) -> tuple[Header, ReadArray]:
    if header["format_version"] == 1:
        header, read = _from_format_1(header, read)
    if header["format_version"] == 2:
        header = _from_format_2(header)
    if header["format_version"] == 3:
        header = _from_format_3(header)
    if header["format_version"] < 4 and header["input"] == "sequence":
        header = _with_ranges(header, read)
    if header["format_version"] < 5 and header["input"] == "sound" and "window_axes" in header:
        header = _with_bands(header)
    return header, read


def _from_format_1(header: Header, read: ReadArray) -> tuple[Header, ReadArray]:
    """Events in time, with one stage. The result has format 3."""
    settings, density = header["extractor"], header["still_mass"]
    if header["input"] == "video":
        tracks = dataclasses.asdict(FORMAT_1) | {"short_side": settings["short_side"]}
        settings = {"rate": settings["rate"], "tracks": tracks}
    else:
        density = header["cell_seconds"] * settings["rate"] / settings["pool"]

    def read_more(name: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
        return np.ones(shape or ()) if name == "aspect" else read(name, shape)

    added = {"window_axes": "t", "cell_side": 0.0, "relative": False, "density": density}
    return added | header | {"extractor": settings, "format_version": 3}, read_more


def _from_format_2(header: Header) -> Header:
    """Classes. A loaded classifier has always trained again with the extractor that it has."""
    used = {key: header[key] for key in ("input", "extractor")}
    given = {"extractor": used if header["input"] in ("video", "image") else None}
    return header | {"parameters": header["parameters"] | given, "seconds": 0.0}


def _from_format_3(header: Header) -> Header:
    """Events and boxes. They search as much at once as fits, so their detections stay the same."""
    settings = header["extractor"]
    if header["input"] == "video":
        settings = settings["tracks"] | {"enlarge": True, "frame_rates": [settings["rate"]] * 2}
    elif header["input"] == "image":
        settings = settings["sift"] | {k: settings[k] for k in ("zoom", "relative", "elongation")}
    parameters = header["parameters"] | {"extractor": None}
    added = {"stretch": None, "joining": [[0, 0, 0]] * len(header["labels"]), "exclusive": False}
    return header | {"extractor": settings, "parameters": parameters} | added


def _with_bands(header: Header) -> Header:
    """The events of every label get the band that the spectrogram listens to."""
    if header["extractor_name"] != Spectrogram.name:
        return header
    band = header["extractor"]["low"], header["extractor"]["high"]
    return header | {"bands": [band] * len(header["labels"])}


def _with_ranges(header: Header, read: ReadArray) -> Header:
    """Of a classifier's parts, only Fisher vectors have a whitened projection."""
    if "parts" in header and not header["parts"].get("fisher", {}).get("projected"):
        return header
    prefix, patches = "fisher.0." * ("parts" in header), Patches.from_settings(header["extractor"])
    mean, axes = read(prefix + "mean", None), read(prefix + "axes", None)
    return header | {"extractor": ranges_from_projection(patches, mean, axes).settings()}
