"""A trained model: how it is learned from checked recordings, and applied to one."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..datasets.errors import InputError, InputWarning
from ..datasets.manifest import Detection
from ..fast.threads import parallel_map
from ..features.base import Descriptors, Facts
from ..features.extractors import Extractor, choose_extractor
from ..progress import Bar, Progress
from ..reference.types import Floats
from ..vocabulary import Projection, fit_mixture, fit_projection
from .corpus import Labelled
from .detectors import Detectors
from .encoder import Encoder
from .inputs import Checked, check_fit
from .spool import Spool
from .training import train_detectors

_SAMPLE = 100_000
_CELLS_PER_SHORT_EVENT, _MOST_CELLS_PER_EVENT = 8, 256
_RHO = 0.5
_MASS_WEIGHT = 4.0  # 2 to 8 cross-validate alike, on video and on sensors


@dataclass(frozen=True)
class Model:
    extractor: Extractor
    projection: Projection
    encoder: Encoder
    detectors: Detectors
    threshold: float

    def detect(self, name: str, facts: Facts, bar: Bar) -> list[Detection]:
        """Every candidate in one recording. Only its cell sums are ever held."""
        batches = _projected(bar.follow(self.extractor.extract(facts), facts), self.projection)
        sums = self.encoder.cell_sums(batches, facts, self.detectors.w)
        if not sums.mass[:, :-1].any():
            _warn_of_no_descriptors(facts)
        return self.detectors.detect(sums, self.encoder, name, facts)


def train_model(
    checked: Checked,
    components: int,
    dimensions: int,
    seed: int,
    progress: Progress,
) -> Model:
    lengths = [event.end - event.start for recording, _ in checked for event in recording.events]
    short, long = np.quantile(lengths, [0.1, 0.9]).tolist()
    extractor = choose_extractor([facts for _, facts in checked], short)
    cell_seconds = max(short / _CELLS_PER_SHORT_EVENT, long / _MOST_CELLS_PER_EVENT)
    cell_seconds = max(round(cell_seconds / extractor.period), 1) * extractor.period
    check_fit(checked, extractor, cell_seconds)
    progress.note(f"Reading {extractor}, in cells of {cell_seconds:.3g} s.")
    if _longest_background(checked) < short / 2:
        message = "the recordings hold nothing but events; add some without, or expect false alarms"
        warnings.warn(message, InputWarning, stacklevel=2)
    with tempfile.TemporaryDirectory(prefix="unburst-") as folder:
        corpus = _extract(checked, extractor, Path(folder), progress)
        sample = _sample(corpus, np.random.default_rng(seed))
        projection = fit_projection(sample, dimensions)
        mixture = fit_mixture(projection.apply(sample), components, seed, progress)
        # In a sequence, a cell without descriptors is missing data and says nothing.
        still_mass = _density(corpus, cell_seconds) if extractor.kind == "video" else 0.0
        encoder = Encoder(mixture, cell_seconds, _RHO, _MASS_WEIGHT, still_mass, extractor.margin)
        corpus = [_project(item, projection) for item in corpus]
        detectors, choice = train_detectors(corpus, encoder, seed, progress)
    progress.note(str(choice))
    return Model(extractor, projection, encoder, detectors, choice.threshold)


def _longest_background(checked: Checked) -> float:
    """The most seconds in a row without an event."""
    longest = 0.0
    for recording, facts in checked:
        busy_until = facts.start
        for start, end in [*sorted(e[1:3] for e in recording.events), (facts.end, facts.end)]:
            longest, busy_until = max(longest, start - busy_until), max(busy_until, end)
    return longest


def _extract(
    checked: Checked, extractor: Extractor, folder: Path, progress: Progress
) -> list[Labelled]:
    def extract(n: int) -> Labelled:
        recording, facts = checked[n]
        batches = bar.follow(extractor.extract(facts), facts)
        spool = Spool.write(folder / str(n), batches)
        if not len(spool.times):
            _warn_of_no_descriptors(facts)
        return Labelled(recording, facts, spool)

    seconds = sum(facts.end - facts.start for _, facts in checked)
    with progress.bar("Extracting descriptors", seconds) as bar:
        return list(parallel_map(extract, range(len(checked))))


def _sample(corpus: list[Labelled], rng: np.random.Generator) -> Floats:
    """Up to half from inside events, which may be too rare to get components of their own."""
    everywhere = [item.descriptors for item in corpus]
    in_events = [
        item.descriptors.between(*e[1:3]) for item in corpus for e in item.recording.events
    ]
    if not any(len(spool.times) for spool in everywhere):
        raise InputError(
            "no recording gave descriptors; give longer ones, in which something moves"
        )
    rows = []
    for spools in (everywhere, in_events):
        total = sum(len(spool.times) for spool in spools)
        rows += [x[rng.random(len(x)) < _SAMPLE / 2 / total] for spool in spools for _, x in spool]
    return np.concatenate(rows)


def _density(corpus: list[Labelled], cell_seconds: float) -> float:
    """The mean number of descriptors in a cell that has any."""
    times = [item.descriptors.times for item in corpus]
    return sum(map(len, times)) / sum(len(np.unique(t // cell_seconds)) for t in times)


def _projected(batches: Iterable[Descriptors], projection: Projection) -> Iterator[Descriptors]:
    for times, values in batches:
        yield Descriptors(times, projection.apply(values).astype(np.float32))


def _project(item: Labelled, projection: Projection) -> Labelled:
    raw = item.descriptors
    batches = _projected(raw, projection)
    spool = Spool.write(raw.file.with_suffix(".pca"), batches)
    raw.file.unlink()
    return item._replace(descriptors=spool)


def _warn_of_no_descriptors(facts: Facts) -> None:
    message = f"{facts.path}: no descriptors; the recording is too short, or nothing moves in it"
    warnings.warn(message, InputWarning, stacklevel=2)
