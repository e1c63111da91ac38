"""The command line: how errors and warnings are told."""

import argparse
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from ..datasets import InputError, InputWarning
from ..runtime.extras import MissingExtraError
from .parser import make_parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are data, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for ^C
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            return _run(options) or 0
    except (InputError, MissingExtraError) as error:
        for line in str(error).split("\n"):
            _tell(line)
        return 2
    except BrokenPipeError:
        return 141
    except OSError as error:
        _tell(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGTERM, on_terminate)


def _run(options: argparse.Namespace) -> Any:
    from ..fast.threads import (
        plain_interrupts,  # these import numba, which --help need not wait for
    )
    from ..runtime.workers import running

    where = {name: getattr(options, name, None) for name in ("jobs", "scheduler")}
    with plain_interrupts(), running(**where):
        return options.run(options)


def _tell(line: str) -> None:
    tqdm.write(f"unburst: {line}", file=sys.stderr)
