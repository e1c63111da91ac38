"""The commands' options."""

import argparse
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from . import commands

_DATA_HELP = "class folders, a benchmark, a CSV file of labels, or a labelling tool's files"
_INPUT_HELP = "files, folders or manifests"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="unburst",
        description="Classify videos, images, sound and sensor logs, and find events in them.",
    )
    parser.add_argument("--version", action="version", version=f"unburst {version('unburst')}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., object], purpose: str) -> argparse.ArgumentParser:
        added = subparsers.add_parser(run.__name__, help=purpose)
        added.set_defaults(run=run)
        return added

    demo = command(commands.demo, "train and detect on generated videos")
    demo.add_argument("-o", "--output", type=Path, default=Path("unburst-demo"), metavar="FOLDER")

    train = command(commands.train, "learn classes, events or boxes from labelled files")
    train.add_argument("data", nargs="+", metavar="DATA", help=_DATA_HELP)
    train.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")

    predict = command(commands.predict, "label new files, or find events or boxes in them")
    predict.add_argument("model", metavar="MODEL")
    predict.add_argument("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    formats = "default: standard output; a folder for formats that hold one recording"
    predict.add_argument("-o", "--output", metavar="OUT.csv", help=formats)
    formats = "csv, audacity, raven, coco, activitynet or vtt (default: by the suffix)"
    predict.add_argument("--format", metavar="NAME", help=formats)
    predict.add_argument("--all", action="store_true", help="every candidate, with no threshold")
    summary = "each file's count and total duration for each label"
    predict.add_argument("--summary", metavar="FILE.csv", help=summary)
    add = predict.add_argument_group("for events and boxes").add_argument
    add("--top", type=int, metavar="N", help="the best of each file, whatever they score")
    add("--threshold", type=float, metavar="P", help="the lowest score, in place of the model's")
    add("--windows", action="store_true", default=None, help="score the manifests' own windows")
    add("--plot", metavar="PATH", help="draw them: FILE.png for one input, or a folder")
    add("--clips", metavar="FOLDER", help="cut them out, into a new or empty folder")

    review = command(commands.review, "a page for checking detections by eye and ear")
    add = review.add_argument
    add("found", metavar="FOUND.csv", help="what predict wrote")
    add("known", nargs="*", metavar="DATA", help="labels and verdicts, not to be asked again")
    add("-o", "--output", required=True, metavar="PAGE.html", help="the file to write")
    add("--limit", type=int, metavar="N", help="the most detections on the page (default 500)")
    add("--threshold", type=float, metavar="P", help="of greatest doubt (default: predict's)")

    evaluate = command(commands.evaluate, "accuracy or average precision on labelled files")
    evaluate.add_argument("model", metavar="MODEL")
    evaluate.add_argument("data", nargs="+", metavar="DATA", help=_DATA_HELP)
    evaluate.add_argument(
        "--plot", metavar="FILE.png", help="draw confusion, or precision and recall"
    )
    protocols = "of average precision: plain (default), voc07, activitynet or coco"
    evaluate.add_argument("--protocol", metavar="NAME", help=protocols)
    tolerance = "by which an event's start may be off, in the second F1 (default 0.2)"
    evaluate.add_argument("--tolerance", type=float, metavar="SECONDS", help=tolerance)

    compare = command(commands.compare, "the papers' tables and figures, on your data")
    compare.add_argument("data", metavar="DATA", help=_DATA_HELP)
    compare.add_argument("--test", metavar="DATA", help="events to test on; default: a third")
    folder = Path("unburst-compare")
    compare.add_argument("-o", "--output", type=Path, default=folder, metavar="FOLDER")

    extract = command(commands.extract, "save the descriptors of videos or images, for reuse")
    extract.add_argument("inputs", nargs="+", metavar="INPUT", help=_INPUT_HELP)
    extract.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")

    _add_verify(command(commands.verify, "check the fast paths, or your implementation"))

    learning, describing = (train, compare), (train, compare, extract)
    working, reading = (*describing, predict, evaluate), (*learning, predict, evaluate, review)
    number: dict[str, Any] = {"type": int, "metavar": "N"}
    word: dict[str, Any] = {"metavar": "NAME"}
    shared: list[tuple[str, Sequence[argparse.ArgumentParser], dict[str, Any], str]] = [
        ("--json", (evaluate, compare), {"action": "store_true"}, "print JSON, from 0 to 1"),
        (
            "--rate",
            (*working, review),
            {"type": float, "metavar": "HZ"},
            "frames a second of arrays, raw video, and tables without times",
        ),
        (
            "--channels",
            learning,
            {"metavar": "A,B"},
            "the columns of a table to use (default: all)",
        ),
        ("--time-unit", reading, {"metavar": "UNIT"}, "of a time column: s, ms, us, ns, min or h"),
        ("--date-order", reading, {"metavar": "ORDER"}, "of dates like 01/02/2027: dmy or mdy"),
        (
            "--stride",
            learning,
            {"type": float, "metavar": "PIXELS"},
            "between a feature map's cells",
        ),
        ("--network", (train,), word, "a pretrained one, such as facebook/dinov2-small"),
        ("--network", (predict, evaluate), {"metavar": "FOLDER"}, "to which the model's has moved"),
        ("--components", learning, number, "Gaussians in the mixture, or VLAD's words"),
        ("--dimensions", learning, number, "descriptor length after PCA"),
        ("--seed", learning, number, "for sampling (default 0)"),
        ("--split", (train, evaluate), number, "which of a benchmark's (default 1)"),
        ("--preset", describing, word, "a paper's settings: trichet or oneata"),
        ("--axes", describing, {}, "of descriptor arrays, such as nc, tc or chw"),
        (
            "--stabilize",
            describing,
            {"action": argparse.BooleanOptionalAction},
            "remove the camera's motion (default)",
        ),
        ("--words", learning, number, "in a bag of words"),
        ("--encoding", (train,), word, "fisher (default), vlad, words or fusion"),
        ("--pyramid", (train,), word, "auto (default), always or never"),
        (
            "--normalization",
            (train,),
            word,
            "auto (default), l2, power, intra, gaussian or gaussian+intra",
        ),
        ("--calibration", (train,), word, "of the Gaussian: set (default), class or cluster"),
        ("--jobs", (*working, review), number, "local threads (default: one for each core)"),
        ("--scheduler", working, {"metavar": "ADDRESS"}, "of a Dask cluster to work on"),
    ]
    for name, takers, form, meaning in shared:
        for taker in takers:
            taker.add_argument(name, help=meaning, **form)
    return parser


def _add_verify(verify: argparse.ArgumentParser) -> None:
    verify.epilog = (
        "Exit status: 0 if all properties hold, 1 if one fails, 2 if none can be checked."
    )
    add = verify.add_argument
    add("module", nargs="?", default="unburst.fast", metavar="MODULE", help="a name or a .py file")
    add("--seed", type=int, default=0, metavar="N", help="for the cases (default 0)")
    add("--effort", type=float, default=1, metavar="X", help="times the usual number of cases")
    add("--only", nargs="+", default=[], metavar="NAME", help="properties or functions to check")
    add("--json", action="store_true", help="print JSON")
    add = verify.add_argument_group("domain, in place of the module's UNBURST_DOMAIN").add_argument
    add("--axes", type=int, nargs="+", metavar="D", help="the grids' numbers of axes")
    add("--rho", type=float, help="the only power that it handles")
    add("--dtype", choices=("float64", "float32"), help="what it takes and computes in")
    add("--without", nargs="+", metavar="KEYWORD", help="options that it lacks")
    add("--layout", choices=("vlfeat", "yael", "skimage"), help="of its Fisher vectors")
    steps = "of power, intra, l1, l2, that its vectors went through (default: power l2)"
    add("--normalized", nargs="*", metavar="STEP", help=steps)
    add("--also", nargs="+", metavar="FUNCTION", help="to check beyond the main eight, or all")
    add("--extreme", action=argparse.BooleanOptionalAction, help="empty input, and vast numbers")
