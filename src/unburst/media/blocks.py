"""Regrouping rows into blocks of one size, so that a stream's chunks cannot affect results."""

import numpy as np

from ..reference.types import Floats


class Blocks:
    def __init__(self, size: int) -> None:
        self.size, self.waiting = size, 0
        self._parts: list[Floats] = []

    def push(self, rows: Floats) -> Floats:
        """Add rows, and return the blocks that they complete, as (blocks, size, ...)."""
        if len(rows):
            self._parts.append(rows)
            self.waiting += len(rows)
        whole = self.waiting - self.waiting % self.size
        if whole:
            rows = np.concatenate(self._parts)
            self._parts, self.waiting = [rows[whole:].copy()], self.waiting - whole
        return rows[:whole].reshape(whole // self.size, self.size, *rows.shape[1:])

    def rest(self) -> Floats:
        """Return the `waiting` rows as one short block. There must be at least one."""
        return np.concatenate(self._parts)[None]
