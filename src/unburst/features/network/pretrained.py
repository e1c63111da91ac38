"""`Network`: what a model keeps of a pretrained network, and running it on pictures."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ...datasets.errors import InputError, PathLike, brief, whole_number
from ...reference import checks
from ...runtime.extras import require
from . import weights
from .tiles import spans

if TYPE_CHECKING:
    from .forward import Forward, Output

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_TILES_AT_A_TIME = 64


@dataclass(frozen=True)
class Network:
    """`revision` is the commit of a Hugging Face model. Of a folder, `name` is the last part."""

    name: str
    revision: str | None
    sha256: str  # of the weights
    colors: tuple[float, ...]  # the means of red, green and blue, then their deviations
    stride: int  # pixels between tokens
    width: int  # of a token
    summary_width: int
    folder: Path | None = field(default=None, compare=False, repr=False)  # never saved

    @classmethod
    def open(cls, given: PathLike) -> Self:
        """From a folder or else from Hugging Face, which is asked only the first time."""
        require("vision", "neural")
        from .forward import load

        name, revision, folder = _find(given)
        sha256 = weights.weights_hash(folder)
        forward = load(folder, sha256)
        if not revision:
            weights.remember(sha256, folder)
        return cls(name, revision, sha256, _colors(folder), forward.stride, *forward.widths, folder)

    def found_at(self, given: PathLike) -> Self:
        """The same weights, in another folder or under another name."""
        require("vision", "neural")
        _, revision, folder = _find(given)
        if weights.weights_hash(folder) != self.sha256:
            raise self._other_weights(given)
        if not revision:
            weights.remember(self.sha256, folder)
        return replace(self, folder=folder)

    def load(self) -> "Forward":
        require("vision", "neural")
        from .forward import load

        forward = load(folder := self._locate(), self.sha256)
        if (forward.stride, *forward.widths) != (self.stride, self.width, self.summary_width):
            raise self._other_weights(folder)
        return forward

    def run(self, pictures: Sequence[NDArray[np.uint8]], grid: tuple[int, int]) -> list["Output"]:
        """Each RGB picture is resized to give this many rows and columns of tokens."""
        import cv2

        forward, size = self.load(), (grid[1] * self.stride, grid[0] * self.stride)
        from .forward import Output

        mean, deviation = 255 * np.array(self.colors, np.float32).reshape(2, 3)
        down, across = map(spans, grid)
        resized = [cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in pictures]
        tiles = [
            each[self._pixels(y.seen), self._pixels(x.seen)]
            for each in resized
            for y in down
            for x in across
        ]
        done = (
            output
            for n in range(0, len(tiles), _TILES_AT_A_TIME)
            for output in forward([(t - mean) / deviation for t in tiles[n : n + _TILES_AT_A_TIME]])
        )
        outputs = []
        for _ in pictures:
            its = [[(next(done), y.kept, x.kept) for x in across] for y in down]
            tokens = np.vstack([np.hstack([t.tokens[y, x] for t, y, x in row]) for row in its])
            summary = np.mean([t.summary for row in its for t, *_ in row], axis=0, dtype=np.float32)
            outputs.append(Output(tokens, np.asarray(summary, np.float16)))
        return outputs

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "folder"}

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        name, revision, sha256 = saved["name"], saved["revision"], saved["sha256"]
        is_named = (
            weights.HUB_NAME.fullmatch(name) and re.fullmatch("[0-9a-f]{40}", revision)
            if revision
            else name.isprintable() and name == Path(name).name
        )
        if not is_named or not re.fullmatch("[0-9a-f]{64}", sha256):
            raise ValueError(f"its network is {name[:80]!r}")
        stride, width, summary_width = (
            whole_number(key, saved[key], 1, 2**16) for key in ("stride", "width", "summary_width")
        )
        colors = _checked_colors(saved["colors"])
        return cls(name, revision, sha256, colors, stride, width, summary_width)

    def _pixels(self, tokens: slice) -> slice:
        return slice(tokens.start * self.stride, tokens.stop * self.stride)

    def _locate(self) -> Path:
        other = None
        for folder in self._places():
            if folder and weights.weight_files(folder):
                if weights.weights_hash(folder) == self.sha256:
                    return folder.absolute()
                other = other or folder
        if other:
            raise self._other_weights(other)
        raise InputError(
            f"{self.name}: the model needs the network that was in a folder of this name; say "
            "where it is now, with --network FOLDER or load(..., network=FOLDER)"
        )

    def _places(self) -> Iterator[Path | None]:
        yield self.folder
        if self.revision:
            yield (pinned := weights.already_fetched(self.name, self.revision))
            yield weights.already_fetched(self.name, None)
        yield weights.remembered(self.sha256)
        yield Path(self.name)
        if self.revision and not pinned:
            yield weights.fetch(self.name, self.revision)

    def _other_weights(self, place: PathLike) -> InputError:
        return InputError(
            f"{place}: these are not the weights of {self.name} that the model was trained with "
            f"(SHA-256 {self.sha256[:12]}…); give those with --network, or train again"
        )


def public_name(given: PathLike) -> str:
    """As a model file records it: of a folder, only the last part."""
    return str(given) if _is_hub_name(given) else _as_folder(given).name


def _as_folder(given: PathLike) -> Path:
    return Path(os.path.abspath(os.path.expanduser(given)))


def _is_hub_name(given: PathLike) -> bool:
    """A folder of that name comes first."""
    is_named = isinstance(given, str) and weights.HUB_NAME.fullmatch(given)
    return bool(is_named) and not os.path.exists(given)


def _find(given: PathLike) -> tuple[str, str | None, Path]:
    """Its name, revision and folder."""
    if not isinstance(given, str | os.PathLike) or not (name := os.fspath(given)):
        raise InputError(f"network must be a Hugging Face model's name or a folder, got {given!r}")
    if _is_hub_name(given):
        folder = weights.already_fetched(name, None)
        if not (folder and (folder / weights.COLORS).exists()):  # other programs fetch less
            folder = weights.fetch(name, None)
        return name, folder.name, folder
    if not os.path.isdir(folder := _as_folder(given)):
        raise InputError(
            f"{name}: not a folder; give a network's folder, or a Hugging Face name such as "
            "facebook/dinov2-small"
        )
    return folder.name, None, folder


def _colors(folder: Path) -> tuple[float, ...]:
    """As its preprocessor states them. A network that was saved without one gets ImageNet's."""
    file = folder / weights.COLORS
    try:
        stated = _IMAGENET | (json.loads(file.read_bytes()) if file.exists() else {})
        if not stated.get("do_normalize", True):
            return 0.0, 0.0, 0.0, 1.0, 1.0, 1.0
        return _checked_colors(np.ravel([np.broadcast_to(stated[k], 3) for k in _IMAGENET]))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file}: damaged ({brief(error)}); save the network again") from None


def _checked_colors(colors: Any) -> tuple[float, ...]:
    if len(colors) != 6:
        raise ValueError("it needs three means and three deviations")
    return tuple(checks.number("colors", c, 1e-3 * (n > 2), 1e3) for n, c in enumerate(colors))
