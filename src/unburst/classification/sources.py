"""How a classifier gets descriptors from its inputs, and which inputs fit it."""

import dataclasses
import functools
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..datasets import Descriptors, descriptor_source, detect_kind, read_descriptors, settle_axes
from ..datasets.errors import InputError, check_each
from ..datasets.kinds import kind_of
from ..datasets.sequence import is_array
from ..features.base import Facts
from ..features.extractors import PatchExtractor, choose_patches, probe
from ..features.sift import DenseSift
from ..features.trajectory_settings import MOST_RATE, Trajectories
from ..model_file.archive import DAMAGE
from ..reference import checks
from ..reference.types import Floats
from ..runtime.progress import Progress
from .frame_rates import FrameRates
from .recipe import Recipe

Extractor: TypeAlias = Trajectories | DenseSift | PatchExtractor
_EXTRACTORS: dict[str, Any] = {
    "video": Trajectories,
    "image": DenseSift,
    "sequence": PatchExtractor,
}
_PLURALS = {"video": "videos", "image": "images", "sequence": "sequences"}
# A patch spans a sixth of a short recording, but not so many frames that it loses their detail.
_PATCHES_IN_A_SHORT_ONE, _MOST_PATCH_FRAMES = 6, 64


class Given(NamedTuple):
    """A file, or descriptors (N, d) in memory, under the name that messages use."""

    name: str
    content: Path | Floats


class Readable(NamedTuple):
    """An input that has been checked. Each call of `describe` reads it anew."""

    name: str
    describe: Callable[[], Iterator[Descriptors]]


@dataclass(frozen=True)
class Source:
    """An extractor, or None for ready descriptors, whose plain arrays then have these `axes`.

    Videos have `rates`, except in files from before these were recorded.
    """

    extractor: Extractor | None
    axes: str | None = None
    rates: FrameRates | None = dataclasses.field(default=None, compare=False)

    @property
    def kind(self) -> str:
        kinds = (kind for kind, form in _EXTRACTORS.items() if isinstance(self.extractor, form))
        return next(kinds, "descriptors")

    def as_dict(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.extractor) if self.extractor else {"axes": self.axes}
        rates = {"frame_rates": self.rates} if self.rates else {}
        return {"input": self.kind, "extractor": settings} | rates

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Source":
        kind, settings = saved["input"], dict(saved["extractor"])
        if kind == "descriptors":
            return cls(None, settle_axes([], settings["axes"]))
        if kind == "sequence":
            return cls(PatchExtractor.from_dict(settings))
        rates = FrameRates.from_list(saved["frame_rates"]) if "frame_rates" in saved else None
        return cls(_EXTRACTORS[kind](**settings), rates=rates)

    def with_rates_of(self, paths: list[Path]) -> "Source":
        if self.kind != "video":
            return self
        rates: list[float] = []
        for path in paths:
            with suppress(InputError):  # `check` reports it, together with the others
                if saved := _saved_source(path):
                    rates += saved.rates or ()
                elif kind_of(path) in ("video", None):
                    rates.append(probe(path, None).rate)
        return dataclasses.replace(self, rates=FrameRates.around(rates) if rates else None)

    def takes(self, path: Path) -> bool:
        """Whether a file that was found in a folder is meant for this source."""
        kind = _kind(path, arrays_are_sequences=self.kind == "sequence")
        return self._is_mine(path, kind) or (kind == "descriptors" and _saved_source(path) == self)

    def check(
        self,
        inputs: Sequence[Given],
        rate: float | None,
        progress: Progress,
        problems: list[str] | None = None,
    ) -> list[Readable]:
        """Every input that does not fit is raised before any long work, or joins `problems`."""
        listed = progress.over(inputs, "Checking files", len(inputs))
        return check_each(lambda it: Readable(it.name, self._opener(*it, rate)), listed, problems)

    def _opener(
        self, name: str, content: Path | Floats, rate: float | None
    ) -> Callable[[], Iterator[Descriptors]]:
        extractor, wanted = self.extractor, _PLURALS.get(self.kind, "ready descriptors")
        if not isinstance(content, Path):
            if extractor:
                raise InputError(f"{name}: this is an array, but the model is for {wanted}")
            if self.axes not in (None, "nc", "tc"):
                raise InputError(f"{name}: an array in memory must be (N, d), not {self.axes!r}")
            return functools.partial(_from_memory, _checked_array(name, content), self.axes == "tc")
        kind = _kind(content, arrays_are_sequences=self.kind == "sequence")
        if kind == "descriptors" and (saved := _saved_source(content)) and extractor:
            if saved != self:
                raise InputError(
                    f"{name}: extracted with other settings than the model's; give the original "
                    "file, or extract all files with the same options"
                )
            if self.rates and saved.rates:
                self.rates.check_extracted(content, saved.rates)
            return functools.partial(read_descriptors, content)
        if kind and not self._is_mine(content, kind):
            raise InputError(
                f"{name}: holds {_PLURALS.get(kind, 'ready descriptors').rstrip('s')} data, but "
                f"the model is for {wanted}; use one model for each kind"
            )
        if extractor is None:
            settle_axes([content], self.axes)
            return functools.partial(read_descriptors, content, self.axes)
        if isinstance(extractor, DenseSift):
            extractor.check(content)
            return functools.partial(extractor.describe, content)
        facts = probe(content, rate)
        if isinstance(extractor, Trajectories):
            extractor.check_room(facts, extractor.side_for(facts))
            thinned = self.rates.working_rate(facts) if self.rates else MOST_RATE
            return functools.partial(extractor.describe, content, thinned)
        extractor.check(facts)
        return functools.partial(_from_sequence, extractor, facts)

    def _is_mine(self, path: Path, kind: str | None) -> bool:
        return kind == self.kind or (self.kind == "image" and path.suffix.lower() == ".gif")


def choose_source(
    inputs: Sequence[Given], recipe: Recipe, axes: str | None, rate: float | None
) -> Source:
    """For the most common kind among the inputs. A .npy file is a sequence if `rate` is given."""
    paths = [content for _, content in inputs if isinstance(content, Path)]
    kinds = [_kind(path, arrays_are_sequences=rate is not None) for path in paths]
    most = Counter(filter(None, kinds)).most_common(1)
    kind = most[0][0] if most else "video" if paths else "descriptors"
    alike = [path for path, its_kind in zip(paths, kinds, strict=True) if its_kind == kind]
    if axes is not None and kind != "descriptors":
        raise InputError(
            f"axes describe arrays of descriptors, not {_PLURALS[kind]}; leave them out"
        )
    if kind == "sequence":
        return Source(_choose_patches(alike, rate))
    if kind != "descriptors":
        return Source(recipe.video if kind == "video" else recipe.image).with_rates_of(paths)
    # What `unburst extract` saved stands for the original, so the model can take originals too.
    saved = Counter(map(_saved_source, alike)).most_common(1)
    source = (saved and saved[0][0]) or Source(None, settle_axes(alike, axes))
    if recipe.fixed_features and source.extractor not in (None, recipe.video, recipe.image):
        raise InputError(
            f"{alike[0]}: extracted with other settings than those asked for; give the original "
            "files, or the same options to `unburst extract`"
        )
    return source.with_rates_of(paths)


def _choose_patches(paths: list[Path], rate: float | None) -> PatchExtractor:
    facts = check_each(lambda path: probe(path, rate), paths)
    short = float(np.percentile([each.end - each.start for each in facts], 10))
    seconds = min(short / _PATCHES_IN_A_SHORT_ONE, _MOST_PATCH_FRAMES / min(f.rate for f in facts))
    return choose_patches(facts, seconds)


def _kind(path: Path, arrays_are_sequences: bool) -> str | None:
    kind = detect_kind(path)
    return "sequence" if kind == "table" or (arrays_are_sequences and is_array(path)) else kind


def _saved_source(path: Path) -> Source | None:
    """The extractor that `unburst extract` noted in this file, if it did."""
    try:
        source = Source.from_dict(json.loads(descriptor_source(path) or "null"))
    except DAMAGE:  # it is reported when the file is read
        return None
    return source if source.extractor else None


def _checked_array(name: str, content: Floats) -> Floats:
    try:
        x = checks.finite(name, content)
    except ValueError as error:
        raise InputError(str(error)) from None
    if x.ndim != 2 and x.shape != (0,):
        raise InputError(
            f"{name}: has shape {x.shape}; give files, or arrays (N, d) of descriptors"
        )
    return x if x.ndim == 2 else x.reshape(0, 0)


def _from_memory(x: Floats, in_time: bool) -> Iterator[Descriptors]:
    frames = np.arange(len(x), dtype=np.float32)[:, None] + np.float32(0.5)
    axes, extent = ("t", (float(len(x)),)) if in_time else ("", ())
    yield Descriptors({"descriptors": x}, frames[:, : len(axes)], axes, extent)


def _from_sequence(extractor: PatchExtractor, facts: Facts) -> Iterator[Descriptors]:
    extent = ((facts.end - facts.start) * extractor.rate,)
    empty = np.empty((0, 1)), np.empty((0, extractor.length))
    for times, values in itertools.chain([empty], extractor.extract(facts)):
        frames = ((times - facts.start) * extractor.rate).astype(np.float32)
        yield Descriptors({"patches": values}, frames, "t", extent)
