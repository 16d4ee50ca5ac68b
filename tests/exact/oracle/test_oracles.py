"""The oracles of recognized constraints, against CVXPY and closed forms."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from hullopt.exact.oracle.oracles import create_structure_oracle
from hullopt.exact.preprocessing.recognition import recognize_structure


def create_oracle(constraints, weights, *, sums_to_one=True):
    return create_structure_oracle(recognize_structure(constraints, weights, sums_to_one))


def maximize(oracle, scores):
    return oracle.maximize(scores, np.zeros((len(scores), 3)))


def draw_constraints(rng, kind, weights):
    """Return a random ball with random bounds, which a random distribution satisfies strictly."""
    n = weights.size
    feasible, center = rng.dirichlet(np.ones(n), 2)
    center *= rng.choice([1, 0.7])
    divergence = {
        "l1": cp.norm1(weights - center),
        "l2": cp.norm(cp.multiply(rng.uniform(0.2, 1, n), weights - center)),
        "kl": cp.sum(cp.rel_entr(weights, center)),
    }[kind]
    weights.value = feasible
    lower_bounds = [[], [weights >= 0], [weights >= feasible - rng.uniform(0, 0.1, n)]]
    upper_bounds = [[], [weights <= feasible.max() + 0.01], [weights[:2] <= feasible[:2] + 0.02]]
    return [
        divergence <= divergence.value + rng.choice([0.01, 0.3, 5]),
        *lower_bounds[rng.integers(3)],
        *upper_bounds[rng.integers(3)],
    ]


@pytest.mark.parametrize("sums_to_one", [True, False])
@pytest.mark.parametrize("kind", ["l1", "l2", "kl"])
def test_random_oracle_matches_cvxpy(kind, sums_to_one):
    rng = np.random.default_rng(0)
    for _ in range(15):
        n = rng.integers(2, 20)
        weights, parameter = cp.Variable(n), cp.Parameter(n)
        constraints = draw_constraints(rng, kind, weights) + (
            [cp.sum(weights) == 1] if sums_to_one else []
        )
        oracle = create_oracle(constraints, weights, sums_to_one=False)
        scores = np.array([rng.normal(size=n), rng.integers(-1, 2, n), np.ones(n), np.zeros(n)])
        problem = cp.Problem(cp.Maximize(parameter @ weights), constraints)
        for row, maximizer, gap in zip(scores, *maximize(oracle, scores), strict=True):
            weights.value = maximizer
            assert max(np.max(each.violation()) for each in constraints) <= 1e-13
            assert 0 <= gap <= 1e-11
            parameter.value = row
            assert row @ maximizer == pytest.approx(problem.solve("CLARABEL"), abs=2e-6)


@pytest.mark.parametrize("radius", [1e-6, 0.1, 3, 9])
def test_kl_maximum_is_entropic_value_at_risk(radius):
    n = 20_000
    scores, weights = np.random.default_rng(1).exponential(size=(1, n)), cp.Variable(n)
    oracle = create_oracle([cp.sum(cp.entr(weights)) >= np.log(n) - radius], weights)
    expected = minimize_scalar(
        lambda log_t: (logsumexp(np.exp(log_t) * scores, b=1 / n) + radius) / np.exp(log_t),
        bracket=(-3, 0),
    ).fun
    assert np.vdot(scores, maximize(oracle, scores)[0]) == pytest.approx(expected, abs=1e-10)


def test_warm_start_from_unrelated_scores_gives_same_weights():
    rng, weights = np.random.default_rng(2), cp.Variable(300)
    oracle = create_oracle([weights >= 0, weights <= 0.03, cp.norm(weights) <= 0.15], weights)
    state = np.zeros((20, 3))
    for scale in (1, 1e-9, 1e6, 1):
        scores = scale * rng.normal(3, 1, (20, 300))
        expected = maximize(oracle, scores)[0]
        assert oracle.maximize(scores, state)[0] == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("n", [3, 49, 10_000])
@pytest.mark.parametrize(
    "spelling",
    [
        lambda w: cp.norm(w) <= 1 / np.sqrt(w.size),
        lambda w: cp.norm(w - 1 / w.size) <= 0,
        lambda w: cp.norm1(w - 1 / w.size) <= 0,
        lambda w: cp.sum(cp.entr(w)) >= np.log(w.size),
    ],
)
def test_smallest_feasible_ball_is_uniform_weights(spelling, n):
    weights = cp.Variable(n)
    maximizer, gap = maximize(create_oracle([spelling(weights)], weights), np.arange(1.0 * n)[None])
    assert (maximizer[0], gap[0]) == (pytest.approx(np.full(n, 1 / n), rel=1e-12), 0)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda w: [cp.norm(w) <= 0.49],
        lambda w: [cp.norm1(w) <= 0.99],
        lambda w: [cp.sum(cp.entr(w)) >= 1.39],
        lambda w: [cp.norm(w) <= 1, w <= 0.2],
        lambda w: [cp.norm1(w - 0.25) <= 0.1, w[0] >= 0.31],
    ],
)
def test_empty_set_has_no_oracle(spelling):
    weights = cp.Variable(4)
    assert create_oracle(spelling(weights), weights) is None
