"""A localizer as the header and arrays of a model file: see docs/reference/model-file.md."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..datasets.annotations import WINDOW_COLUMNS
from ..features import Extractor, from_saved, to_saved
from ..features.base import saved_scale
from ..learning.vocabulary import Projection
from ..localization.detect.bouts import Bouts
from ..localization.detect.calibrate import Calibration
from ..localization.detect.detector import TwoStages
from ..localization.detect.join import ANY_GAP, Joining
from ..localization.detect.propose import REPEAT, Proposer
from ..localization.detect.refine import Refiner
from ..localization.detect.rescore import HOPELESS, Rescorer
from ..localization.detect.templates import Templates, thumbnail_size
from ..localization.encoder import Encoder, PictureUnits, Second
from ..localization.grid import CellSize
from ..localization.limits import Limits
from ..localization.model import Model
from ..localization.paper import OneStage
from ..localization.view import View
from ..reference import checks
from ..reference.types import Floats, Mixture
from ..runtime.errors import whole_number
from . import Arrays, ReadArray

_MOST_PARTS = 64
_LARGEST_WEIGHT = 1e7  # templates multiply two of them, and square that, in float32


def pack(model: Model) -> tuple[dict[str, Any], Arrays]:
    """Return a model's header and arrays. Views after the first get numbered array names."""
    (header, arrays), *others = map(_pack_view, model.views)
    header |= {"threshold": model.threshold, "more_views": [its for its, _ in others]}
    for number, (_, its) in enumerate(others, start=1):
        arrays |= {f"view{number}.{name}": array for name, array in its.items()}
    return header, arrays


def unpack(header: dict[str, Any], read: ReadArray) -> Model:
    def numbered(number: int) -> ReadArray:
        return lambda name, shape: read(f"view{number}.{name}", shape)

    views = [_unpack_view(header, read)]
    for number, its in enumerate(header.get("more_views", ()), start=1):
        views.append(_unpack_view(its, numbered(number)))
    model = Model(tuple(views), checks.number("threshold", header["threshold"]))
    kinds = {(view.axes, view.extractor.kind, view.calibration is None) for view in views}
    if len(kinds) > 1 or len(set(model.labels)) < len(model.labels):
        raise ValueError("its views differ in kind, or repeat a label")
    return model


def _pack_view(view: View) -> tuple[dict[str, Any], Arrays]:
    encoder, detector = view.encoder, view.detector
    header: dict[str, Any] = {
        **to_saved(view.extractor),
        "labels": view.labels,
        "bands": view.bands,
        "rates": view.rates,
        "window_axes": view.axes,
        "cell_seconds": encoder.cells.seconds,
        "cell_side": encoder.cells.side,
        "relative": encoder.cells.relative,
        "density": encoder.density,
        "mass_weight": encoder.mass_weight,
        "still_mass": encoder.still_mass,
        "stretch": view.stretch,
        "joining": np.transpose(view.joining).tolist(),
        "exclusive": view.exclusive,
        "competes_by_score": view.competes_by_score,
        "on_whole_cells": view.on_whole_cells,
    }
    first = detector.proposer if isinstance(detector, TwoStages) else detector
    arrays = {
        **view.projection._asdict(),
        **encoder.mixture._asdict(),
        "w": first.w,
        "bias": np.zeros(len(first.w)) if isinstance(first, Bouts) else first.bias,
        "sizes": np.hstack(detector.limits[:2]),
        "aspect": detector.limits.aspect,
    }
    if isinstance(detector, OneStage):
        header["size_power"] = detector.size_power
    elif isinstance(detector, TwoStages):
        header["repeats"] = detector.proposer.repeats.tolist()
        header["floors"] = detector.rescorer.floors.tolist()
        names = "shares", "w", "shape_w", "bias"
        arrays |= {f"rescoring.{name}": getattr(detector.rescorer, name) for name in names}
        if detector.refiner:
            header["refines"] = True
            arrays |= {f"refining.{name}": array for name, array in vars(detector.refiner).items()}
        if detector.templates and encoder.picture:
            header["matches"] = True
            templates, names = detector.templates, ("templates", "weights", "bias", "shares")
            learned = {name: getattr(templates, name) for name in names}
            learned |= templates.whitening._asdict() | encoder.picture._asdict()
            arrays |= {f"templates.{name}": array for name, array in learned.items()}
    if second := encoder.second:
        header["network_weight"] = second.weight
        learned = second.projection._asdict() | second.mixture._asdict()
        arrays |= {f"network.{name}": array for name, array in learned.items()}
    if view.calibration:
        header["slope"], arrays["offsets"] = view.calibration
    return header, arrays


def _unpack_view(header: dict[str, Any], read: ReadArray) -> View:
    extractor, labels = from_saved(header), tuple(map(str, header["labels"]))
    projection, encoder = _encoder(header, extractor, read)
    count, axes = len(labels), len(encoder.cells.axes)
    detector = _detector(header, extractor, encoder, read)
    if isinstance(detector, TwoStages) and header.get("matches"):
        templates, units = _templates(extractor, count, axes, read)
        detector, encoder = replace(detector, templates=templates), replace(encoder, picture=units)
    calibration = None
    if "slope" in header:
        slope = checks.positive("slope", header["slope"])
        calibration = Calibration(slope, _doubles(read, "offsets", count))
    joining = Joining(*np.array(header["joining"], np.float64).reshape(count, 3).T)
    longest_gap = ANY_GAP if axes == 1 else 0
    if not np.isfinite(joining).all() or joining.gaps.min() < 0 or joining.gaps.max() > longest_gap:
        raise ValueError(f"its pieces are joined by {np.transpose(joining).tolist()}")
    bands = tuple(map(tuple, _by_label(header, "bands", (count, 2))))
    if any(high <= low for low, high in bands):
        raise ValueError(f"its bands are {bands}")
    return View(
        extractor,
        projection,
        encoder,
        labels,
        detector,
        calibration,
        joining,
        exclusive=bool(header["exclusive"] and calibration),
        stretch=header["stretch"] and whole_number("stretch", header["stretch"], 1, 10**10),
        bands=bands,
        rates=tuple(_by_label(header, "rates", (count,))),
        competes_by_score=bool(header.get("competes_by_score")),
        on_whole_cells=bool(header.get("on_whole_cells")) and axes == 1,
    )


def _encoder(
    header: dict[str, Any], extractor: Extractor, read: ReadArray
) -> tuple[Projection, Encoder]:
    own, *network = extractor.members
    projection, mixture = _vocabulary("", own, read)
    second = None
    if network:
        weight = saved_scale("network_weight", header["network_weight"])
        second = Second(*_vocabulary("network.", network[0], read), weight)
    density = saved_scale("density", header["density"])
    most_still_mass = 16 * density if extractor.empty_is_still else 0
    return projection, Encoder(
        mixture,
        _cells(header),
        density,
        checks.number("mass_weight", header["mass_weight"], 0, 1e6),
        checks.number("still_mass", header["still_mass"], 0, most_still_mass),
        extractor.margin,
        second,
    )


def _detector(
    header: dict[str, Any], extractor: Extractor, encoder: Encoder, read: ReadArray
) -> OneStage | TwoStages | Bouts:
    count, axes = len(header["labels"]), len(encoder.cells.axes)
    sizes = checks.integers("sizes", _doubles(read, "sizes", count, 2 * axes))
    limits = Limits(sizes[:, :axes], sizes[:, axes:], _doubles(read, "aspect", count, 2))
    if sizes.min() < 1 or sizes.max() > 10**9 or (limits.largest < limits.smallest).any():
        raise ValueError(f"sizes are {sizes.tolist()}")
    w, bias = read("w", (count, *encoder.shape)), _doubles(read, "bias", count)
    if extractor.gives_odds and axes == 1:
        return Bouts(limits, w)
    if "size_power" in header and axes == 1:
        return OneStage(limits, w, bias, checks.number("size_power", header["size_power"], -16, 16))
    shares = _doubles(read, "rescoring.shares").reshape(-1, 2 * axes)
    # The parts decide how far a table reaches, and kernels read a window's rows unchecked.
    covers = shares[:, 0].min() <= 0 and shares[:, axes].max() >= 1
    if not covers or np.abs(shares).max() > 4 or len(shares) > _MOST_PARTS:
        raise ValueError(f"its parts are {shares.tolist()}")
    rescorer = Rescorer(
        shares,
        read("rescoring.w", (count, len(shares), math.prod(encoder.shape))).astype(np.float32),
        _doubles(read, "rescoring.shape_w", count, 2 * axes + 1),
        _doubles(read, "rescoring.bias", count),
        checks.floats("floors", header.get("floors", [HOPELESS] * count)).reshape(count),
    )
    refiner = None
    if header.get("refines"):
        refiner = Refiner(
            read("refining.w", (count, 2 * axes + 1, rescorer.w[0].size)).astype(np.float32),
            _doubles(read, "refining.bias", count, 2 * axes + 1),
        )
    repeats = np.array(_by_label(header, "repeats", (count,)) or [REPEAT[axes]] * count)
    return TwoStages(limits, Proposer(w, bias, repeats), rescorer, refiner, None)


def _doubles(read: ReadArray, name: str, *shape: int) -> Floats:
    return read(name, shape or None).astype(np.float64)


def _by_label(header: dict[str, Any], name: str, shape: tuple[int, ...]) -> list[Any]:
    """Return an optional entry of the header, whose numbers must not be negative."""
    values = checks.floats(name, header.get(name, ()))
    if values.size and (values.shape != shape or values.min() < 0):
        raise ValueError(f"its {name} do not fit its labels")
    return list(values.tolist())


def _templates(
    extractor: Extractor, labels: int, axes: int, read: ReadArray
) -> tuple[Templates, PictureUnits]:
    def array(name: str, *shape: int) -> Floats:
        values = _doubles(read, f"templates.{name}", *shape)
        checks.number(f"the largest of templates.{name}", np.abs(values).max(), 0, _LARGEST_WEIGHT)
        return values

    width = extractor.row_parts.picture
    origin, unit = (read(f"templates.{name}", (width,)) for name in PictureUnits._fields)
    (count, d), length = array("templates").shape, width * thumbnail_size(axes) ** axes
    whitening = Projection(array("mean", length), array("axes", length, d))
    templates, shares = array("templates").astype(np.float32), array("shares", labels)
    is_odd = np.linalg.norm(array("templates"), axis=1).max() > 1.01 or unit.min() < 1e-100
    if is_odd or axes > 2 or len(extractor.members) > 1 or (shares != shares.clip(0, 1)).any():
        raise ValueError("its templates are damaged")
    weights, bias = array("weights", labels, count).astype(np.float32), array("bias", labels)
    return Templates(whitening, templates, weights, bias, shares), PictureUnits(origin, unit)


def _vocabulary(prefix: str, extractor: Extractor, read: ReadArray) -> tuple[Projection, Mixture]:
    mixture = checks.mixture(*(_doubles(read, prefix + name) for name in Mixture._fields))
    length = extractor.row_parts.length or len(read(prefix + "mean", None))
    if (d := mixture.means.shape[1]) > length:
        raise ValueError(f"it projects {length} numbers to {d}")
    mean, axes = _doubles(read, prefix + "mean", length), _doubles(read, prefix + "axes", length, d)
    return Projection(mean, axes), mixture


def _cells(header: dict[str, Any]) -> CellSize:
    axes = header["window_axes"]
    if axes not in WINDOW_COLUMNS or ("x" in axes) != bool(header["cell_side"]):
        raise ValueError(f"its axes are {axes!r}")
    seconds = saved_scale("cell_seconds", header["cell_seconds"]) if "t" in axes else 0.0
    side = saved_scale("cell_side", header["cell_side"]) if "x" in axes else 0.0
    return CellSize(axes, seconds, side, bool(header["relative"]))
