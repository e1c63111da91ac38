"""The settings of a classifier, and the papers' presets."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..features import Extractor
from ..features.base import check_extractor
from ..features.network import refuse_beside_preset
from ..features.sift import PHOW, DenseSift
from ..features.trajectory_settings import INRIA, Trajectories
from ..runtime.errors import InputError, PathLike, whole_number

ENCODINGS = ("fisher", "vlad", "words", "fusion")
NORMALIZATIONS = ("auto", "l2", "power", "intra", "gaussian", "gaussian+intra")
CALIBRATIONS = ("set", "class", "cluster")
PYRAMIDS = ("auto", "always", "never")
_RANGES = {
    "components": (1, 4096),
    "words": (1, 65536),
    "dimensions": (1, 4096),
    "seed": (0, 2**32 - 1),
}


def _check_choice(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, got {value!r}")


class Extras(NamedTuple):
    """What a Fisher vector has besides the gradients of means and variances."""

    positions: bool = False  # appended to the descriptors
    spatial: bool = False  # spatial Fisher vectors
    weights: bool = False  # the gradients of the mixture's weights


_USUAL_EXTRAS = Extras(positions=True, weights=True)


@dataclass(frozen=True)
class ClassRecipe:
    """A Classifier's settings: see docs/reference/classifying.md. None means automatic."""

    chosen: Extractor | None = None  # the extractor that the user gave
    network: PathLike | None = None
    extractors: tuple[Extractor, ...] = ()  # a preset's, which replace the usual ones
    encoding: str | None = None
    components: int | None = None
    words: int | None = None
    dimensions: int | None = None
    project_words: bool = True  # PCA before a bag of words too
    pyramid: str = "auto"
    try_mirror: bool = True  # let validation choose to ignore left and right in video
    extras: Extras = _USUAL_EXTRAS
    normalization: str = "auto"
    calibration: str = "set"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, allowed in (
            ("encoding", ENCODINGS),
            ("normalization", NORMALIZATIONS),
            ("calibration", CALIBRATIONS),
            ("pyramid", PYRAMIDS),
        ):
            _check_choice(name, getattr(self, name) or allowed[0], allowed)
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, whole_number(name, value, low, high))
        if "intra" in self.normalization and "words" in self.encodings:
            raise InputError("a bag of words has no intra-normalization; choose another")
        if self.calibration != "set" and self.normalization in ("l2", "power", "intra"):
            raise InputError("only Gaussian normalization is calibrated; leave one option out")

    @property
    def encodings(self) -> tuple[str, ...]:
        return ("fisher", "words") if self.encoding == "fusion" else (self.encoding or "fisher",)


PRESETS = {
    "trichet": ClassRecipe(
        extractors=(replace(INRIA, short_side=480), PHOW),
        encoding="words",
        components=256,
        words=4000,
        project_words=False,
        pyramid="never",
        try_mirror=False,
        extras=Extras(),
        normalization="gaussian",
    ),
    "oneata": ClassRecipe(
        extractors=(replace(INRIA, channels=("mbh",)), DenseSift()),
        encoding="fisher",
        components=1000,
        dimensions=64,
        pyramid="always",
        try_mirror=False,
        extras=Extras(spatial=True),
        normalization="power",
    ),
}


def make_recipe(
    preset: str | None = None,
    extractor: Extractor | None = None,
    stabilize: bool | None = None,
    **settings: Any,
) -> ClassRecipe:
    """Return the preset or the defaults, overridden by every setting that is not None."""
    if preset is not None:
        _check_choice("preset", preset, tuple(PRESETS))
    refuse_beside_preset(preset, settings.get("network"))
    recipe = PRESETS[preset] if preset else ClassRecipe()
    if settings.get("calibration") not in (None, "set") and settings.get("normalization") is None:
        settings["normalization"] = "gaussian"
    recipe = replace(recipe, **{name: v for name, v in settings.items() if v is not None})
    chosen, wanted = check_extractor(extractor), recipe.extractors
    if stabilize is not None:
        wanted = tuple(e.stabilized(stabilize) for e in wanted or (Trajectories(), DenseSift()))
        chosen = chosen and chosen.stabilized(stabilize)
    return replace(recipe, chosen=chosen, extractors=wanted)
