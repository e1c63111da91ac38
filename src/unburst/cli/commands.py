"""What each command does. They import what they need, so that `--help` answers at once."""

import json
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..datasets import Dataset, generated, read_dataset
from ..datasets.annotations import Part
from ..datasets.outputs import check_folder, check_model_output, check_output
from ..datasets.reading import Reading
from ..runtime.errors import PathLike, raise_problems, refuse_for, salvage
from ..runtime.extras import quick_imports, require
from ..runtime.output import write_atomically
from .options import given, reading

_FEATURES = ("preset", "stabilize")
_LEARNING = ("preset", "components", "dimensions", "seed")
_CLASSIFYING = ("stabilize", "encoding", "words", "pyramid", "normalization", "calibration")


def demo(options: Namespace) -> None:
    require("vision", "plot")
    from .demo import run_demo

    run_demo(options.output)


def generate(options: Namespace) -> None:
    if options.kind in ("video", "photos"):
        require("vision")
    folder = options.output or Path(options.kind)
    generated.generate(options.kind, folder)
    print(f"Saved practice files in {folder}. They are generated, not real data.")


def train(options: Namespace) -> None:
    data = _read(options, "train")
    check_model_output(options.output, _files_of(options.data, data))
    if data.axes:
        refuse_for("classes", **given(options, *_CLASSIFYING, "split"))
        from ..localizer import Localizer

        localizer = Localizer(**given(options, *_LEARNING, "network"), progress=True)
        localizer.fit(data, **reading(options)).save(options.output)
        print(f"Saved {options.output}, which finds: {', '.join(localizer.labels)}")
        print(localizer.validation_)
        return
    refuse_for("events", stride=options.stride)
    from ..classifier import Classifier
    from ..metrics.classes import METRIC_NAMES

    classifier = Classifier(
        **given(options, *_LEARNING, *_CLASSIFYING, "axes", "network"), progress=True
    )
    classifier.fit(data, **given(options, "split"), **reading(options)).save(options.output)
    model = classifier.model
    print(f"Saved {options.output}, which tells apart: {', '.join(model.labels)}")
    print(f"{'Validation chose' if model.validation else 'It uses'} {model.choice}")
    if model.validation:
        print(f"Its {METRIC_NAMES[model.metric]} there is {100 * model.validation['chosen']:.1f}")


def predict(options: Namespace) -> None:
    with quick_imports():
        from .prediction import run_prediction

    run_prediction(options)


def label(options: Namespace) -> None:
    require("label")
    from .labelling import run_label

    run_label(options)


def review(options: Namespace) -> None:
    from .reviewing import run_review

    run_review(options)


def count(options: Namespace) -> None:
    from .counting import run_count

    run_count(options)


def audit(options: Namespace) -> None:
    from .counting import run_audit

    run_audit(options)


def evaluate(options: Namespace) -> None:
    from ..loading import load
    from ..localizer import Localizer
    from ..metrics.detections import Evaluation

    trained = load(options.model, network=options.network, progress=True)
    if isinstance(trained, Localizer):
        refuse_for("classes", split=options.split)
    else:
        refuse_for("events", protocol=options.protocol, tolerance=options.tolerance)
    if options.plot:
        require("plot")
        from .. import plot

        plot.picture_format(options.plot)
        data = _read(options, "test")
        check_output(options.plot, chain([options.model], _files_of(options.data, data)))
    settings = given(options, "split", "protocol", "tolerance") | reading(options)
    result = trained.evaluate(data if options.plot else options.data, **settings)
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
    settings = given(options, *_FEATURES, *_LEARNING, "words", "test") | reading(options)
    result = compare(options.data, **settings, progress=True)
    _show(result, options)
    result.save_figures(options.output)
    write_atomically(
        options.output / "comparison.json", json.dumps(result.as_dict(), indent=1).encode()
    )
    if not options.json:
        print(f"\nThe {'figures and their ' * bool(result.plots)}numbers are in {options.output}")


def extract(options: Namespace) -> None:
    from ..extraction import extract

    settings, problems = given(options, *_FEATURES) | reading(options), list[str]()
    run = partial(extract, options.inputs, options.output, **settings, progress=True)
    print(f"Saved the descriptors of {len(salvage(run, problems))} files in {options.output}")
    raise_problems(problems)


def verify(options: Namespace) -> int:
    require("verify")
    from .oracle import run_oracle

    fields = "axes", "rho", "dtype", "without", "layout", "normalized", "also", "extreme"
    domain = given(options, *fields)
    effort, seed = options.effort, options.seed
    return 0 if run_oracle(options.module, domain, options.only, effort, seed, options.json) else 1


def _read(options: Namespace, part: Part) -> Dataset:
    how = Reading(**reading(options))
    return read_dataset(options.data, part, **given(options, "split"), strict=False, reading=how)


def _files_of(sources: list[str], data: Dataset) -> Iterator[PathLike]:
    """All that is read. It is listed only if an output would replace a file."""
    yield from sources
    for source in map(Path, sources):
        yield from chain(source.rglob("*.txt"), source.rglob("*.xml"))  # lists and label files
    yield from (recording.path for recording in data.recordings)


def _show(result: Any, options: Namespace) -> None:
    print(json.dumps(result.as_dict(), indent=1) if options.json else result)
