"""Physiological recordings: PhysioNet's WFDB records, and EDF and BDF files."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError, brief, warn
from ..runtime.extras import require
from .dates import Calendar
from .reading import Reading
from .samples import SampleSource, rows_at_a_time
from .table import normalize


@contextmanager
def explained(path: object, cause: str) -> Iterator[None]:
    """The libraries for these formats raise errors of many types, which do not name the file."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        missing = Path(error.filename or str(path)).name
        raise InputError(f"{path}: no file {missing}; check the name and the folder") from None
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}; make it readable") from None
    except (
        *(ArithmeticError, AttributeError, LookupError, NameError, OSError),
        *(RuntimeError, TypeError, ValueError),
    ) as error:
        raise InputError(f"{path}: {cause} ({brief(error)}); copy it again") from None


class WfdbSamples(SampleSource):
    """A record in its physical units. Several samples of a signal in one frame are averaged."""

    def __init__(self, name: str, path: Path, reading: Reading) -> None:
        require("wfdb")
        import wfdb

        # wfdb would fetch a name that looks like an address, which an absolute path never does.
        self.name, self._path = name, str(path.absolute())
        with explained(name, "not a WFDB header"):
            header = wfdb.read_header(self._path)
        if not header.n_signals or not 0 < header.fs < math.inf:
            raise InputError(f"{name}: the header states no signals, or no rate; correct it")
        self.rate, self.length = float(header.fs), header.n_frames or None
        self.calendar = Calendar(header.base_datetime)
        # Reading the last frame shows a missing or cut file before the long work begins.
        with explained(name, "its signal file is cut short or damaged"):
            last = next(wfdb.iter_dataframes(self._path, 1, start=(self.length or 1) - 1))
        self.columns = _channel_names(list(last.columns))
        self.choose(reading.channels)

    def values(self, chosen: list[int]) -> Iterator[NDArray[np.float64]]:
        import wfdb

        with explained(self.name, "its signal file is cut short or damaged"):
            for frame in wfdb.iter_dataframes(self._path, rows_at_a_time(len(self.columns))):
                yield frame.to_numpy(np.float64).take(chosen, axis=1)


class EdfSamples(SampleSource):
    """Signals in their physical units, at the rate of the fastest channel.

    A slower signal holds each value until its next.
    """

    def __init__(self, name: str, path: Path, reading: Reading) -> None:
        require("edf")
        self.name, self._path = name, path
        with self._opened() as edf:
            if not edf.signals:
                raise InputError(f"{name}: holds only annotations; give the file of signals")
            if edf.reserved.endswith("+D") and not edf.is_continuous:
                raise InputError(
                    f"{name}: a recording with interruptions (EDF+D) is not supported; export "
                    "each continuous part as a file of its own"
                )
            self.columns = _channel_names(edf.labels)
            self.choose(reading.channels)
            fastest = max((edf.signals[n] for n in self.find(None)), key=_samples_in_a_record)
            self.rate, self._in_record = fastest.sampling_frequency, _samples_in_a_record(fastest)
            self._records, self.length = (
                edf.num_data_records,
                edf.num_data_records * self._in_record,
            )
            with suppress(ValueError):  # the date may be withheld
                self.calendar = Calendar(edf.startdatetime)
            with path.open("rb") as file:
                stated = int(file.read(244)[236:])  # edfio puts the true number in its place
        if stated > self._records:
            warn(f"{name}: cut short, with {self._records} of its {stated} records; copy it again")

    def values(self, chosen: list[int]) -> Iterator[NDArray[np.float64]]:
        step = max(1, rows_at_a_time(len(chosen)) // self._in_record)
        with self._opened() as edf:
            signals, seconds = [edf.signals[n] for n in chosen], edf.data_record_duration
        for first in range(0, self._records, step):
            last = min(first + step, self._records)
            rows = np.arange((last - first) * self._in_record)
            with explained(self.name, "not a readable EDF file"):
                parts = [each.get_data_slice(first * seconds, last * seconds) for each in signals]
            yield np.stack([part[rows * len(part) // len(rows)] for part in parts], axis=1)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import edfio

        read = edfio.read_bdf if self._path.suffix.lower() == ".bdf" else edfio.read_edf
        with explained(self.name, "not a readable EDF file"):
            warnings.filterwarnings("ignore", module="edfio")  # they name no file
            yield read(self._path, header_encoding="latin-1")


def _samples_in_a_record(signal: Any) -> int:
    return int(signal.samples_per_data_record)


def _channel_names(signals: Sequence[object]) -> tuple[str, ...]:
    """A signal without a name of its own is told apart by its number, from 0."""
    names = [normalize(name) if isinstance(name, str) else "" for name in signals]
    return tuple(
        name if name and names.count(name) == 1 else f"{name or 'signal'}_{number}"
        for number, name in enumerate(names)
    )
