"""WFDB records, as PhysioNet keeps them: a .hea header, and the signal files that it names."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np

from ...runtime.extras import require
from ..column_names import normalize, show_names
from ..errors import InputError, brief
from ..reading import Reading
from .source import Rows, SampleSource, rows_at_a_time


class WfdbSamples(SampleSource):
    """In the header's physical units. A signal with several samples in a frame is averaged."""

    def __init__(self, path: Path, reading: Reading) -> None:
        require("wfdb")
        import wfdb

        # wfdb would fetch a name that looks like an address, which an absolute path never does.
        self.name, self._path = str(path), str(path.absolute())
        with self._explained("not a WFDB header"):
            header = wfdb.read_header(self._path)
        if not header.n_signals or not 0 < header.fs < math.inf:
            raise InputError(f"{path}: the header states no signals, or no rate; correct it")
        self.rate = self._rate = float(header.fs)
        self.length, self.origin = header.n_frames or None, header.base_datetime
        # Reading the last frame shows a missing or cut file before the long work begins.
        with self._explained("its signal file is cut short or damaged"):
            last = next(wfdb.iter_dataframes(self._path, 1, start=(self.length or 1) - 1))
        self.columns = _channel_names(list(last.columns))
        self._chosen = self._find(reading.channels or self.columns)
        self.channels = tuple(self.columns[n] for n in self._chosen)

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        import wfdb

        chosen, done = self._find(channels) if channels else self._chosen, 0
        with self._explained("its signal file is cut short or damaged"):
            for frame in wfdb.iter_dataframes(self._path, rows_at_a_time(len(self.columns))):
                times = np.arange(done, done + len(frame)) / self._rate
                yield Rows(times, frame.to_numpy(np.float64).take(chosen, axis=1))
                done += len(frame)

    def seconds(self, text: str) -> float:
        try:
            stamp = datetime.fromisoformat(text)
        except ValueError:
            return math.nan
        if self.origin is None or stamp.tzinfo:  # a header states no zone
            return math.nan
        return (stamp - self.origin).total_seconds()

    def _find(self, channels: Sequence[str]) -> list[int]:
        wanted = [normalize(name) for name in channels]
        if unknown := [name for name in wanted if name not in self.columns]:
            raise InputError(
                f"{self.name}: no signal is named {show_names(unknown)}; choose among "
                f"{show_names(self.columns)}"
            )
        return [self.columns.index(name) for name in wanted]

    @contextmanager
    def _explained(self, cause: str) -> Iterator[None]:
        """wfdb raises errors of many types, which do not name the record."""
        try:
            yield
        except FileNotFoundError as error:
            missing = Path(error.filename or self.name).name
            raise InputError(
                f"{self.name}: no file {missing}; keep all files of a record in one folder"
            ) from None
        except OSError as error:
            raise InputError(f"{self.name}: {brief(error)}; make the record readable") from None
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{self.name}: {cause} ({brief(error)}); copy it again") from None


def _channel_names(signals: Sequence[object]) -> tuple[str, ...]:
    """A signal without a name of its own is told apart by its number, from 0."""
    names = [normalize(name) if isinstance(name, str) else "" for name in signals]
    return tuple(
        name if name and names.count(name) == 1 else f"{name or 'signal'}_{number}"
        for number, name in enumerate(names)
    )
