"""What each command does. They import what they need, so that `--help` answers at once."""

import io
import json
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..datasets import InputWarning, read_annotations, read_collection, task_of, write_predictions
from ..datasets.annotations import Part
from ..datasets.errors import PathLike, raise_problems, refuse_for, salvage
from ..runtime.extras import require
from ..runtime.output import check_folder, check_output, deliver, write_atomically

_FEATURES = ("preset", "stabilize", "axes")
_LEARNING = ("preset", "components", "dimensions", "seed")
_CLASSIFYING = ("stabilize", "axes", "encoding", "words", "pyramid", "normalization", "calibration")


def demo(options: Namespace) -> None:
    require("vision", "plot")
    from .demo import run_demo

    run_demo(options.output)


def train(options: Namespace) -> None:
    if task_of(options.data) == "events":
        refuse_for("classes", **_given(options, (*_CLASSIFYING, "split")))
        from ..localizer import Localizer

        check_output(options.output, _files_of(options.data))
        localizer = Localizer(**_given(options, _LEARNING), progress=True)
        localizer.fit(options.data, rate=options.rate).save(options.output)
        print(f"Saved {options.output}, which finds: {', '.join(localizer.labels)}")
        return
    from ..classifier import Classifier
    from ..metrics.classes import METRIC_NAMES

    check_output(options.output, _files_of(options.data))
    classifier = Classifier(**_given(options, _LEARNING + _CLASSIFYING), progress=True)
    classifier.fit(options.data, **_given(options, ("split", "rate"))).save(options.output)
    model = classifier.model
    print(f"Saved {options.output}, which tells apart: {', '.join(model.labels)}")
    print(f"{'Validation chose' if model.validation else 'It uses'} {model.choice}")
    if model.validation:
        print(f"Its {METRIC_NAMES[model.metric]} there is {100 * model.validation['chosen']:.1f}")


def predict(options: Namespace) -> None:
    from ..classification.inputs import find_inputs
    from ..loading import load
    from ..localizer import Localizer
    from .finding import find_events

    trained, table = load(options.model, progress=True), io.StringIO()
    if isinstance(trained, Localizer):
        find_events(trained, options)
        return
    refuse_for("events", **_given(options, ("top", "threshold", "windows", "plot")))
    problems: list[str] = []
    files: list[Any] = find_inputs(options.inputs, trained.model.source, problems)
    if not files:
        raise_problems(problems)
    if options.output:
        check_output(options.output, [options.model, *options.inputs, *(f.content for f in files)])
    classify = partial(trained.classify, files, all_candidates=options.all, rate=options.rate)
    write_predictions(predictions := salvage(classify, problems), table)
    deliver(table.getvalue(), options.output, len(predictions), "label")
    raise_problems(problems)


def evaluate(options: Namespace) -> None:
    from ..loading import load
    from ..localizer import Localizer
    from ..metrics.detections import Evaluation

    trained = load(options.model, progress=True)
    if isinstance(trained, Localizer):
        refuse_for("classes", split=options.split)
    else:
        refuse_for("events", protocol=options.protocol)
    if options.plot:
        require("plot")
        from .. import plot

        plot.picture_format(options.plot)
        check_output(options.plot, chain([options.model], _files_of(options.data, "test")))
    result = trained.evaluate(options.data, **_given(options, ("split", "protocol", "rate")))
    _show(result, options)
    if options.plot:
        figure = (
            plot.precision_recall(result)
            if isinstance(result, Evaluation)
            else plot.confusion(result)
        )
        plot.save_figure(figure, options.plot)


def compare(options: Namespace) -> None:
    require("plot")
    from ..experiments.comparison import compare

    check_folder(options.output, [options.data])
    settings = _given(options, (*_FEATURES, *_LEARNING, "words", "test", "rate"))
    result = compare(options.data, **settings, progress=True)
    _show(result, options)
    result.save_figures(options.output)
    write_atomically(
        options.output / "comparison.json", json.dumps(result.as_dict(), indent=1).encode()
    )
    if not options.json:
        print(f"\nThe {'figures and their ' * bool(result.plots)}numbers are in {options.output}")


def extract(options: Namespace) -> None:
    from ..learning.extraction import extract

    settings, problems = _given(options, _FEATURES), list[str]()
    run = partial(extract, options.inputs, options.output, **settings, progress=True)
    print(f"Saved the descriptors of {len(salvage(run, problems))} files in {options.output}")
    raise_problems(problems)


def verify(options: Namespace) -> int:
    require("verify")
    from .oracle import run_oracle

    domain = _given(options, ("axes", "rho", "dtype", "without", "layout", "also", "extreme"))
    effort, seed = options.effort, options.seed
    return 0 if run_oracle(options.module, domain, options.only, effort, seed, options.json) else 1


def _given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _files_of(data: str, part: Part = "train") -> Iterator[PathLike]:
    """All that is read of this data. It is listed only if an output would replace a file."""
    yield data
    yield from chain(Path(data).rglob("*.txt"), Path(data).rglob("*.xml"))  # a benchmark's
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)  # they come when the data is read for use
        if task_of(data) == "classes":
            paths = [item.path for item in read_collection(data).items]
        else:
            paths = [each.path for each in read_annotations(data, part, strict=False).recordings]
    yield from paths


def _show(result: Any, options: Namespace) -> None:
    print(json.dumps(result.as_dict(), indent=1) if options.json else result)
