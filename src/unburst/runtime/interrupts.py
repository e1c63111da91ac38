"""Ctrl-C, `kill` and a closed terminal all end a command in the same orderly way."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextmanager
def orderly_stops() -> Iterator[None]:
    """Make each of the signals raise KeyboardInterrupt, unless it is ignored, as under `nohup`."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if number == getattr(signal, "SIGHUP", None):
            signal.signal(number, lambda *_: None)  # the shell and the system each send one
            discard(2)  # a message to a closed terminal would raise in the midst of cleaning up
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
            if received:  # imports and kernels turn it into an ImportError or a SystemError
                raise KeyboardInterrupt from None
            raise


def discard(descriptor: int) -> None:
    """From now on, writes to this standard stream succeed and go nowhere."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


def _repeating_interrupts(hook: Callable[[Any], object]) -> Callable[[Any], None]:
    """Wrap the hook so that it repeats an interrupt, which Python drops if a finalizer gets it."""

    def repeating(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            hook(dropped)

    return repeating
