"""The command line. It imports nothing slow until Ctrl-C can be answered without a traceback."""

import atexit
import gc
import os
from collections.abc import Sequence

from ..runtime.interrupts import orderly_stops


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is the command's own
        _trim_start_and_exit()
    try:
        with orderly_stops():
            from .messages import run_and_tell

            return run_and_tell(arguments)
    except KeyboardInterrupt:
        return 130


def _trim_start_and_exit() -> None:
    # Idle BLAS threads would spin for a tenth of a second each. 4 is the shortest wait.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    atexit.register(gc.freeze)  # or Python would walk all objects once more as it exits
