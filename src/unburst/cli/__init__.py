"""The command line. It imports nothing slow until Ctrl-C can be answered without a traceback."""

from collections.abc import Sequence

from ..runtime.interrupts import orderly_stops


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with orderly_stops():
            from .messages import run_and_tell

            return run_and_tell(arguments)
    except KeyboardInterrupt:
        return 130
