"""`load`: open a saved model of either task."""

from dataclasses import replace
from typing import Any

from .classifier import Classifier
from .features.network import relocated
from .localizer import Localizer
from .model_file import ReadArray, read_model
from .runtime.errors import PathLike

_TASKS: dict[str, type[Classifier | Localizer]] = {"classes": Classifier, "events": Localizer}


def load(
    path: PathLike, *, network: PathLike | None = None, progress: bool = False
) -> Classifier | Localizer:
    """Open a model that `save` or `unburst train` wrote.

    `network` says where its network is now, if that has moved.
    """

    def build(header: dict[str, Any], array: ReadArray) -> Classifier | Localizer:
        return _TASKS[header["task"]].from_file(header, array, progress)

    trained = read_model(path, build)
    if network is None:
        return trained
    extractor = relocated(trained.model.extractor, network)
    if isinstance(trained, Localizer):
        first, *others = trained.model.views  # a model with a network has only one
        views = replace(first, extractor=extractor), *others
        trained.model_ = replace(trained.model, views=views)
    else:
        trained.model_ = replace(trained.model, extractor=extractor)
    trained.network = network
    return trained
