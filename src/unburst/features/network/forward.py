"""A network's forward pass. This is the only file that imports torch and transformers."""

import functools
import inspect
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray

from ...fast.threads import parallel_map, pieces
from ...runtime.errors import InputError, brief

# Products in bfloat16 halve a network's time and move its tokens by 2%. Emulated, they are slow.
HAS_BFLOAT16 = bool(get_host_cpu_features().get("avx512bf16"))

_PROBE_SIDE = 224
_LARGEST_STRIDE = 16  # a convolutional network's last map is too coarse to place anything
_GPU_BATCH = 16  # on a CPU, batches gain nothing
_HALF = float(np.finfo(np.float16).max)
_loading = threading.Lock()


class Output(NamedTuple):
    """What the network gives for one picture, in half precision as the cache keeps it."""

    tokens: NDArray[np.float16]  # (rows, columns, d)
    summary: NDArray[np.float16]  # the class token, or the mean of the last feature map


class Forward:
    """Runs a network on pictures whose sides are multiples of `stride`, the tokens' spacing."""

    def __init__(self, folder: Path) -> None:
        with _quiet():
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                attn_implementation=None,  # a configuration could name a kernel to download
                dtype=torch.float32,
                output_loading_info=True,
            )
        # Missing weights would be filled with random numbers, which differ in each run.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise ValueError(f"its weights lack {missing[0]}")
        self._device = torch.accelerator.current_accelerator(check_available=True)
        self._model = getattr(model, "vision_model", model).to(self._device).eval()
        takes = inspect.signature(self._model.forward).parameters
        self._options = {name: True for name in ("interpolate_pos_encoding",) if name in takes}
        self._level: int | None = None
        with _one_thread():
            blank = torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE, device=self._device)
            maps = _maps(
                self._model(pixel_values=blank, output_hidden_states=True, **self._options)
            )
        if maps:
            strides = [round(_PROBE_SIDE / each.shape[-1]) for each in maps]
            self._level = max(n for n, stride in enumerate(strides) if stride <= _LARGEST_STRIDE)
            self.stride = strides[self._level]
        else:
            self.stride = int(self._model.config.patch_size)
        # The probe is not square, to detect networks that take only the size they were trained at.
        [probe] = self([np.zeros((4 * self.stride, 6 * self.stride, 3), np.float32)])
        self.widths = probe.tokens.shape[-1], len(probe.summary)

    def __call__(self, pictures: Sequence[NDArray[np.float32]]) -> list[Output]:
        """Run on preprocessed pictures (rows, columns, 3), all of one size."""
        batches = [pictures[n] for n in pieces(len(pictures), _GPU_BATCH if self._device else 1)]
        done = map(self._batch, batches) if self._device else parallel_map(self._batch, batches)
        return [each for batch in done for each in batch]

    def _batch(self, pictures: Sequence[NDArray[np.float32]]) -> list[Output]:
        rows, columns = (side // self.stride for side in pictures[0].shape[:2])
        with _one_thread(), torch.autocast("cpu", enabled=HAS_BFLOAT16 and not self._device):
            x = torch.from_numpy(np.stack(pictures)).to(self._device).permute(0, 3, 1, 2)
            has_maps = self._level is not None
            out = self._model(pixel_values=x, output_hidden_states=has_maps, **self._options)
            if has_maps:
                maps = _maps(out)
                tokens, summary = maps[self._level].permute(0, 2, 3, 1), maps[-1].mean((2, 3))
            else:  # the class token and any registers come before the patches
                last = out.last_hidden_state
                tokens = last[:, -rows * columns :]
                summary = last[:, 0] if last.shape[1] > rows * columns else last.mean(1)
            tokens = tokens.reshape(len(x), rows, columns, tokens.shape[-1])
        halves = (each.float().clamp(-_HALF, _HALF).half() for each in (tokens, summary))
        return list(map(Output, *(each.cpu().numpy() for each in halves)))


def load(folder: Path, sha256: str) -> Forward:
    """Load a network once for all threads. `sha256` tells versions of a folder apart."""
    with _loading:
        return _load(folder, sha256)


@functools.lru_cache(maxsize=2)
def _load(folder: Path, _: str) -> Forward:
    try:
        return Forward(folder)
    except Exception as error:  # each architecture fails in its own way
        raise InputError(
            f"{folder}: not a network for pictures that transformers can run without remote code "
            f"({brief(error)}); give one like facebook/dinov2-small"
        ) from None


def processor_colors(folder: Path) -> tuple[tuple[float, ...], bool]:
    """Return an image processor's color means and deviations, and whether it gives BGR.

    Each processor has settings of its own for this, so it is run on plain colors. Its resizing and
    cropping are not used, because they would cut off parts of a picture.
    """
    colors = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255), (51, 102, 204)], np.uint8)
    try:
        with _quiet():
            processor = transformers.AutoImageProcessor.from_pretrained(
                folder, trust_remote_code=False, local_files_only=True
            )
            pictures = [np.tile(color, (_PROBE_SIDE, _PROBE_SIDE, 1)) for color in colors]
            values = processor(pictures, return_tensors="pt")["pixel_values"].double().numpy()
        black, *pure, mixed = values[:, :, values.shape[2] // 2, values.shape[3] // 2]
        is_bgr = bool(pure[0][0] == black[0])
        gains = (pure - black).sum(axis=0)
        shares = colors[-1, ::-1] / 255 if is_bgr else colors[-1] / 255
        if not (gains.min() > 0 and np.allclose(black + gains * shares, mixed, 1e-4, 1e-4)):
            raise ValueError("it does more than scale and shift each color")
    except Exception as error:  # each processor fails in its own way
        raise InputError(
            f"{folder}: its image processor cannot be used ({brief(error)}); save it again, or "
            "give a network like facebook/dinov2-small"
        ) from None
    # Five digits undo the rounding of float32, so that 0.485 is 0.485 on any machine.
    return tuple(float(f"{each:.5g}") for each in (*-black / gains, *1 / gains)), is_bgr


def _maps(out: Any) -> Any:
    """Return the feature maps (batch, d, rows, columns). A plain vision transformer has none."""
    states = getattr(out, "reshaped_hidden_states", None) or out.hidden_states
    return [each for each in states if each.ndim == 4]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep torch to one thread, since the pool fills the cores and results must be repeatable."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence transformers' progress bar, and its table of the weights that go unused."""
    logging = transformers.utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
