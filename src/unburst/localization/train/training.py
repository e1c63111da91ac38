"""From plans to a model. Validation chooses each view, a network's share, and the last round."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ...fast.threads import parallel_map
from ...features import Extractor
from ...features.pair import each_member
from ...learning.table_channels import left_out
from ...learning.validation import NETWORK_SHARES, choose_network_share
from ...media.sequence import listed
from ...metrics.classes import mean_score
from ...metrics.counts import usual_iou
from ...runtime.errors import warn
from ...runtime.progress import Bar, Progress
from .. import paper
from ..detect.bouts import Bouts
from ..detect.detector import TwoStages
from ..detect.join import Joining
from ..detect.propose import approximate_vectors
from ..encoder import CellTable, Reach
from ..limits import Limits
from ..model import Model
from ..view import View, usual_stretch
from .calibration import LEAST_THRESHOLD, choose_threshold
from .corpus import Corpus
from .describe import join_corpora, open_corpus
from .examples import Examples
from .files import sampling_weights, seconds_read, seconds_unread
from .learners import TwoStageLearner, WholeWindowLearner, fit_svms
from .mining import MOST_ROUNDS, Round, search_folds, train_rounds
from .plan import EventRecipe, ViewPlan
from .validation import HeldOut, Validation, validate

LITTLE_LOSS = 0.2  # about a precision of 80%


class _ViewTrial(NamedTuple):
    """A view that has been trained for one round."""

    corpus: Corpus
    first: Round[Any]
    later: Iterator[Round[Any]]
    cleanup: ExitStack  # removes its temporary files


def train_model(
    recipe: EventRecipe, plans: list[list[ViewPlan]], progress: Progress
) -> tuple[Model, Validation]:
    """Train a view for each group of labels. `plans` has the views that each group may take."""
    iou = paper.IOU if recipe.preset else usual_iou(len(plans[0][0].cells.axes))
    views, held_out, calibrated = [], [], []
    for options in plans:
        with (
            progress.bar("Learning from mistakes", len(options) + MOST_ROUNDS) as bar,
            threadpool_limits(1, "blas"),  # the pool already fills the cores
            ExitStack() as stack,
        ):
            best = choose_view((_try_view(recipe, p, iou, stack, progress) for p in options), bar)
            _report_view(best.corpus, progress)
            last = _choose_round(best, bar)
        views.append(_finish_view(recipe, options[0], best.corpus, last))
        held_out.append(HeldOut.of(best.corpus, last, views[-1].exclusive))
        calibrated.append((last.evidence, last.calibration))
    threshold = choose_threshold(calibrated)
    return Model(tuple(views), threshold), validate(held_out, threshold, iou)


def _try_view(
    recipe: EventRecipe, plan: ViewPlan, iou: float, stack: ExitStack, progress: Progress
) -> _ViewTrial:
    cleanup = stack.enter_context(ExitStack())
    templates = len(plan.extractor.members) == 1 and not recipe.preset

    def describe(member: Extractor) -> Corpus:
        opening = open_corpus(
            recipe, plan._replace(extractor=member), progress, templates=templates
        )
        return cleanup.enter_context(opening)

    corpus, *others = each_member(describe, plan.extractor)
    if others:
        corpus = _weigh_network(corpus, others[0], recipe.seed, progress)
    rounds = _rounds(recipe, corpus, iou)
    return _ViewTrial(corpus, next(rounds), rounds, cleanup)


def _rounds(recipe: EventRecipe, corpus: Corpus, iou: float) -> Iterator[Round[Any]]:
    limits = recipe.limits(corpus.event_sizes)
    if corpus.vocabulary.extractor.gives_odds:
        # The extractor has done the learning, and has held each file out itself.
        bouts = Bouts.of(corpus.encoder, limits)
        reach, files = bouts.reach(limits.largest.max(axis=0)), np.arange(len(corpus.files))
        yield search_folds(corpus, [bouts] * (corpus.folds.count + 1), reach, files, iou)
    elif recipe.preset:
        by_duration = functools.partial(paper.OneStage, limits, size_power=1.0)
        learner = WholeWindowLearner(corpus, limits, approximate_vectors, by_duration)
        yield from train_rounds(corpus, learner, iou, recipe.seed)
    else:
        yield from train_rounds(corpus, TwoStageLearner(corpus, limits), iou, recipe.seed)


def _weigh_network(own: Corpus, network: Corpus, seed: int, progress: Progress) -> Corpus:
    """Join both corpora at the share that validates best, dropping one that gets no share."""
    both = join_corpora(own, network)
    with progress.bar("Weighing the network", 1):
        scores, ratio = _validate_shares(both, seed)
    share = choose_network_share(scores, "mean AP of single windows", progress)
    if share in (0, 1):
        return network if share else own
    assert both.encoder.second
    weight = both.encoder.second.weight * ratio * share / (1 - share)
    encoder = replace(both.encoder, second=both.encoder.second._replace(weight=weight))
    return Corpus(both.files, both.vocabulary._replace(encoder=encoder), both.labels, both.folder)


def _validate_shares(corpus: Corpus, seed: int) -> tuple[list[float], float]:
    """Return the held-out AP of the first examples for each of NETWORK_SHARES.

    Also return the mean squared length of the extractor's vectors over that of the network's.
    """
    limits = Limits.around(corpus.event_sizes)
    reach = Reach.without_context(corpus.largest_example(limits))
    vectorize = functools.partial(CellTable.exact_vectors, l2=False)
    examples = Examples(corpus, limits, reach, vectorize, np.random.default_rng(seed))
    examples.encode()
    x = examples.vectors.reshape(-1, *corpus.encoder.shape)
    is_network = np.zeros(x.shape[1], bool)
    is_network[len(corpus.encoder.mixture.weights) : -1] = True  # the last is for stillness
    squares = np.einsum("nke,nke->k", x, x, dtype=np.float64) / len(x)
    own_unit, network_unit = (float(squares[k].sum()) or 1.0 for k in (~is_network, is_network))

    def validate_label(label: int) -> list[float]:
        rows, targets = examples.rows_of(label), examples.targets(label)[:, None]
        own, network = (
            x[np.ix_(rows, k)].reshape(len(rows), -1) for k in (~is_network, is_network)
        )
        own, network, scores = own @ own.T / own_unit, network @ network.T / network_unit, []
        for share in NETWORK_SHARES:
            kernel = (1 - share) * own + share * network
            lengths = np.sqrt(kernel.diagonal()).clip(1e-9)
            svms = fit_svms(kernel / np.outer(lengths, lengths), examples, label)
            scores.append(mean_score(svms.held_out[:, None], targets, "ap"))
        return scores

    by_label = list(parallel_map(validate_label, range(len(corpus.labels))))
    return np.mean(by_label, axis=0).tolist(), own_unit / network_unit


def choose_view(trials: Iterator[_ViewTrial], bar: Bar) -> _ViewTrial:
    """Try the views in turn, the most robust first, until one has a small enough loss.

    A later view of the same extractor wins a near tie, since it sees fainter events. Another
    extractor is blind to other things, such as a signal's level, so it must be clearly better.
    """
    best = next(trials)
    bar.advance(1)
    while best.first.loss > LITTLE_LOSS and (trial := next(trials, None)):
        is_alike = type(trial.corpus.vocabulary.extractor) is type(best.corpus.vocabulary.extractor)
        if trial.first.loss < best.first.loss + (1 if is_alike else -2) * best.first.noise:
            best, trial = trial, best
        trial.cleanup.close()
        bar.advance(1)
    return best


def _choose_round(trial: _ViewTrial, bar: Bar) -> Round[Any]:
    """Run the later rounds, and return the last that is not clearly worse than the first.

    A round can be worse: guesses may drift to what only resembles the events, and the false alarms
    of one group of files may look like the events of another.
    """
    last = trial.first
    for each in trial.later:
        if each.loss <= trial.first.loss + 2 * trial.first.noise:
            last = each
        bar.advance(1)
    return last


def _report_view(corpus: Corpus, progress: Progress) -> None:
    extractor, _, encoder = corpus.vocabulary
    read = f"Reading {extractor}, in cells of {encoder.cells}, for {listed(corpus.labels)}."
    progress.note(read + left_out(corpus.files[0].media))
    if not corpus.has_background:
        warn("the files hold nothing but events; add some without, or expect false alarms")


def _finish_view(recipe: EventRecipe, plan: ViewPlan, corpus: Corpus, last: Round[Any]) -> View:
    detector, labels, axes = last.detector, corpus.labels, plan.cells.axes
    events, joining = [marks.events for marks in last.marks], Joining.never(len(labels))
    # A few examples do not show how near two events may come, so nothing is joined then.
    if axes == "t" and isinstance(detector, TwoStages) and not len(corpus.partial_files):
        reported = last.calibration.scores_of(LEAST_THRESHOLD)
        joining = Joining.learn(events, last.background, reported, detector.proposer)
    counts, amount = np.zeros(len(labels)), 0.0
    for (recording, media, _), grid, each in zip(corpus.files, corpus.grids, events, strict=True):
        np.add.at(counts, each.labels, sampling_weights(recording, grid, each.windows))
        # A picture counts as 1.
        amount += seconds_read(recording, media) + seconds_unread(recording) or 1
    return View(
        *corpus.vocabulary,
        labels,
        detector,
        last.calibration,
        joining,
        exclusive=corpus.is_exclusive and not recipe.preset,
        stretch=usual_stretch(detector.limits, corpus.encoder) if "t" in axes else None,
        bands=plan.bands,
        # Clips and crops tell nothing of how often events happen.
        rates=() if corpus.is_cut_out.any() else tuple((counts / amount).tolist()),
    )
