"""Local work in helper processes. Describing and searching take many short steps in Python, so
threads that do them mostly wait for each other."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from ..fast.threads import get_num_threads, parallel_map, set_num_threads
from .outcome import NO_MEMORY, Outcome, attempt


def with_helpers(work: Callable[[Any], Any], items: Sequence[Any], _: object) -> Iterator[Outcome]:
    """One thread works here, and each of the others waits for a process. Those end with the work.

    loky's processes, unlike Python's own, do not run the caller's script again.
    """
    here, may_start = threading.Lock(), not multiprocessing.current_process().daemon

    def run(item: object) -> Outcome:
        if not here.acquire(blocking=not may_start):
            try:
                outcome: Outcome = helpers.submit(_attempt_alone, os.getpid(), work, item).result()
            except BrokenProcessPool:
                return Outcome(problem=NO_MEMORY)
            return outcome
        try:
            return attempt(work, item)
        finally:
            here.release()

    # Ctrl-C reaches the helpers too, but it is for this process to stop them.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    helpers = ProcessPoolExecutor(max(min(get_num_threads(), len(items)) - 1, 1), **deaf)
    try:
        with threadpool_limits(1, "blas"):
            yield from parallel_map(run, items)
    finally:
        helpers.shutdown(kill_workers=True)


def _attempt_alone(parent: int, work: Callable[[Any], Any], item: object) -> Outcome:
    if os.name == "posix":
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    set_num_threads(1)
    threadpool_limits(1, "blas")
    return attempt(work, item)


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its helpers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
