"""The settings that a user may give, and what the defaults or the paper's recipe make of them."""

from dataclasses import dataclass

from ...features import Extractor
from ...features.base import check_extractor
from ...features.network import refuse_beside_preset
from ...reference.types import Floats
from ...runtime.errors import InputError, PathLike, whole_number
from .. import paper
from ..limits import Limits


@dataclass(frozen=True)
class Recipe:
    preset: str | None = None
    components: int | None = None
    dimensions: int | None = None
    seed: int = 0
    extractor: Extractor | None = None
    network: PathLike | None = None

    def __post_init__(self) -> None:
        if self.preset not in (None, "oneata"):
            raise InputError(f"preset must be oneata for events, got {self.preset!r}")
        refuse_beside_preset(self.preset, self.network)
        check_extractor(self.extractor)
        for name, most in (("components", 4096), ("dimensions", 4096), ("seed", 2**32 - 1)):
            if (value := getattr(self, name)) is not None or name == "seed":
                object.__setattr__(self, name, whole_number(name, value, name != "seed", most))

    def sizes(self, extractor: Extractor) -> tuple[int, int]:
        """The vocabulary's components and dimensions."""
        if self.preset:
            return self.components or paper.COMPONENTS, self.dimensions or paper.DIMENSIONS
        return self.components or extractor.components, self.dimensions or extractor.dimensions

    def limits(self, sizes_by_label: list[Floats]) -> Limits:
        return paper.limits(len(sizes_by_label)) if self.preset else Limits.around(sizes_by_label)
