"""The one thread pool that runs all kernels.

Work is cut into pieces whose size does not depend on the number of threads, and results are
combined in order, so every thread count gives the same bits.
"""

import contextlib
import functools
import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_requested: int | None = None
_this_thread = threading.local()


def set_num_threads(count: int | None) -> None:
    """Use this many threads from now on. None means every core that the process may use."""
    global _requested
    if count is not None and (not isinstance(count, numbers.Integral) or count < 1):
        raise ValueError(f"the number of threads must be at least 1, or None, got {count!r}")
    _requested = count


def get_num_threads() -> int:
    """Return the number of threads in use."""
    if _requested is not None:
        return _requested
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pieces(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices of `size`, or of 1 if that is less."""
    size = max(size, 1)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Map `work` on the pool, in order, holding few results. Nested calls run serially."""
    threads = get_num_threads() if len(items) > 1 else 1
    # A pool takes no work once the main thread has ended.
    if threads == 1 or hasattr(_this_thread, "unwanted") or not threading.main_thread().is_alive():
        for item in items:
            stop_if_unwanted()
            with plain_interrupts():
                result = work(item)
            yield result
        return
    pending: deque[Future[Result]] = deque()
    unwanted = threading.Event()

    def run(item: Item) -> Result:
        _this_thread.unwanted = unwanted
        return work(item)

    try:
        for item in items:
            pending.append(_pool(threads, os.getpid()).submit(run, item))
            if len(pending) >= 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        unwanted.set()
        for future in pending:
            future.cancel()


def stop_if_unwanted() -> None:
    """Raise if the caller has stopped waiting, as after Ctrl-C. Long tasks call this often."""
    if hasattr(_this_thread, "unwanted") and _this_thread.unwanted.is_set():
        raise CancelledError


@contextlib.contextmanager
def plain_interrupts() -> Iterator[None]:
    """Raise Ctrl-C as itself, where numba has wrapped it in a `SystemError`."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


def parallel_for(work: Callable[[slice], object], count: int, size: int) -> None:
    """Call `work` on each of `pieces(count, size)`."""
    deque(parallel_map(work, pieces(count, size)), maxlen=0)


@functools.lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return the pool. A fork inherits no threads, so the cache's key includes `process`."""
    return ThreadPoolExecutor(threads, "unburst")
