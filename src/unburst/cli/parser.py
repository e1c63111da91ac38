"""The commands, their examples, and their options in groups."""

import argparse
import textwrap
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from ..datasets.generated import KINDS
from . import commands

_DATA_HELP = "a CSV file of labels, a labelling tool's files, class folders, or a benchmark"
_INPUT_HELP = "files, folders, or CSV files that list them"
_MODEL_HELP = "what train saved"
_NUMBER: dict[str, Any] = {"type": int, "metavar": "N"}
_NAME: dict[str, Any] = {"metavar": "NAME"}
_SWITCH: dict[str, Any] = {"action": "store_true"}

# Several commands take these options. Each has its argparse settings and its help text.
_SHARED: dict[str, tuple[dict[str, Any], str]] = {
    "--json": (_SWITCH, "print JSON, with figures from 0 to 1"),
    "--split": (_NUMBER, "which of a benchmark's splits to use (default: 1)"),
    "--rate": (
        {"type": float, "metavar": "HZ"},
        "frames a second of pose tracks, tables without times, arrays and raw video",
    ),
    "--channels": ({"metavar": "A,B"}, "the columns of a table to learn from (default: all)"),
    "--time-column": ({"metavar": "NAME"}, "a table's clock, or DATE,TIME for two columns"),
    "--time-unit": ({"metavar": "UNIT"}, "of a table's time column: s, ms, us, ns, min, h or d"),
    "--time-format": ({"metavar": "CODES"}, "of its times, as for strptime: %%H%%M%%S"),
    "--date-order": ({"metavar": "ORDER"}, "of dates such as 01/02/2027: dmy or mdy"),
    "--axes": ({}, "of arrays of descriptors, such as nc, tc or chw"),
    "--stride": ({"type": float, "metavar": "PIXELS"}, "between the cells of a feature map"),
    "--preset": (_NAME, "use a paper's settings: trichet or oneata"),
    "--components": (_NUMBER, "Gaussians in the mixture, or VLAD's words"),
    "--dimensions": (_NUMBER, "a descriptor's length after PCA"),
    "--seed": (_NUMBER, "for random sampling (default: 0)"),
    "--words": (_NUMBER, "the size of a bag of words"),
    "--stabilize": (
        {"action": argparse.BooleanOptionalAction},
        "remove the camera's motion from video (default: yes)",
    ),
    "--jobs": (_NUMBER, "threads on this computer (default: one for each core)"),
    "--scheduler": ({"metavar": "ADDRESS"}, "of a Dask cluster to work on"),
}
_READING = "what a file does not say"
_TIMING = "--rate", "--time-column", "--time-unit", "--time-format", "--date-order"
_LAYOUT = "--channels", "--axes", "--stride"
_LEARNING = "--preset", "--components", "--dimensions", "--seed"
_WORKING = "where the work is done", "--jobs", "--scheduler"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")

    def group(self, title: str, *shared: str) -> Callable[..., object]:
        """Start a group with these shared options, and return the function that adds others."""
        add = self.add_argument_group(title).add_argument
        for name in shared:
            form, meaning = _SHARED[name]
            add(name, help=meaning, **form)
        return add


_Command = Callable[..., _Parser]


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="unburst",
        description="Find events in sound, sensor logs, pose tracks and video, find objects in\n"
        "photos, and sort files into classes. `unburst COMMAND --help` tells more.",
        epilog=_listed(
            "label recordings/",
            "generate sound",
            "train sound/train -o birds.unburst",
            "predict birds.unburst sound/new -o found.csv",
            "review found.csv -o page.html",
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"unburst {version('unburst')}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(run: Callable[..., object], usage: str, purpose: str, *examples: str) -> _Parser:
        name = run.__name__
        added = subparsers.add_parser(
            name,
            help=purpose,
            usage=f"%(prog)s {usage}",
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=_listed(*(f"{name} {example}".strip() for example in examples)),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        added.set_defaults(run=run)
        return added

    for add in (_label, _train, _predict, _review, _count, _audit, _evaluate):
        add(command)
    for add in (_generate, _demo, _extract, _compare, _verify):
        add(command)
    return parser


def _listed(*examples: str) -> str:
    lines = "\n".join(f"unburst {example}" for example in examples)
    return f"example{'s' * (len(examples) > 1)}:\n{textwrap.indent(lines, '  ')}"


def _label(command: _Command) -> None:
    parser = command(
        commands.label,
        "FOLDER [options]",
        "mark, find, check and count events or objects, in one window",
        "recordings/",
        "tracks/ --rate 25 --labels anna.csv",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="of sound, tables, video or photos")
    labels = "where the work is kept (default: FOLDER/labels.csv)"
    add("--labels", type=Path, metavar="FILE", help=labels)
    kinds = "sound", "tables", "video", "photos"
    kind = f"of a mixed folder: {', '.join(kinds)} (default: the most common)"
    add("--kind", choices=kinds, metavar="KIND", help=kind)
    other = parser.group("the window")
    other("--port", **_NUMBER, default=0, help="on 127.0.0.1 (default: any that is free)")
    other("--no-browser", **_SWITCH, help="only print its address")
    _add_clock(parser)
    parser.group(*_WORKING[:2])


def _train(command: _Command) -> None:
    parser = command(
        commands.train,
        "DATA... -o MODEL [options]",
        "learn events, boxes or classes from labelled files",
        "events.csv -o model.unburst",
        "bouts.csv --rate 25 -o model.unburst",
        "five.csv page-verdicts-*.csv -o model.unburst",
        "photos/ --network facebook/dinov2-small -o model.unburst",
    )
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help=_DATA_HELP)
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add("--network", **_NAME, help="also use this pretrained network, for photos or video")
    parser.group(_READING, *_TIMING, *_LAYOUT)
    parser.group("settings, which train otherwise chooses", *_LEARNING)
    other = parser.group("settings for classes only", "--split", "--stabilize", "--words")
    other("--encoding", **_NAME, help="fisher (default), vlad, words or fusion")
    other("--pyramid", **_NAME, help="encode regions apart: auto (default), always or never")
    normalizations = "auto (default), l2, power, intra, gaussian or gaussian+intra"
    other("--normalization", **_NAME, help=normalizations)
    calibrations = "fit Gaussian normalization to the set (default), each class or each cluster"
    other("--calibration", **_NAME, help=calibrations)
    parser.group(*_WORKING)


def _predict(command: _Command) -> None:
    parser = command(
        commands.predict,
        "MODEL INPUT... [-o OUT.csv] [options]",
        "find events or boxes in new files, or classify them",
        "model.unburst new/ -o found.csv --summary counts.csv",
        "model.unburst night.wav --plot night.png",
        "model.unburst new/ --format audacity -o labels/",
    )
    _add_model(parser)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add = parser.group("what to write")
    outputs = "default: standard output; a folder for formats that hold one recording"
    add("-o", "--output", metavar="OUT.csv", help=outputs)
    formats = "csv, audacity, raven, coco, activitynet or vtt (default: by the suffix)"
    add("--format", **_NAME, help=formats)
    add("--summary", metavar="FILE.csv", help="each file's count and seconds for each label")
    add("--all", **_SWITCH, help="every candidate, however low its score")
    add = parser.group("for events and boxes only")
    add("--plot", metavar="PATH", help="draw them: FILE.png for one input, or a folder")
    add("--clips", metavar="FOLDER", help="cut them out, into a new or empty folder")
    add("--threshold", type=float, metavar="P", help="the lowest score, in place of the model's")
    add("--top", **_NUMBER, help="the best N of each file, whatever they score")
    add("--windows", **_SWITCH, default=None, help="only score the rows that INPUT lists")
    parser.group(_READING, *_TIMING)
    parser.group(*_WORKING)


def _review(command: _Command) -> None:
    parser = command(
        commands.review,
        "FOUND.csv [DATA...] -o PAGE.html [options]",
        "write a page for checking detections by eye and ear",
        "found.csv -o page.html",
        "found.csv five.csv page-verdicts-*.csv -o page.html --limit 50",
    )
    add = parser.add_argument
    add("found", metavar="FOUND.csv", help="what predict wrote")
    add("known", nargs="*", metavar="DATA", help="labels and verdicts, not to be asked again")
    add("-o", "--output", required=True, metavar="PAGE.html", help="the file to write")
    other = parser.group("what to show")
    other("--limit", **_NUMBER, help="the most detections on the page (default: 500)")
    doubt = "scores nearest to this come first (default: the threshold that predict used)"
    other("--threshold", type=float, metavar="P", help=doubt)
    parser.group(_READING, *_TIMING)
    parser.group(*_WORKING[:2])


def _count(command: _Command) -> None:
    parser = command(
        commands.count,
        "FOUND.csv [VERDICTS...] -o COUNTS.csv [options]",
        "count the detections, corrected by verdicts and an audit",
        "found.csv labels.csv -o counts.csv --by folder,day --plot counts.png",
        "found.csv --audit sample.csv -o counts.csv",
    )
    add = parser.add_argument
    add("found", metavar="FOUND.csv", help="what predict wrote")
    add("verdicts", nargs="*", metavar="VERDICTS", help="labels and verdicts; later ones win")
    add("-o", "--output", required=True, metavar="COUNTS.csv", help="the file to write")
    add("--by", metavar="A,B", help="group by some of file, folder, day and hour")
    add("--audit", metavar="SAMPLE.csv", help="estimate each total from this answered sample")
    other = parser.group("what else to write")
    other("--plot", metavar="FILE.png", help="draw the rates by hour of day and by day")
    other("--events", metavar="CHECKED.csv", help="the events that were counted")
    other("--format", **_NAME, help="of --events, as for predict (default: by the suffix)")
    _add_clock(parser)


def _add_clock(parser: _Parser) -> None:
    other = parser.group(_READING, *_TIMING)
    other("--starts", metavar="FILE.csv", help="path,start_time of recordings without a date")
    other("--shift", type=float, metavar="HOURS", help="add to all times, as from UTC to local")


def _audit(command: _Command) -> None:
    parser = command(
        commands.audit,
        "FOUND.csv -o SAMPLE.csv [options]",
        "draw stretches to label completely, for counts with an interval",
        "found.csv -o sample.csv",
        "found.csv -o sample.csv --size 100 --seconds 30",
    )
    add = parser.add_argument
    add("found", metavar="FOUND.csv", help="what predict wrote")
    add("-o", "--output", required=True, metavar="SAMPLE.csv", help="the file to write")
    other = parser.group("what to draw", "--seed")
    other("--size", **_NUMBER, help="stretches, or tiles of photos (default: 40)")
    other("--seconds", type=float, metavar="S", help="of a stretch (default: by the detections)")
    parser.group(_READING, *_TIMING)


def _evaluate(command: _Command) -> None:
    parser = command(
        commands.evaluate,
        "MODEL DATA... [options]",
        "measure a model on labelled files that it has not seen",
        "model.unburst test.csv",
        "model.unburst photos/test --plot confusion.png",
    )
    _add_model(parser)
    parser.add_argument("data", nargs="+", metavar="DATA", help=_DATA_HELP)
    add = parser.group("what to write", "--json")
    add("--plot", metavar="FILE.png", help="draw precision and recall, or the confused classes")
    add = parser.group("how to measure", "--split")
    protocols = "of average precision: plain (default), voc07, activitynet or coco"
    add("--protocol", **_NAME, help=protocols)
    tolerance = "by which an event's start may be off, in the last column (default: 0.2)"
    add("--tolerance", type=float, metavar="SECONDS", help=tolerance)
    parser.group(_READING, *_TIMING)
    parser.group(*_WORKING)


def _add_model(parser: _Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("--network", metavar="FOLDER", help="where the model's network now lies")


def _generate(command: _Command) -> None:
    purpose = "write small generated files to practise on"
    add = command(
        commands.generate, "KIND [-o FOLDER]", purpose, "sound", "photos -o practice"
    ).add_argument
    add("kind", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    add("-o", "--output", type=Path, metavar="FOLDER", help="default: the name of the kind")


def _demo(command: _Command) -> None:
    parser = command(commands.demo, "[-o FOLDER]", "train and detect on generated videos", "")
    _add_folder(parser, "unburst-demo")


def _extract(command: _Command) -> None:
    parser = command(
        commands.extract,
        "INPUT... -o FOLDER [options]",
        "save the descriptors of videos or images, for reuse",
        "videos/ -o descriptors/",
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where to save them")
    parser.group("settings", "--preset", "--stabilize")
    parser.group(_READING, "--rate", "--axes")
    parser.group(*_WORKING)


def _compare(command: _Command) -> None:
    parser = command(
        commands.compare,
        "DATA [options]",
        "run the papers' experiments on your data",
        "photos/ -o figures/",
        "train.csv --test test.csv",
    )
    parser.add_argument("data", metavar="DATA", help=_DATA_HELP)
    tests = "files to test on (default: the data's own splits, folds, or a third of the events)"
    parser.add_argument("--test", metavar="DATA", help=tests)
    _add_folder(parser, "unburst-compare")
    parser.group("what to write", "--json")
    parser.group(_READING, *_TIMING, *_LAYOUT)
    parser.group("settings", *_LEARNING, "--words", "--stabilize")
    parser.group(*_WORKING)


def _add_folder(parser: _Parser, default: str) -> None:
    meaning = f"where to write (default: {default})"
    parser.add_argument(
        "-o", "--output", type=Path, default=default, metavar="FOLDER", help=meaning
    )


def _verify(command: _Command) -> None:
    parser = command(
        commands.verify,
        "[MODULE] [options]",
        "check your own encoders, or ours, against the reference",
        "",
        "mine.py --layout skimage --normalized",
    )
    statuses = "Exit status: 0 if all properties hold, 1 if one fails, 2 if none can be checked."
    parser.description = f"{parser.description}\n{statuses}"
    module = "a module's name or a .py file (default: unburst.fast)"
    parser.add_argument("module", nargs="?", default="unburst.fast", metavar="MODULE", help=module)
    add = parser.group("what to run")
    add("--only", nargs="+", default=[], metavar="NAME", help="properties or functions to check")
    add("--effort", type=float, default=1, metavar="X", help="times the usual number of cases")
    add("--seed", **_NUMBER, default=0, help="for the cases (default: 0)")
    add("--json", **_SWITCH, help="print JSON")
    add = parser.group("what the module handles, in place of its UNBURST_DOMAIN")
    add("--axes", type=int, nargs="+", metavar="D", help="the grids' numbers of axes")
    add("--rho", type=float, help="the only power that it handles")
    add("--dtype", choices=("float64", "float32"), help="what it takes and computes in")
    add("--without", nargs="+", metavar="KEYWORD", help="options that it lacks")
    add("--layout", choices=("vlfeat", "yael", "skimage"), help="of its Fisher vectors")
    steps = "of power, intra, l1, l2, that its vectors went through (default: power l2)"
    add("--normalized", nargs="*", metavar="STEP", help=steps)
    add("--also", nargs="+", metavar="FUNCTION", help="to check beyond the main eight, or all")
    add("--extreme", action=argparse.BooleanOptionalAction, help="empty input, and vast numbers")
