"""`Network`: what a model keeps of a pretrained network, and running it on pictures."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...reference import checks
from ...runtime.errors import InputError, PathLike, warn, whole_number
from ...runtime.extras import require
from . import weights

if TYPE_CHECKING:
    from .forward import Forward, Output

_IMAGENET = (0.485, 0.456, 0.406, 0.229, 0.224, 0.225)
# A tile has at most _LONGEST tokens on a side. The _CONTEXT tokens at a cut are not kept.
_LONGEST, _CONTEXT = 36, 2
_TILES_AT_A_TIME = 64


@dataclass(frozen=True)
class Network:
    """A pretrained network, from a folder or from Hugging Face (then `revision` is set)."""

    name: str
    revision: str | None
    sha256: str  # of the weights and the configuration
    colors: tuple[float, ...]  # the means of the three colors, then their deviations
    stride: int  # pixels between tokens
    width: int  # of a token
    summary_width: int
    is_bgr: bool = False  # whether it takes blue first
    folder: Path | None = field(default=None, compare=False, repr=False)  # never saved

    @classmethod
    def open(cls, given: PathLike) -> Self:
        """Open a folder, or else a Hugging Face model, which is fetched only the first time."""
        require("vision", "neural")
        from .forward import load, processor_colors

        name, revision, folder = weights.find(given)
        sha256, _ = weights.hashes(folder)
        forward = load(folder, sha256)
        if not revision:
            weights.remember(sha256, folder)
        if weights.has_processor(folder):
            colors, is_bgr = processor_colors(folder)
        else:
            colors, is_bgr = _IMAGENET, False
            warn(
                f"{given}: the network has no image processor, so colors are scaled as for "
                "ImageNet; save its processor into the folder with save_pretrained"
            )
        return cls(name, revision, sha256, colors, forward.stride, *forward.widths, is_bgr, folder)

    def found_at(self, given: PathLike) -> Self:
        """Return a copy that loads the same weights from another folder, or under another name."""
        require("vision", "neural")
        _, revision, folder = weights.find(given)
        if self.sha256 not in weights.hashes(folder):
            raise self._other_weights(given)
        if not revision:
            weights.remember(self.sha256, folder)
        return replace(self, folder=folder)

    def load(self) -> "Forward":
        require("vision", "neural")
        from .forward import load

        folder = self._locate()
        forward = load(folder, weights.hashes(folder)[0])
        if (forward.stride, *forward.widths) != (self.stride, self.width, self.summary_width):
            raise self._other_weights(folder)
        return forward

    def cache_key(self) -> object:
        """Return everything besides the picture that its tokens depend on."""
        from .forward import HAS_BFLOAT16

        return self.sha256, self.colors, self.is_bgr, HAS_BFLOAT16

    def run(self, pictures: Sequence[NDArray[np.uint8]], grid: tuple[int, int]) -> list["Output"]:
        """Resize each RGB picture to give `grid` tokens, and run the network on its tiles."""
        import cv2

        forward, size = self.load(), (grid[1] * self.stride, grid[0] * self.stride)
        from .forward import Output

        mean, deviation = 255 * np.array(self.colors, np.float32).reshape(2, 3)
        down, across = map(spans, grid)
        resized = [cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in pictures]
        if self.is_bgr:
            resized = [each[..., ::-1] for each in resized]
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
        means, deviations = np.reshape(saved["colors"], (2, 3)).tolist()
        colors = [checks.number("colors", mean, -1e3, 1e3) for mean in means]
        colors += [checks.number("colors", deviation, 1e-6, 1e3) for deviation in deviations]
        is_bgr = bool(saved.get("is_bgr"))
        return cls(name, revision, sha256, tuple(colors), stride, width, summary_width, is_bgr)

    def _pixels(self, tokens: slice) -> slice:
        return slice(tokens.start * self.stride, tokens.stop * self.stride)

    def _locate(self) -> Path:
        other = None
        for folder in self._places():
            if folder and weights.weight_files(folder):
                if self.sha256 in weights.hashes(folder):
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
            f"{place}: these are not the weights of {self.name}, or not the configuration, that "
            f"the model was trained with (SHA-256 {self.sha256[:12]}…); give those with --network, "
            "or train again"
        )


class Tile(NamedTuple):
    """A tile on one axis, in tokens."""

    seen: slice  # of the picture
    kept: slice  # of the tile. Those of all tiles follow each other without a gap


def spans(length: int) -> list[Tile]:
    """Cut an axis into the fewest equal tiles that are short enough for attention to be cheap."""
    count = max(math.ceil((length - 2 * _CONTEXT) / (_LONGEST - 2 * _CONTEXT)), 1)
    size = math.ceil((length - 2 * _CONTEXT) / count) + 2 * _CONTEXT
    starts = [n * (length - size) // max(count - 1, 1) for n in range(count)]
    cuts = [0, *((a + size + b) // 2 for a, b in itertools.pairwise(starts)), length]
    return [
        Tile(slice(start, start + size), slice(first - start, stop - start))
        for start, (first, stop) in zip(starts, itertools.pairwise(cuts), strict=True)
    ]
