"""From held-out scores to probabilities and a threshold, with complete labels and with few."""

import numpy as np
import pytest
from scipy.special import expit

from unburst.localization.train.calibration import Evidence, calibrate, choose_threshold

NONE = np.empty(0)


def test_complete_labels_give_the_true_probabilities_and_the_best_threshold():
    rng = np.random.default_rng(0)
    scores, labels = rng.uniform(-1.4, 1.4, 20_000), rng.integers(0, 2, 20_000)
    truth = expit(6 * scores - 1 + 3 * labels)
    hits = rng.random(len(truth)) < truth
    evidence = []
    for label in range(2):
        right, wrong = scores[hits & (labels == label)], scores[~hits & (labels == label)]
        evidence.append(Evidence(right, wrong, NONE, right, NONE, places=1e5))
    calibration = calibrate(evidence)
    found = calibration.apply(scores, labels)
    np.testing.assert_allclose(found, truth, atol=0.03)

    def f1(threshold):
        return 2 * hits[found >= threshold].sum() / ((found >= threshold).sum() + hits.sum())

    chosen = choose_threshold([(evidence, calibration)])
    assert f1(chosen) > max(map(f1, np.arange(101) / 100)) - 0.003


@pytest.mark.parametrize("events", [10, 300])
@pytest.mark.parametrize("usual_score", [-0.2, 0.3])
def test_five_examples_tell_about_how_many_events_there_are(events, usual_score):
    """The background scores 0.7 less than the events, wherever those lie."""
    for seed in range(5):
        rng = np.random.default_rng(seed)
        real = rng.normal(usual_score, 0.1, events)
        others = rng.normal(usual_score - 0.7, 0.12, 3000)
        scores = np.append(real, others)
        evidence = [Evidence(NONE, NONE, scores, NONE, real[:5], places=10_000)]
        calibration = calibrate(evidence)
        threshold = choose_threshold([(evidence, calibration)])
        reported = np.sum(calibration.apply(scores, np.array(0)) >= threshold)
        assert events / 2 <= reported <= 2 * events


def test_a_sampled_candidate_counts_as_often_as_its_weight_says():
    rng = np.random.default_rng(0)
    near, sampled = rng.normal(0.2, 0.3, 20), rng.normal(-0.5, 0.25, 200)
    whole = Evidence(NONE, NONE, np.append(near, sampled.repeat(30)), NONE, near[:5], 10_000)
    part = whole._replace(unlisted=np.append(near, sampled), weights=np.repeat([1, 30], [20, 200]))
    calibration, unweighted = calibrate([part]), calibrate([part._replace(weights=1.0)])
    assert calibration.scores_of(0.5) == pytest.approx(calibrate([whole]).scores_of(0.5), abs=0.02)
    assert calibration.scores_of(0.5) > unweighted.scores_of(0.5) + 0.04
    assert choose_threshold([([part], calibration)]) == choose_threshold([([whole], calibration)])


def test_rejected_candidates_raise_the_level():
    rng = np.random.default_rng(0)
    real, alike = rng.uniform(0.4, 0.7, 20), rng.uniform(0, 0.2, 20)
    unchecked = Evidence(NONE, NONE, np.append(real, alike), NONE, real[:2], places=1000)
    checked = unchecked._replace(wrong=alike[:10], unlisted=np.append(real, alike[10:]))
    [before], [after] = (calibrate([each]).scores_of(0.5) for each in (unchecked, checked))
    assert before < alike.mean() < after < real.min()


def test_without_any_candidate_there_is_still_a_threshold():
    evidence = [Evidence(NONE, NONE, NONE, NONE, np.full(3, -np.inf), places=100)]
    calibration = calibrate(evidence)
    background, example = calibration.apply(np.array([-1.0, 1.0]), np.array(0))
    assert background < choose_threshold([(evidence, calibration)]) < example


def test_a_candidate_from_an_excerpt_outranks_as_often_as_it_stands_for():
    scores, example = np.array([0.9, 0.5, -0.5]), np.array([0.0])
    sampled = Evidence(NONE, NONE, scores, NONE, example, 100, np.array([1.0, 4.0, 4.0]))
    whole = Evidence(NONE, NONE, scores.repeat([1, 4, 4]), NONE, example, 100)
    assert sampled.log_ranks == whole.log_ranks
