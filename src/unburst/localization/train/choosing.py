"""From plans to a model: validation chooses each group's view, and the round to stop at."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ...features import Extractor
from ...features.pair import each_member
from ...learning.inputs import Input
from ...learning.table_channels import left_out
from ...media.sequence import listed
from ...metrics.counts import usual_iou
from ...runtime.errors import warn
from ...runtime.progress import Bar, Progress
from .. import paper
from ..detect.bouts import Bouts
from ..detect.detector import TwoStages
from ..detect.join import Joining
from ..detect.propose import approximate_vectors
from ..model import Model
from ..view import View, usual_stretch
from .calibration import LEAST_THRESHOLD, threshold_for
from .corpus import Corpus
from .describe import described
from .excerpts import seconds_read
from .learners import TwoStageLearner, WholeWindowLearner
from .mining import MOST_ROUNDS, Round, rounds, tried
from .plan import Plan
from .recipe import Recipe
from .validation import HeldOut, Validation, validate
from .weighing import weighed

_LITTLE_LOSS = 0.2  # about a precision of 80%


class _Trial(NamedTuple):
    """A view after its first round."""

    corpus: Corpus
    first: Round[Any]
    later: Iterator[Round[Any]]
    files: ExitStack  # removes its temporary files


def train_model(
    recipe: Recipe, plans: list[list[Plan]], progress: Progress
) -> tuple[Model, Validation]:
    """Each list has the views that may serve one group of labels."""
    iou = paper.IOU if recipe.preset else usual_iou(len(plans[0][0].cells.axes))
    views, held_out = [], []
    for its in plans:
        steps = len(its) + MOST_ROUNDS
        with ExitStack() as stack, progress.bar("Learning from mistakes", steps) as bar:
            # The pool already fills the cores.
            stack.enter_context(threadpool_limits(1, "blas"))
            trials = (_trial(recipe, plan, iou, stack, progress) for plan in its)
            best = _best_view(trials, bar)
            _tell_of(best.corpus, progress)
            last = _best_round(best, bar)
        views.append(_view(recipe, its[0], best.corpus, last))
        held_out.append(HeldOut.of(best.corpus, last, views[-1].exclusive))
    probabilities, hits = map(np.concatenate, zip(*(its.hits for its in held_out), strict=True))
    threshold = threshold_for(probabilities, hits, sum(its.listed_events for its in held_out))
    return Model(tuple(views), threshold), validate(held_out, threshold, iou)


def _trial(recipe: Recipe, plan: Plan, iou: float, stack: ExitStack, progress: Progress) -> _Trial:
    files = stack.enter_context(ExitStack())
    templates = len(plan.extractor.members) == 1 and not recipe.preset

    def describe(member: Extractor) -> Corpus:
        its = described(recipe, plan._replace(extractor=member), [], progress, templates=templates)
        return files.enter_context(its)

    corpus = weighed(each_member(describe, plan.extractor), recipe.seed, progress)
    later = _rounds(recipe, corpus, iou)
    return _Trial(corpus, next(later), later, files)


def _rounds(recipe: Recipe, corpus: Corpus, iou: float) -> Iterator[Round[Any]]:
    limits = recipe.limits(corpus.sizes_by_label)
    if corpus.vocabulary.extractor.gives_odds:
        # There is nothing left to learn, and the extractor has held each file out.
        bouts = Bouts.of(corpus.encoder, limits)
        detectors, reach = (
            [bouts] * (corpus.folds.count + 1),
            bouts.reach(limits.largest.max(axis=0)),
        )
        return iter([tried(corpus, detectors, reach, corpus.numbers, iou)])
    if recipe.preset:
        by_duration = functools.partial(paper.OneStage, limits, size_power=1.0)
        learner = WholeWindowLearner(corpus, limits, approximate_vectors, by_duration)
        return rounds(corpus, learner, iou, recipe.seed)
    return rounds(corpus, TwoStageLearner(corpus, limits), iou, recipe.seed)


def _best_view(trials: Iterator[_Trial], bar: Bar) -> _Trial:
    """The first view is the most robust to other conditions, so it stays if little is to gain.

    Otherwise a later contrast wins a near tie, since it sees fainter events. Another extractor is
    blind to other things, such as a level, so it must be clearly better.
    """
    best = next(trials)
    bar.advance(1)
    while best.first.loss > _LITTLE_LOSS and (trial := next(trials, None)):
        is_alike = type(trial.corpus.vocabulary.extractor) is type(best.corpus.vocabulary.extractor)
        if trial.first.loss < best.first.loss + (1 if is_alike else -2) * best.first.noise:
            best, trial = trial, best
        trial.files.close()
        bar.advance(1)
    return best


def _best_round(trial: _Trial, bar: Bar) -> Round[Any]:
    """The last that is not clearly worse than the first.

    Guesses may drift into what resembles the events, and where groups differ much, the mistakes in
    one may look like the events of another.
    """
    first = last = trial.first
    for each in trial.later:
        if each.loss <= first.loss + 2 * first.noise:
            last = each
        bar.advance(1)
    return last


def _tell_of(corpus: Corpus, progress: Progress) -> None:
    extractor, _, encoder = corpus.vocabulary
    read = f"Reading {extractor}, in cells of {encoder.cells}, for {listed(corpus.labels)}."
    progress.note(read + left_out(corpus.files[0].media))
    if not corpus.has_background:
        warn("the files hold nothing but events; add some without, or expect false alarms")


def _view(recipe: Recipe, plan: Plan, corpus: Corpus, last: Round[Any]) -> View:
    detector, labels, axes = last.detector, corpus.labels, plan.cells.axes
    events, joining = [its.events for its in last.knowledge], Joining.never(len(labels))
    # A few examples do not show how near two events may come, so nothing is joined then.
    if axes == "t" and isinstance(detector, TwoStages) and not len(corpus.partial):
        reported = last.calibration.scores_of(LEAST_THRESHOLD)
        joining = Joining.learn(events, last.background, reported, detector.proposer)
    counts = np.bincount(np.concatenate([its.labels for its in events]), minlength=len(labels))
    rates = counts / sum(seconds_read(Input(*file[:2])) or 1 for file in corpus.files)
    return View(
        *corpus.vocabulary,
        labels,
        detector,
        last.calibration,
        joining,
        exclusive=corpus.is_exclusive and not recipe.preset,
        stretch=usual_stretch(detector.limits, corpus.encoder) if "t" in axes else None,
        bands=plan.bands,
        rates=() if corpus.is_cut_out.any() else tuple(rates.tolist()),  # clips tell no rate
    )
