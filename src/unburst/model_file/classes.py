"""A classifier as the header and arrays of a model file: see docs/reference/model-file.md."""

import math
from typing import Any, get_args

import numpy as np

from ..classification.codebook import Codebook
from ..classification.model import ClassModel, Part, Support
from ..classification.recipe import NORMALIZATIONS, Extras
from ..classification.sampling import DescriptorLayout
from ..classification.vectors import Method
from ..datasets.annotations import Metric
from ..datasets.capacity import MOST_BYTES
from ..features import from_saved
from ..learning.vocabulary import Projection
from ..reference import checks
from ..reference.types import Floats, Mixture
from . import Arrays, ReadArray

_MOST_PYRAMID_PIECES = 64
_SECOND = "network."  # begins the names of a network's parts, if it stands beside another extractor


def pack(model: ClassModel) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {"bias": model.bias}
    parts = {}
    for part in model.parts:
        first = part.codebooks[0]
        is_second = first.channel not in model.layout.widths
        key = _SECOND + first.encoding if is_second else first.encoding
        parts[key] = {
            "channels": [codebook.channel for codebook in part.codebooks],
            "levels": first.levels,
            "extras": first.extras._asdict(),
            "mirror": first.mirror,
            "projected": first.projection is not None,
            "plans": [[method._asdict() for method in plan] for plan in part.plans],
            "plan_of": part.plan_of.tolist(),
            "cluster_centers": part.cluster_centers.tolist(),
        }
        shared = part.support._asdict() if part.support else {}
        arrays |= {f"{key}.{name}": array for name, array in shared.items()}
        for n, (codebook, table) in enumerate(zip(part.codebooks, part.tables, strict=True)):
            learned = codebook.vocabulary
            own = learned._asdict() if isinstance(learned, Mixture) else {"centers": learned}
            own |= codebook.projection._asdict() if codebook.projection else {}
            own["support" if part.support else "w"] = table
            arrays |= {f"{key}.{n}.{name}": array for name, array in own.items()}
    header = {
        "channels": model.layout.widths,
        "positions": model.layout.axes,
        "seconds": model.seconds,
        "metric": model.metric,
        "threshold": model.threshold,
        "validation": model.validation,
        "choice": model.choice,
        "parts": parts,
    }
    return header, arrays


def unpack(header: dict[str, Any], array: ReadArray) -> ClassModel:
    labels = tuple(map(str, header["labels"]))
    widths = {str(name): int(width) for name, width in dict(header["channels"]).items()}
    layout, parts = DescriptorLayout(widths, str(header["positions"])), dict(header["parts"])
    if header["metric"] not in get_args(Metric) or not (labels and widths and parts):
        raise ValueError("its metric, labels, channels or parts are missing")
    # The classes become one array, in which each takes as much memory as the longest name.
    classes, extractor = header["classes"], from_saved(header)
    is_flat = all(isinstance(each, str | int | float) for each in classes)
    if not is_flat or 4 * len(classes) * max(len(str(each)) for each in classes) > MOST_BYTES / 8:
        raise ValueError("its classes are no short names or numbers")
    if any(facts["mirror"] for facts in parts.values()) and not extractor.can_mirror:
        raise ValueError("only video can be mirrored")
    last = extractor.members[-1]
    second = DescriptorLayout(last.widths, "xyt" if last.kind == "video" else "xy")
    return ClassModel(
        extractor,
        layout,
        labels,
        header["metric"],
        [
            _part(key, facts, second if key.startswith(_SECOND) else layout, len(labels), array)
            for key, facts in parts.items()
        ],
        array("bias", (len(labels),)),
        checks.number("threshold", header["threshold"]),
        {str(name): float(score) for name, score in dict(header["validation"]).items()},
        str(header["choice"]),
        checks.number("seconds", header["seconds"], 0),
    )


def _part(
    key: str, facts: dict[str, Any], layout: DescriptorLayout, labels: int, array: ReadArray
) -> Part:
    widths = {name: layout.widths[name] for name in facts.get("channels", layout.widths)}
    layout = layout._replace(widths=widths)
    codebooks = [_codebook(key, n, facts, layout, array) for n in range(len(widths))]
    plans = [tuple(map(_method, plan)) for plan in facts["plans"]]
    plan_of = checks.integers("plan_of", _numbers(facts["plan_of"])).reshape(labels)
    centers = checks.floats("cluster_centers", _numbers(facts["cluster_centers"])).ravel()
    if not all(plans) or not len(centers) or not set(plan_of.tolist()) <= set(range(len(plans))):
        raise ValueError("its plans do not fit its labels")
    support, rows, name = None, labels, "w"
    if codebooks[0].encoding == "words":
        dual = array(f"{key}.dual", None).reshape(labels, -1)
        rates = array(f"{key}.rates", (len(plans), len(codebooks), codebooks[0].shape[0]))
        support, rows, name = Support(dual, rates), dual.shape[1], "support"
    tables: list[Floats] = [
        array(f"{key}.{n}.{name}", (rows, *codebook.shape)).astype(np.float32, copy=False)
        for n, codebook in enumerate(codebooks)
    ]
    if support and min(table.min() for table in tables) < 0:
        raise ValueError("its support vectors have negative counts")
    # Prediction keeps the support vectors as each plan normalizes them.
    if support and len(plans) * sum(table.nbytes for table in tables) > 4 * MOST_BYTES:
        raise ValueError(f"its support vectors are too many for {len(plans)} plans")
    return Part(codebooks, plans, plan_of, centers, tables, support)


def _codebook(
    key: str, number: int, facts: dict[str, Any], layout: DescriptorLayout, array: ReadArray
) -> Codebook:
    (channel, d), prefix = list(layout.widths.items())[number], f"{key}.{number}."
    encoding, projection = key.removeprefix(_SECOND), None
    if facts["projected"]:
        axes = array(prefix + "axes", None).reshape(d, -1)
        if axes.shape[1] > d:
            raise ValueError(f"{prefix}axes has shape {axes.shape}")
        projection, d = Projection(array(prefix + "mean", (d,)), axes), axes.shape[1]
    vocabulary: Mixture | Floats
    if encoding == "fisher":
        vocabulary = checks.mixture(*(array(prefix + name, None) for name in Mixture._fields))
        centers = vocabulary.means
    else:
        vocabulary = centers = checks.centers(array(prefix + "centers", None))
    _, levels = checks.pyramid(np.empty((0, len(layout.axes) or 1)), _numbers(facts["levels"]))
    # Each piece between the borders of all levels needs a vector, so their number is limited.
    if max(len(levels), math.prod((levels - 1).sum(axis=0) + 1)) > _MOST_PYRAMID_PIECES:
        raise ValueError(f"its pyramid is {levels.tolist()}")
    extras = Extras(*(bool(facts["extras"][name]) for name in Extras._fields))
    if centers.shape[1] != d + extras.positions * levels.shape[1] or math.prod(levels[0]) != 1:
        raise ValueError(f"{prefix[:-1]} does not fit descriptors of {d} numbers")
    shape = tuple(map(tuple, levels.tolist()))
    return Codebook(encoding, channel, projection, vocabulary, shape, extras, bool(facts["mirror"]))


def _numbers(saved: object) -> Floats:
    """Convert to float64 explicitly, since one long stray string would inflate every item."""
    return np.array(saved, np.float64)


def _method(saved: dict[str, Any]) -> Method:
    if (name := saved["name"]) not in NORMALIZATIONS[1:]:
        raise ValueError(f"it has the normalization {name!r}")
    variance = checks.positive("variance", saved["variance"]) if "gaussian" in name else 0.0
    return Method(name, variance, checks.number("epsilon", saved["epsilon"], 0))
