"""The model file: an uncompressed zip of one JSON header and .npy arrays, never a pickle."""

import dataclasses
import io
import json
import zipfile
from typing import Any

import numpy as np

from .datasets.errors import InputError, PathLike
from .features.extractors import Extractor, PatchExtractor, TrajectoryExtractor
from .localization.detectors import Detectors
from .localization.encoder import Encoder
from .localization.model import Model
from .output import write_atomically
from .reference import checks
from .reference.types import Floats
from .vocabulary import Projection

FORMAT_VERSION = 1
_HEADER = "model.json"


def write_model(path: PathLike, model: Model, parameters: dict[str, int]) -> None:
    """The same model gives the same bytes."""
    encoder, detectors = model.encoder, model.detectors
    header = {
        "format": "unburst",
        "format_version": FORMAT_VERSION,
        "task": "events",
        "parameters": parameters,
        "input": model.extractor.kind,
        "extractor": dataclasses.asdict(model.extractor),
        "cell_seconds": encoder.cell_seconds,
        "rho": encoder.rho,
        "mass_weight": encoder.mass_weight,
        "still_mass": encoder.still_mass,
        "labels": detectors.labels,
        "size_power": detectors.size_power,
        "threshold": model.threshold,
    }
    arrays = {
        **model.projection._asdict(),
        **encoder.mixture._asdict(),
        "w": detectors.w,
        "bias": detectors.bias,
        "sizes": detectors.sizes,
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                np.save(entry, array, allow_pickle=False)
    write_atomically(path, content.getvalue())


def read_model(path: PathLike) -> tuple[Model, dict[str, int]]:
    """The model, and the Localizer's parameters that it was trained with."""
    try:
        with zipfile.ZipFile(path) as archive:
            if any(entry.compress_type or entry.flag_bits & 1 for entry in archive.infolist()):
                raise ValueError("it is compressed or encrypted")
            header = json.loads(archive.read(_HEADER))
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: model format {header['format_version']} is newer than this unburst "
                    f"reads ({FORMAT_VERSION}); upgrade unburst"
                )
            names = ("components", "dimensions", "seed")
            return _model(header, archive), {n: int(header["parameters"][n]) for n in names}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file from `unburst train`") from None
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError, MemoryError) as error:
        raise InputError(
            f"{path}: not an unburst model, or damaged ({error}); give a file from `unburst train`"
        ) from None


def _model(header: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    def array(name: str, shape: tuple[int, ...] | None = None) -> Floats:
        with archive.open(f"{name}.npy") as entry:
            found = checks.floats(name, np.lib.format.read_array(entry, allow_pickle=False))
        if shape not in (None, found.shape):
            raise ValueError(f"{name} has shape {found.shape}, not {shape}")
        return found

    extractor, labels = _extractor(header), tuple(map(str, header["labels"]))
    encoder = Encoder(
        checks.mixture(array("weights"), array("means"), array("variances")),
        checks.positive("cell_seconds", header["cell_seconds"]),
        checks.rho(header["rho"]),
        checks.positive("mass_weight", header["mass_weight"]),
        checks.number("still_mass", header["still_mass"], 0),
        extractor.margin,
    )
    length, d = extractor.length, encoder.mixture.means.shape[1]
    sizes = checks.integers("sizes", array("sizes", (len(labels), 2)))
    if sizes.min() < 1 or np.diff(sizes).min() < 0:
        raise ValueError(f"sizes are {sizes.tolist()}")
    detectors = Detectors(
        labels,
        array("w", (len(labels), *encoder.shape)),
        array("bias", (len(labels),)),
        sizes,
        checks.number("size_power", header["size_power"], -16, 16),
    )
    projection = Projection(array("mean", (length,)), array("axes", (length, d)))
    threshold = checks.number("threshold", header["threshold"])
    return Model(extractor, projection, encoder, detectors, threshold)


def _extractor(header: dict[str, Any]) -> Extractor:
    settings = header["extractor"]

    def count(name: str) -> int:
        return int(checks.number(name, settings[name], 1))

    rate = checks.positive("rate", settings["rate"])
    if header["input"] == TrajectoryExtractor.kind:
        return TrajectoryExtractor(rate, count("short_side"))
    return PatchExtractor(
        rate, tuple(map(str, settings["channels"])), count("pool"), count("steps")
    )
