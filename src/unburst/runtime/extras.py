"""Optional dependencies with the extra that installs each, and importing large ones quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

_MODULES = {
    "vision": ("av", "cv2", "PIL"),
    "audio": ("av",),
    "label": ("flask", "waitress", "filelock", "av", "matplotlib"),
    "plot": ("matplotlib",),
    "wfdb": ("wfdb",),
    "edf": ("edfio",),
    "pose": ("h5py",),
    "verify": ("hypothesis",),
    "cluster": ("dask", "distributed"),
    "neural": ("torch", "transformers"),
}


class MissingExtraError(ImportError):
    """A package of one of unburst's extras is not installed."""


def require(*extras: str) -> None:
    """Raise MissingExtraError unless these extras are installed."""
    missing = ",".join(extra for extra in extras if not all(map(find_spec, _MODULES[extra])))
    if missing:
        raise MissingExtraError(
            f'this needs unburst[{missing}]; in a clone of unburst, run: pip install ".[{missing}]"'
        )


@contextmanager
def quick_imports() -> Iterator[None]:
    """Pause the garbage collector, which would walk the new modules' objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
