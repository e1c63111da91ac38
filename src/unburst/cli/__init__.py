"""The command line. Slow imports wait until Ctrl-C is handled, so that it shows no traceback."""

import _thread
import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default that of `sys.argv`, and return its exit status."""
    if arguments is None:  # this process runs only this command
        _trim_start_and_exit()
    try:
        with _orderly_stops():
            from .messages import run_and_tell

            return run_and_tell(arguments)
    except KeyboardInterrupt:
        return 130
    finally:
        try:
            print(end="", flush=True)
        except OSError:  # it was reported already, and Python would repeat it at exit
            _discard(1)


def _trim_start_and_exit() -> None:
    # Idle BLAS threads would spin for a tenth of a second each. 4 is the shortest setting.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    atexit.register(gc.freeze)  # or Python would walk all objects once more as it exits


@contextmanager
def _orderly_stops() -> Iterator[None]:
    """Make Ctrl-C, `kill` and a closed terminal raise KeyboardInterrupt, unless under `nohup`."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if number == getattr(signal, "SIGHUP", None):
            signal.signal(number, lambda *_: None)  # the shell and the system each send one
            _discard(2)  # a message to a closed terminal would raise in the midst of cleaning up
        raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in _SIGNALS:
            if (earlier := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, earlier)
                signal.signal(number, stop)
        stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = _repeating_interrupts(sys.unraisablehook)
        try:
            yield
        except Exception:
            if received:  # imports and kernels turn an interrupt into other errors
                raise KeyboardInterrupt from None
            raise


def _discard(descriptor: int) -> None:
    """Redirect this standard stream to the null device, so that writes to it succeed."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


def _repeating_interrupts(hook: Callable[[Any], object]) -> Callable[[Any], None]:
    """Wrap the hook so that an interrupt which Python drops in a finalizer is raised again."""

    def repeating(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            hook(dropped)

    return repeating
