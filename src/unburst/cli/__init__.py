"""The command line. It imports nothing slow until Ctrl-C can be answered without a traceback."""

import atexit
import gc
import os
from collections.abc import Sequence

from ..runtime.interrupts import orderly_stops

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is the command's own
        _spend_less_on_starting()
    try:
        with orderly_stops():
            from .messages import run_and_tell

            return run_and_tell(arguments)
    except KeyboardInterrupt:
        return 130


def _spend_less_on_starting() -> None:
    # Idle BLAS threads would spin for a tenth of a second each. 4 is the shortest wait.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports make many lasting objects, which the collector would walk again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
