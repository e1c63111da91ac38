"""Local work in helper processes.

Describing and searching take many short steps in Python, so threads mostly wait for each other.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from ..fast.threads import get_num_threads, parallel_map, set_num_threads, stop_if_unwanted
from .environment import variable_set
from .helper import begin
from .outcome import Outcome, attempt


def with_helpers(work: Callable[[Any], Any], items: Sequence[Any], _: object) -> Iterator[Outcome]:
    """One thread works here, and each of the others waits for a helper, unless those fail."""
    here = threading.Lock()

    def run(item: object) -> Outcome:
        if here.acquire(blocking=False):
            try:
                return attempt(work, item)
            finally:
                here.release()
        if helpers:
            with suppress(BrokenProcessPool):
                outcome: Outcome = helpers.submit(_attempt_alone, work, item).result()
                return outcome
        stop_if_unwanted()
        return attempt(work, item)

    with _started(min(get_num_threads(), len(items)) - 1) as helpers, threadpool_limits(1, "blas"):
        yield from parallel_map(run, items)


@contextmanager
def _started(count: int) -> Iterator[Any]:
    """Or None if none can start. loky's processes, unlike Python's, rerun no script."""
    helpers = None
    with ExitStack() as stack:
        if count and not multiprocessing.current_process().daemon:
            # Or a new Python would take a `random.py` in the user's folder for its own.
            with suppress(OSError), variable_set("PYTHONSAFEPATH", "1"):
                pool = ProcessPoolExecutor(count, initializer=begin, initargs=[os.getpid()])
                stack.callback(pool.shutdown, kill_workers=True)
                pool.submit(int)  # the first task starts them all
                helpers = pool
        yield helpers


def _attempt_alone(work: Callable[[Any], Any], item: object) -> Outcome:
    set_num_threads(1)
    threadpool_limits(1, "blas")
    return attempt(work, item)
