"""One pass over descriptors that gives the likelihood, and each owner's mass and gradients.

Fisher vectors and EM need nothing else, so no N × K array is made. float32 descriptors get float32
arithmetic with float64 totals, except for the few for which that is too coarse.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..reference import checks
from ..reference.types import Floats, Ints
from .blocks import Members, Sums, accumulate, empty_block
from .jit import is_single, kernel_input
from .prepared_mixture import Prepared
from .threads import parallel_map, pieces

PIECE = 4096  # descriptors in a task

_NO_TAGS = kernel_input(np.empty((0, 1)))


def total_gradients(
    x: Floats, model: Prepared, weight: Floats | None = None
) -> tuple[Floats, Floats, float]:
    """Return the mass (K,), gradients (K, 2, d) and log-likelihood of all the descriptors."""
    tags = None if weight is None else weight[:, None]
    sums, likelihood = owners_gradients(x, np.zeros(len(x), np.int64), 1, model, tags)
    return sums.totals[0, :, 0], sums.gradients[0], likelihood


def owners_gradients(
    x: Floats, owner: Ints, owners: int, model: Prepared, tags: Floats | None = None
) -> tuple[Sums, float]:
    """Return each owner's sums, and the log-likelihood. `owner` has one entry per descriptor."""
    rows = by_owner(owner, owners)
    owner = owner[rows]
    # Clearing an owner's sums just before they are used spares a pass over memory.
    all_used = len(owner) > 0 and np.count_nonzero(owner[1:] != owner[:-1]) + 1 == owners
    sums = new_sums(owners, model, 1 if tags is None else tags.shape[1], zeros=not all_used)
    return sums, write_sums(x, rows, owner, model, sums, tags)


def by_owner(owner: Ints, owners: int) -> Ints:
    """Return the stable order by owner. The narrowest integer type lets numpy sort by radix."""
    if owners == 1:
        return np.arange(len(owner))
    return np.argsort(owner.astype(np.min_scalar_type(owners)), kind="stable")


def new_sums(owners: int, model: Prepared, tags: int = 1, *, zeros: bool = False) -> Sums:
    (components, d), make = model.mixture.means.shape, np.zeros if zeros else np.empty
    return Sums(make((owners, components, tags)), make((owners, components, 2, d)))


def write_sums(
    x: Floats, rows: Ints, owner: Ints, model: Prepared, sums: Sums, tags: Floats | None = None
) -> float:
    """Replace the sums of the sorted owners of x[rows]. Returns the log-likelihood.

    x need not be checked for NaN and infinity.
    """
    members = Members(x, _NO_TAGS if tags is None else kernel_input(tags), rows, owner)
    tasks = list(_tasks(owner))

    def work(task: tuple[slice, int]) -> tuple[Sums, float]:
        span, whole = task
        some = members._replace(rows=rows[span], owner=owner[span])
        if whole <= PIECE:
            return sums, _write(some, whole, model, sums)
        own = new_sums(1, model, sums.totals.shape[2])
        return own, _write(some._replace(owner=np.zeros_like(some.owner)), whole, model, own)

    likelihood = 0.0
    for (span, _), (part, of_part) in zip(tasks, parallel_map(work, tasks), strict=True):
        likelihood += of_part
        if part is not sums:
            whose = owner[span.start]
            for total, new in zip(sums, part, strict=True):
                if span.start and owner[span.start - 1] == whose:
                    total[whose] += new[0]
                else:
                    total[whose] = new[0]
    return likelihood


def _tasks(owner: Ints) -> Iterator[tuple[slice, int]]:
    """Cut the descriptors into tasks, each with several small owners or part of a large one.

    Yield each task's slice, and a limit on the number of descriptors that its owners have.
    """
    start = 0
    while start < len(owner):
        whole = int(np.searchsorted(owner, owner[start], "right")) - start
        if whole > PIECE:
            for piece in pieces(whole, PIECE):
                yield slice(start + piece.start, start + piece.stop), whole
            start += whole
        else:
            beyond = start + PIECE
            stop = int(np.searchsorted(owner, owner[beyond])) if beyond < len(owner) else len(owner)
            yield slice(start, stop), PIECE
            start = stop


def _write(members: Members, whole: int, model: Prepared, sums: Sums) -> float:
    likelihood, clear = 0.0, True
    if is_single(members.x) and (form := model.single):
        # A systematic error grows with N, while each entry of a well-fitted vector grows with √N.
        gain = max(math.sqrt(whole / sums.gradients[0].size), 1.0)
        left, block = np.empty(len(members.rows), bool), empty_block(form.densities)
        likelihood = accumulate(_typed(members, np.float32), form, gain, block, True, sums, left)
        if not left.any():
            return likelihood
        members, clear = members._replace(rows=members.rows[left], owner=members.owner[left]), False
    left, block = np.empty(len(members.rows), bool), empty_block(model.double.densities)
    likelihood += accumulate(
        _typed(members, np.float64), model.double, 0.0, block, clear, sums, left
    )
    if not math.isfinite(likelihood):
        checks.finite("descriptors", members.x)
    return likelihood


def _typed(members: Members, dtype: type) -> Members:
    """Convert the members to `dtype`. Their rows are copied only if a kernel cannot read x."""
    x, tags, rows, owner = members
    if x.dtype != dtype or not (x.flags.c_contiguous and x.flags.aligned):
        x, tags, rows = x[rows], tags[rows] if len(tags) else tags, np.arange(len(rows))
    indices = kernel_input(rows, np.int64), kernel_input(owner, np.int64)
    return Members(kernel_input(x, dtype), kernel_input(tags), *indices)
