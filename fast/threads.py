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
from collections.abc import Callable, Iterable, Iterator, Sized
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
    """The number of threads in use."""
    if _requested is not None:
        return _requested
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pieces(count: int, size: int) -> list[slice]:
    """Cut range(count) into slices of `size`, or of 1 if that is less."""
    size = max(size, 1)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def is_parallel() -> bool:
    """Whether `parallel_map` would use the pool. Nested calls do not, nor any at exit."""
    is_nested = hasattr(_this_thread, "unwanted")
    return get_num_threads() > 1 and not is_nested and threading.main_thread().is_alive()


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on the pool, in order. It takes items as it needs them, and holds few at once."""
    if (isinstance(items, Sized) and len(items) < 2) or not is_parallel():
        for item in items:
            stop_if_unwanted()
            with plain_interrupts():
                result = work(item)
            yield result
        return
    pending: deque[Future[Result]] = deque()
    threads, unwanted = get_num_threads(), threading.Event()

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
    """Long work on the pool calls this often. Ctrl-C reaches only the thread that waits for it."""
    if hasattr(_this_thread, "unwanted") and _this_thread.unwanted.is_set():
        raise CancelledError


@contextlib.contextmanager
def plain_interrupts() -> Iterator[None]:
    """numba wraps a Ctrl-C in `SystemError` if it comes in a kernel that returns arrays."""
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
    """`process` is in the key because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(threads, "unburst")
