"""Where the work on each file is done: on the local pool of threads, or on a Dask cluster."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from ..fast.threads import get_num_threads, parallel_map, set_num_threads
from .errors import Attempt, attempt, collecting, raise_problems, warn, whole_number
from .extras import require

Item = TypeVar("Item")
Result = TypeVar("Result")
_Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any], Sequence[str]], Iterator[Attempt]]


def locally(work: Callable[[Any], Any], items: Sequence[Any], _: object) -> Iterator[Attempt]:
    """Give each item to a thread of the pool, and yield the outcomes in order."""
    _keep_freed_memory()
    # BLAS's own threads would compete with the pool, and round differently on other machines.
    with threadpool_limits(1, "blas"):
        yield from parallel_map(functools.partial(attempt, work), items)


@functools.cache
def _keep_freed_memory() -> None:
    """Allocate and free a large block, so that glibc reuses one file's arrays for the next.

    Otherwise it returns them to the system, and a tenth of the time goes into page faults.
    """
    np.empty(30 * 2**20, np.uint8)


_map: ContextVar[_Map] = ContextVar("map", default=locally)
_count: ContextVar[Callable[[], int]] = ContextVar("count", default=get_num_threads)


def count_workers() -> int:
    """Count the items that `spread` can work on at once."""
    return _count.get()()


@contextmanager
def running(*, jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """In this block, use `jobs` local threads, and the Dask cluster at the address `scheduler`.

    Neither changes any result.
    """
    with ExitStack() as stack:
        if jobs is not None:
            stack.callback(set_num_threads, get_num_threads())
            set_num_threads(whole_number("jobs", jobs, 1, 4096))
        chosen: _Map = locally
        count = get_num_threads
        if scheduler is not None:
            require("cluster")
            from .cluster import connect

            cluster = stack.enter_context(connect(scheduler))
            chosen, count = cluster.map, cluster.count_threads
        stack.callback(_count.reset, _count.set(count))
        stack.callback(_map.reset, _map.set(chosen))
        yield


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    names: Sequence[str],
    problems: list[str] | None = None,
    where: _Map | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield the index and the result of work(item) for each item that succeeds, in order.

    Only a few items are worked on ahead of the one that is yielded. Warnings come in order too. The
    InputErrors of the other items are appended to `problems`, or raised at the end if that is None.
    `names` are the items' names in messages. On a cluster, `work` may run more than once;
    `where=locally` keeps it on this machine.
    """
    found, told = [] if problems is None else problems, set[str]()
    with collecting(found):  # a cluster may fail as a whole
        for number, outcome in enumerate((where or _map.get())(work, items, names)):
            for message in outcome.warnings:
                if message not in told:  # the pieces of one file may all meet its damage
                    told.add(message)
                    warn(message)
            if outcome.problem is None:
                yield number, outcome.result
            else:
                found.append(outcome.problem_with(names[number]))
    if problems is None:
        raise_problems(found)
