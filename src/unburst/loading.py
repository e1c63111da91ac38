"""`load`: open a saved model of either task."""

from typing import Any

from .classifier import Classifier
from .datasets.errors import PathLike
from .localizer import Localizer
from .model_file.archive import ReadArray, read_model

_TASKS: dict[str, type[Classifier | Localizer]] = {"classes": Classifier, "events": Localizer}


def load(path: PathLike, *, progress: bool = False) -> Classifier | Localizer:
    """Open a model that `save` or `unburst train` wrote."""

    def build(header: dict[str, Any], array: ReadArray) -> Classifier | Localizer:
        return _TASKS[header["task"]].from_file(header, array, progress)

    return read_model(path, build)
