"""Printing a command's errors and warnings, and choosing its exit status."""

import argparse
import glob
import io
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..datasets import InputError, InputWarning
from ..runtime.disk import clear_abandoned
from ..runtime.extras import MissingExtraError, quick_imports
from ..runtime.output import STANDARD_OUTPUT, naming_errors
from .parser import make_parser


def run_and_tell(arguments: Sequence[str] | None) -> int:
    """Run the command, print its warnings and errors one to a line, and return its status."""
    words = _expand_wildcards(sys.argv[1:] if arguments is None else arguments)
    options = make_parser().parse_args(words or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are data, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            return _run(options) or 0
    except (InputError, MissingExtraError) as error:
        for line in str(error).split("\n"):
            _tell(line)
    except BrokenPipeError:
        return 141
    except OSError as error:
        _tell(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _tell("ran out of memory; free some, or use fewer --jobs or less data")
    return 2


def _expand_wildcards(words: Sequence[str]) -> list[str]:
    """Expand * and ? as a shell does, since the shells of Windows leave that to the program."""
    expanded = []
    for word in words:
        is_pattern = ("*" in word or "?" in word) and not os.path.lexists(word)
        matches = glob.glob(word.replace("[", "[[]")) if is_pattern else []
        expanded += sorted(matches) or [word]
    return expanded


def _run(options: argparse.Namespace) -> Any:
    with quick_imports():
        from ..runtime.workers import running  # it imports numba, which --help need not wait for

    with suppress(FileNotFoundError):  # there is no temporary folder
        clear_abandoned(Path(tempfile.gettempdir()))
    where = {name: getattr(options, name, None) for name in ("jobs", "scheduler")}
    try:
        with running(**where):
            return options.run(options)
    finally:
        with naming_errors(STANDARD_OUTPUT):
            print(end="", flush=True)


def _tell(line: str) -> None:
    tqdm.write(f"unburst: {line}", file=sys.stderr)
