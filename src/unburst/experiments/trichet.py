"""Tables 1 and 2 and the figures of Trichet & O'Connor."""

import functools
from collections.abc import Sequence

import numpy as np

from .. import fast
from ..classification.selection import VARIANCES, best_of, calibrate, calibrate_classes
from ..classification.svm import Trial
from ..classification.vectors import Method, Plan, Vectors
from ..metrics.classes import METRIC_NAMES
from ..runtime.progress import Progress
from .protocol import Score, SplitOutcome, SplitProtocol
from .results import Plot, PlotLine, ScoreRow, ScoreTable

_ORDERS = (1.0, 1.3, 1.6, 2.0, 2.5, 3.0)
_BLEND_VARIANCE, _BLEND_SHARES = 0.8, (0.0, 0.25, 0.5, 0.75, 1.0)
_SHORT = {
    "l2": "L2",
    "power": "P+L2",
    "intra": "I+L2",
    "gaussian": "G+L2",
    "gaussian+intra": "G+I+L2",
}


class _Encoding:
    """Tests normalizations of one set of vectors, each only once."""

    def __init__(self, vectors: Vectors, protocol: SplitProtocol, progress: Progress) -> None:
        self.vectors, self._protocol, self._progress = vectors, protocol, progress
        self.name = ("FV" if vectors.is_linear else "BoW", str(vectors.codebooks[0].size))
        names = [name for name in _SHORT if vectors.is_linear or "intra" not in name]
        self.baselines = [name for name in names if "gaussian" not in name]
        self.gaussians = [name for name in names if "gaussian" in name]
        self._known: dict[Plan, SplitOutcome] = {}
        self._outcomes([(Method(n, v),) for n in self.gaussians for v in VARIANCES])

    def scores(self, methods: Sequence[Method]) -> list[Score]:
        return [self._protocol.score(o.tested) for o in self._outcomes([(m,) for m in methods])]

    def by_variance(self, name: str) -> dict[float, Score]:
        return dict(zip(VARIANCES, self.scores([Method(name, v) for v in VARIANCES]), strict=True))

    def best_on_test(self) -> list[ScoreRow]:
        scores = self.scores([Method(name) for name in self.baselines])
        rows = [
            ScoreRow((*self.name, _SHORT[n]), s)
            for n, s in zip(self.baselines, scores, strict=True)
        ]
        for name in self.gaussians:
            variance, score = max(self.by_variance(name).items(), key=lambda pair: pair[1].mean)
            rows.append(ScoreRow((*self.name, _SHORT[name]), score, f"σ₀² = {variance:g}"))
        return rows

    def validated(self, name: str) -> list[ScoreRow]:
        """Return rows for σ₀² alone (as in the paper), σ₀² with ε, and both for each class."""
        chosen: dict[str, list[list[Plan]]] = {"σ₀²": [], "σ₀², ε": [], "each class": []}
        for split, task in enumerate(self._protocol.tasks):
            validate, labels = functools.partial(self._trials, split), task.targets.shape[1]
            trials = calibrate(name, validate)
            plain = {plan: trial for plan, trial in trials.items() if not plan[0].epsilon}
            chosen["σ₀²"].append([best_of(plain)] * labels)
            chosen["σ₀², ε"].append([best_of(trials)] * labels)
            chosen["each class"].append(calibrate_classes(trials, task))
        rows = []
        for what, splits in chosen.items():
            tested = []
            for split, plans in enumerate(splits):  # each label's scores come from its own plan
                columns = [self._known[plan].tested[split][:, n] for n, plan in enumerate(plans)]
                tested.append(np.transpose(columns))
            note = "" if what == "each class" else _ranges([plans[0][0] for plans in splits])
            rows.append(
                ScoreRow((*self.name, _SHORT[name], what), self._protocol.score(tested), note)
            )
        return rows

    def curves(self) -> list[PlotLine]:
        label = " ".join(self.name)
        levels = zip(self.baselines, self.scores([Method(n) for n in self.baselines]), strict=True)
        curves = [PlotLine.of(f"{label} {_SHORT[n]}", self.by_variance(n)) for n in self.gaussians]
        return curves + [PlotLine.of(f"{label} {_SHORT[name]}", score) for name, score in levels]

    def _trials(self, split: int, plans: Sequence[Plan]) -> dict[Plan, Trial]:
        return {p: o.trials[split] for p, o in zip(plans, self._outcomes(plans), strict=True)}

    def _outcomes(self, plans: Sequence[Plan]) -> list[SplitOutcome]:
        new = [plan for plan in dict.fromkeys(plans) if plan not in self._known]
        kernels = self._progress.over(self.vectors.kernels(new), " ".join(self.name), len(new))
        self._known |= zip(new, map(self._protocol.assess, kernels), strict=True)
        return [self._known[plan] for plan in plans]


def run_trichet(
    words: Sequence[Vectors], fisher: Vectors, protocol: SplitProtocol, progress: Progress
) -> tuple[list[ScoreTable], list[Plot]]:
    encodings = [_Encoding(vectors, protocol, progress) for vectors in (*words, fisher)]
    *bags, gradients = encodings
    measure = METRIC_NAMES[protocol.metric]
    columns = ("encoding", "size", "norm")
    tables = [
        ScoreTable(
            "Trichet, Table 1. As in the paper σ₀² is the best on the test files, which flatters G",
            columns,
            [row for each in encodings for row in each.best_on_test()],
        ),
        ScoreTable(
            "Trichet, Table 2. Calibrated by validation inside each training part",
            (*columns, "calibrated"),
            [row for each in encodings for name in each.gaussians for row in each.validated(name)],
        ),
    ]
    first, label = bags[0], " ".join(bags[0].name)
    orders = first.scores([Method("la", amount=a) for a in _ORDERS])
    blends = first.scores([Method("blend", _BLEND_VARIANCE, amount=s) for s in _BLEND_SHARES])
    shares = [fast.la_normalize(x[:, 0], 1).std(axis=1) for x in first.vectors.arrays]
    plots = [
        Plot(
            "trichet-2",
            "Trichet, Fig. 2: the order of the norm",
            "a of the L^a norm",
            measure,
            "line",
            [PlotLine.of(label, dict(zip(_ORDERS, orders, strict=True)))],
        ),
        Plot(
            "trichet-3",
            "Trichet, Fig. 3: burstiness differs between files",
            "standard deviation of a histogram's shares",
            "files",
            "histogram",
            [PlotLine(label, [], np.mean(shares, axis=0).tolist(), [])],
        ),
        *(
            Plot(f"trichet-5-{name}", f"Trichet, Figs. 5–8: {title}", "σ₀²", measure, "log", curves)
            for name, title, curves in (
                ("words", "bags of words", [curve for bag in bags for curve in bag.curves()]),
                ("fisher", "Fisher vectors", gradients.curves()),
            )
        ),
        Plot(
            "trichet-9",
            f"Trichet, Fig. 9: from l2 to Gaussian, at σ₀² = {_BLEND_VARIANCE}",
            "share of the Gaussian normalization",
            measure,
            "line",
            [PlotLine.of(label, dict(zip(_BLEND_SHARES, blends, strict=True)))],
        ),
    ]
    return tables, plots


def _ranges(methods: list[Method]) -> str:
    """Describe the ranges of σ₀² and ε among the splits' choices."""

    def span(values: list[float]) -> str:
        return "–".join(f"{value:g}" for value in sorted({min(values), max(values)}))

    text, epsilons = f"σ₀² = {span([m.variance for m in methods])}", [m.epsilon for m in methods]
    return f"{text}, ε = {span(epsilons)}/n" if any(epsilons) else text
