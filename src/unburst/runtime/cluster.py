"""Work on a Dask cluster. Needs the `cluster` extra."""

import functools
import io
import itertools
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError
from threadpoolctl import threadpool_limits

from .cache import code_fingerprint
from .errors import Attempt, InputError, attempt, warn

_PATIENCE = 10  # seconds for the scheduler to answer
_AHEAD = 4  # tasks for each thread; their results wait in the workers' memory
_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1TB",  # a model is sent once, on purpose
}


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    remedy = "start `dask scheduler`, and give the address that it prints"
    if not address:  # Dask would start a cluster of its own
        raise InputError(f"the scheduler's address is empty; {remedy}")
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(f"{address}: no Dask scheduler answers there; {remedy}") from None
    # `with client` would make it the default for the caller's own Dask code.
    try:
        with dask.config.set(_SETTINGS):
            if not client.nthreads():
                warn(f"{address}: waiting for a worker; start one with `dask worker {address}`")
            yield Cluster(client, address)
    finally:
        client.close()


class Cluster:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address

    def count_threads(self) -> int:
        """Count the workers' threads, or return 1 if there are none or the scheduler is lost."""
        with suppress(CancelledError, CommClosedError, TimeoutError):
            return max(sum(self._client.nthreads().values()), 1)
        return 1

    def map(
        self, work: Callable[[Any], Any], items: Sequence[Any], names: Sequence[str]
    ) -> Iterator[Attempt]:
        """Yield the outcomes in order. Dask gives the tasks of a worker that dies to another."""
        client, waiting, pending = self._client, iter(items), deque[Any]()
        try:
            # The work is sent as a task, which can be rerun. Scattered data dies with its worker.
            shared = client.submit(_load, cloudpickle.dumps(work), code_fingerprint(), pure=False)
            # Place the first tasks on all workers, or Dask would queue them where the work is
            # loaded.
            seats = [(n, worker) for worker, k in client.nthreads().items() for n in range(k)]
            places = ({"workers": [w], "allow_other_workers": True} for _, w in sorted(seats))
            for name in names:
                room = _AHEAD * self.count_threads() - len(pending)
                for item in itertools.islice(waiting, max(room, 0)):
                    place = next(places, {})
                    pending.append(client.submit(_run, shared, _Parcel(item), pure=False, **place))
                try:
                    yield pending.popleft().result()
                except KilledWorker:
                    cause = "each worker that tried it died; give them more memory, or run locally"
                    yield Attempt(problem=f"{name}: {cause}")
        except (CancelledError, CommClosedError, TimeoutError) as error:
            raise InputError(
                f"{self._address}: the scheduler was lost; start it, and run this again"
            ) from error
        except ImportError as error:
            raise InputError(
                f"{self._address}: a worker lacks a package ({error}); install the same on all"
            ) from error
        finally:
            pending.clear()  # Dask drops the tasks that nobody waits for


class _Parcel:
    """An item with its paths made absolute, since workers have their own working directory."""

    def __init__(self, item: object) -> None:
        given: dict[str, str] = {}

        class Packer(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, part: object) -> Any:
                if not isinstance(part, Path):
                    return super().reducer_override(part)
                given[str(part.absolute())] = str(part)
                return Path, (str(part.absolute()),)

        Packer(stream := io.BytesIO()).dump(item)
        self.content, self.given, self.code = stream.getvalue(), given, code_fingerprint()

    def as_given(self, message: str) -> str:
        for absolute, given in self.given.items():
            message = message.replace(absolute, given)
        return message


def _load(work: bytes, code: str) -> Any:
    _check_code(code)
    return pickle.loads(work)


def _run(work: Callable[[Any], Any], parcel: _Parcel) -> Attempt:
    _check_code(parcel.code)
    for path in itertools.filterfalse(os.path.exists, parcel.given):
        return Attempt(
            problem=f"{path}: a worker on {socket.gethostname()} cannot see it; give all machines "
            "the same files at the same paths, and set TMPDIR to a folder that they share"
        )
    _limit_blas()
    result, problem, warnings = attempt(work, pickle.loads(parcel.content))
    return Attempt(result, problem and parcel.as_given(problem), [*map(parcel.as_given, warnings)])


@functools.cache
def _limit_blas() -> None:
    """Give BLAS one thread for the worker's life. Lifting the limit would race with other tasks."""
    threadpool_limits(1, "blas")


def _check_code(code: str) -> None:
    if code != code_fingerprint():
        raise InputError(
            f"a worker on {socket.gethostname()} has another version of unburst; install the same "
            "on all machines, and restart the workers"
        )
