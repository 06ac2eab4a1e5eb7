"""Intervals, rankings, thresholds and paired tests, on plain arrays."""

import numpy as np
import pytest
from sklearn import metrics

from milk._core.answers import Answers
from milk.tables.fit.intervals import Sample
from milk.tables.fit.thresholds import Thresholds
from milk.tables.report.ranking import Ranking
from milk.tables.report.skill import beats_base_rates, beats_mean, compare


def covered(intervals, truth):
    low, high = np.array(intervals).T
    return np.mean((low <= truth) & (truth <= high))


def test_a_share_is_covered_with_and_without_groups(rng):
    groups = np.repeat(np.arange(15), 8)
    rows, patients = Sample(np.arange(120)), Sample(groups)
    assert 0.92 < covered([rows.share_interval(rng.random(120) < 0.8) for _ in range(300)], 0.8) < 0.985
    draws = (rng.random(120) < rng.beta(2, 0.5, 15)[groups] for _ in range(200))
    assert 0.92 < covered([patients.share_interval(hits, alike=0.3) for hits in draws], 0.8) < 0.995


@pytest.mark.parametrize(
    "units", [np.arange(60), np.arange(60) // 5, np.arange(60) // 30, np.minimum(np.arange(60), 6)]
)
def test_more_right_never_lowers_a_bound(units, rng):
    sample, hits, classes, bounds = Sample(units, 1.5), np.zeros(60, bool), np.arange(60) % 3, []
    for row in rng.permutation(60):
        hits[row] = True
        bounds.append(sample.share_interval(hits, alike=0.5) + sample.share_interval(hits, classes))
    assert (np.diff(bounds, axis=0) >= 0).all()
    assert bounds[-1][0] < 0.97
    assert bounds[-1][1] == 1


def test_a_mean_has_students_interval_of_its_groups(rng):
    from scipy import stats

    values = rng.normal(size=(9, 4))
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert Sample(np.arange(36) // 4).mean_interval(values.ravel()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "oracle"), [("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)]
)
def test_rankings_and_each_rows_influence_agree_with_scikit_learn(name, oracle, rng):
    positive = rng.random(60) < 0.3
    scores = (positive + rng.normal(size=60)).round(1)
    score, influences = getattr(Ranking(scores, positive), name)()
    assert score == pytest.approx(oracle(positive, scores))
    nudged = [oracle(positive, scores, sample_weight=1 + 1e-6 * (np.arange(60) == row)) for row in range(0, 60, 5)]
    assert influences[::5] == pytest.approx((np.array(nudged) - score) / 1e-6, abs=1e-6)


def test_an_auc_is_covered_and_a_perfect_one_is_not_certain(rng):
    positive, sample = np.arange(200) < 50, Sample(np.arange(200))
    aucs = (Ranking(1.19 * positive + rng.normal(size=200), positive).auc() for _ in range(400))
    assert 0.92 < covered([sample.score_interval(*auc, 50) for auc in aucs], 0.8) < 0.98
    low, high = sample.score_interval(*Ranking(1.0 * positive, positive).auc(), 50)
    assert (0.9 < low < 0.99, high) == (True, 1)


def test_the_top_tenth_shares_out_ties():
    positive = np.arange(100) < 20
    assert Ranking(1.0 * positive, positive).found_in_top_tenth().score == pytest.approx(0.5)
    assert Ranking(np.zeros(100), positive).found_in_top_tenth().score == pytest.approx(0.1)


def test_thresholds_meet_their_aims_on_new_rows(rng):
    probabilities = rng.beta(1, 5, 40_000)
    positive = rng.random(40_000) < probabilities
    thresholds, new, truth = (
        Thresholds(probabilities[:20_000], positive[:20_000]),
        probabilities[20_000:],
        positive[20_000:],
    )
    assert metrics.recall_score(truth, new > thresholds.for_recall(0.8)) == pytest.approx(0.8, abs=0.025)
    assert metrics.precision_score(truth, new > thresholds.for_precision(0.4)) == pytest.approx(0.4, abs=0.025)
    assert thresholds.for_cost(4) == pytest.approx(0.2, abs=0.03)
    assert Thresholds(probabilities**2, positive).for_cost(4) == pytest.approx(0.04, abs=0.015)
    assert Thresholds(np.array([0, 0, 1.0]), np.array([True, False, True])).for_recall(1) < 0


def test_skill_is_seen_in_votes_and_past_a_wild_value_but_not_in_noise(rng):
    sample, codes, rates = Sample(np.arange(400)), np.arange(400) % 2, np.full((400, 2), 0.5)
    votes = np.eye(2)[np.where(rng.random(400) < 0.8, codes, 1 - codes)]
    assert beats_base_rates(codes, votes, rates, sample)
    assert not beats_base_rates(codes, rng.permutation(votes), rates, sample)
    assert not beats_base_rates(codes, rates, rates, sample)
    predictions = rng.normal(size=400)
    truth = np.append(1e9, predictions[1:] + rng.normal(size=399))
    assert beats_mean(truth, predictions, np.full(400, truth.mean()), sample)
    assert not beats_mean(truth, np.full(400, 0.1), np.full(400, truth.mean()), sample)


def test_skill_is_seen_in_a_few_blocks_that_gain_very_unequally(rng):
    blocks = np.arange(500) // 50
    truth, sample = np.where(blocks == 9, 20, 3) * rng.normal(size=500), Sample(blocks, 3)
    assert beats_mean(truth, truth + rng.normal(size=500), np.zeros(500), sample)
    assert not beats_mean(truth, np.where(blocks == 9, truth, rng.normal(size=500)), np.zeros(500), sample)


def test_two_units_show_skill_only_if_it_holds_within_them(rng):
    units, noise = np.arange(200) // 100, rng.normal(size=200)
    truth, means, sample = 3 * noise * (1 + units), np.zeros(200), Sample(units, 1.25)
    assert beats_mean(truth, truth + rng.normal(size=200), means, sample)
    assert not beats_mean(noise + 5 * units, 5.0 * units, means, sample)
    codes, sureness = (noise > 0).astype(int), 0.4 + 0.5 * units[:, None]
    assert beats_base_rates(codes, 0.5 + sureness * (np.eye(2)[codes] - 0.5), np.full((200, 2), 0.5), sample)


def test_learners_are_compared_in_pairs(rng):
    truth, shared = rng.normal(size=(2, 500))
    rivals = {"worse": Answers(truth + 1.02 * shared), "best": Answers(truth + shared)}
    best, worse = compare(truth, rivals, Sample(np.arange(500))).standings.values()
    assert best == (pytest.approx(np.sqrt(np.mean(shared**2))), 0, [0, 0])
    assert 0 < worse.interval[0] < worse.difference < worse.interval[1] < 0.03
