"""Progress bars and notes, on stderr."""

import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Progress:
    """Says what long work is doing, unless it was made silent."""

    def __init__(self, visible: bool) -> None:
        self._visible = visible

    def note(self, text: str) -> None:
        if self._visible:
            tqdm.write(text, file=sys.stderr)

    def over(self, items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
        with self.bar(title, total) as bar:
            for item in items:
                yield item
                bar.advance(1)

    @contextmanager
    def bar(self, title: str, total: float) -> Iterator["Bar"]:
        bar = Bar(title, total, self._visible)
        try:
            yield bar
            bar.advance(total)
        finally:
            bar.close()


class _DelayedBar(tqdm):  # type: ignore[type-arg]
    def display(self, msg: str | None = None, pos: int | None = None) -> bool | None:
        """Draw the bar and end its delay, so that a bar drawn early by a note is also finished."""
        self.delay = 0
        return super().display(msg, pos)


class Bar:
    """One bar, which several threads may advance."""

    def __init__(self, title: str, total: float, visible: bool) -> None:
        self._bar, self._done = None, 0.0
        if visible:
            self._bar = _DelayedBar(
                desc=title,
                total=total,
                bar_format=_FORMAT,
                mininterval=0.2 if sys.stderr.isatty() else 5,  # a log needs few updates
                delay=0.5,  # quick work, and so a quick refusal, prints no bar
            )
        self._total, self._closed, self._lock = total, False, threading.Lock()

    def advance(self, amount: float) -> None:
        """Add to the work done. Raise CancelledError once the bar is closed, to stop threads."""
        with self._lock:
            if self._closed:
                raise CancelledError
            self._done += (amount := min(amount, self._total - self._done))
            if self._bar is not None:
                self._bar.update(amount)

    def reach(self, amount: float) -> None:
        """Advance to this amount, for work that a cluster did with a silent copy of the bar."""
        self.advance(max(amount - self._done, 0))

    def __reduce__(self) -> tuple[type["Bar"], tuple[str, float, bool]]:
        return Bar, ("", self._total, False)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._bar is not None:
                self._bar.close()
