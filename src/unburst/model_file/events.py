"""A localizer as the header and arrays of a model file: see docs/reference/model-file.md."""

import math
from typing import Any

import numpy as np

from ..datasets.annotations import WINDOW_COLUMNS
from ..datasets.errors import whole_number
from ..features import Extractor, from_saved
from ..features.base import saved_scale
from ..learning.vocabulary import Projection
from ..localization.bouts import Bouts
from ..localization.calibration import Calibration
from ..localization.encoder import Encoder, Second
from ..localization.grid import Cells
from ..localization.joining import ANY_GAP, Joining
from ..localization.limits import Limits
from ..localization.model import Model
from ..localization.one_stage import OneStage
from ..localization.proposals import Proposer
from ..localization.refining import Refiner
from ..localization.rescoring import Rescorer
from ..localization.two_stages import TwoStages
from ..reference import checks
from ..reference.types import Floats, Mixture
from .archive import Arrays, ReadArray

_MOST_PARTS = 64


def pack(model: Model) -> tuple[dict[str, Any], Arrays]:
    encoder, detector = model.encoder, model.detector
    header: dict[str, Any] = {
        "window_axes": model.axes,
        "cell_seconds": encoder.cells.seconds,
        "cell_side": encoder.cells.side,
        "relative": encoder.cells.relative,
        "density": encoder.density,
        "mass_weight": encoder.mass_weight,
        "still_mass": encoder.still_mass,
        "stretch": model.stretch,
        "threshold": model.threshold,
        "joining": np.transpose(model.joining).tolist(),
        "exclusive": model.exclusive,
    }
    first = detector.proposer if isinstance(detector, TwoStages) else detector
    arrays = {
        **model.projection._asdict(),
        **encoder.mixture._asdict(),
        "w": first.w,
        "bias": np.zeros(len(first.w)) if isinstance(first, Bouts) else first.bias,
        "sizes": np.hstack(detector.limits[:2]),
        "aspect": detector.limits.aspect,
    }
    if isinstance(detector, OneStage):
        header["size_power"] = detector.size_power
    elif isinstance(detector, TwoStages):
        arrays |= {f"rescoring.{name}": array for name, array in vars(detector.rescorer).items()}
        if detector.refiner:
            header["refines"] = True
            arrays |= {f"refining.{name}": array for name, array in vars(detector.refiner).items()}
    if second := encoder.second:
        header["network_weight"] = second.weight
        learned = second.projection._asdict() | second.mixture._asdict()
        arrays |= {f"network.{name}": array for name, array in learned.items()}
    if model.calibration:
        header["slope"], arrays["offsets"] = model.calibration
    return header, arrays


def unpack(header: dict[str, Any], read: ReadArray) -> Model:
    def array(name: str, shape: tuple[int, ...] | None = None) -> Floats:
        return read(name, shape).astype(np.float64)

    extractor, labels = from_saved(header), tuple(map(str, header["labels"]))
    density = saved_scale("density", header["density"])
    most_still_mass = 16 * density if extractor.empty_is_still else 0
    (projection, mixture), *others = (
        _vocabulary(prefix, member, array)
        for prefix, member in zip(("", "network."), extractor.members, strict=False)
    )
    encoder = Encoder(
        mixture,
        _cells(header),
        density,
        checks.number("mass_weight", header["mass_weight"], 0, 1e6),
        checks.number("still_mass", header["still_mass"], 0, most_still_mass),
        extractor.margin,
        *(
            Second(*each, saved_scale("network_weight", header["network_weight"]))
            for each in others
        ),
    )
    count, axes = len(labels), len(encoder.cells.axes)
    sizes = checks.integers("sizes", array("sizes", (count, 2 * axes)))
    limits = Limits(sizes[:, :axes], sizes[:, axes:], array("aspect", (count, 2)))
    if sizes.min() < 1 or sizes.max() > 10**9 or (limits.largest < limits.smallest).any():
        raise ValueError(f"sizes are {sizes.tolist()}")
    w, bias = read("w", (count, *encoder.shape)), array("bias", (count,))
    detector: OneStage | TwoStages | Bouts
    if extractor.gives_odds and axes == 1:
        detector = Bouts(limits, w)
    elif "size_power" in header and axes == 1:
        detector = OneStage(
            limits, w, bias, checks.number("size_power", header["size_power"], -16, 16)
        )
    else:
        shares = array("rescoring.shares").reshape(-1, 2 * axes)
        # The parts decide how far a table reaches, and kernels read a window's rows unchecked.
        covers = shares[:, 0].min() <= 0 and shares[:, axes].max() >= 1
        if not covers or np.abs(shares).max() > 4 or len(shares) > _MOST_PARTS:
            raise ValueError(f"its parts are {shares.tolist()}")
        rescorer = Rescorer(
            shares,
            read("rescoring.w", (count, len(shares), math.prod(encoder.shape))).astype(np.float32),
            array("rescoring.shape_w", (count, 2 * axes + 1)),
            array("rescoring.bias", (count,)),
        )
        refiner = None
        if header.get("refines"):
            refiner = Refiner(
                read("refining.w", (count, 2 * axes + 1, rescorer.w[0].size)).astype(np.float32),
                array("refining.bias", (count, 2 * axes + 1)),
            )
        detector = TwoStages(limits, Proposer(w, bias), rescorer, refiner)
    calibration = None
    if "slope" in header:
        calibration = Calibration(
            checks.positive("slope", header["slope"]), array("offsets", (count,))
        )
    threshold = checks.number("threshold", header["threshold"])
    stretch = header["stretch"] and whole_number("stretch", header["stretch"], 1, 10**10)
    joining = Joining(*np.array(header["joining"], np.float64).reshape(count, 3).T)
    most = ANY_GAP * (axes == 1)
    if not (np.isfinite(joining).all() and (joining.gaps == joining.gaps.clip(0, most)).all()):
        raise ValueError(f"its pieces are joined by {np.transpose(joining).tolist()}")
    learned = detector, calibration, threshold, joining, bool(header["exclusive"] and calibration)
    return Model(extractor, projection, encoder, labels, *learned, stretch)


def _vocabulary(prefix: str, extractor: Extractor, array: ReadArray) -> tuple[Projection, Mixture]:
    mixture = checks.mixture(*(array(prefix + name, None) for name in Mixture._fields))
    length = sum(extractor.widths.values()) or len(array(prefix + "mean", None))
    if (d := mixture.means.shape[1]) > length:
        raise ValueError(f"it projects {length} numbers to {d}")
    mean, axes = array(prefix + "mean", (length,)), array(prefix + "axes", (length, d))
    return Projection(mean, axes), mixture


def _cells(header: dict[str, Any]) -> Cells:
    axes = header["window_axes"]
    if axes not in WINDOW_COLUMNS or ("x" in axes) != bool(header["cell_side"]):
        raise ValueError(f"its axes are {axes!r}")
    seconds = saved_scale("cell_seconds", header["cell_seconds"]) if "t" in axes else 0.0
    side = saved_scale("cell_side", header["cell_side"]) if "x" in axes else 0.0
    return Cells(axes, seconds, side, bool(header["relative"]))
