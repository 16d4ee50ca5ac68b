"""Recognition against known structures, and against CVXPY's own evaluation of the constraints."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.special import rel_entr

from hullopt.exact.preprocessing.recognition import recognize_structure

N = 6
CENTER = np.arange(1, N + 1) / 21
SCALING = np.linspace(0.5, 1, N)
MATRIX = np.random.default_rng(0).normal(size=(2, N))
ONES, UNIFORM = np.ones(N), np.full(N, 1 / N)

UPPER_BOUND_SPELLINGS = [
    lambda w: [w <= 0.3],
    lambda w: [w <= 0.3],
    lambda w: [N * w <= 0.3 * N],
    lambda w: [-w / 2 + 1 >= 0.85],
    lambda w: [cp.max(w) <= 0.3],
    lambda w: [1 - 2 * cp.max(w + 0.1) >= 0.2],
    lambda w: [cp.min(-w) >= -0.3],
    lambda w: [cp.NonNeg(0.3 - w)],
    lambda w: [cp.maximum(w, 0.1) <= 0.3],
    lambda w: [cp.pos(w - 0.2) <= 0.1],
    lambda w: [w[:2] <= 0.3, w[[5, 3]] <= 0.3, w[2] <= 0.3, w[np.arange(N) == 4] <= 0.3],
    lambda w: [np.eye(N) @ w <= 0.3],
    lambda w: [w @ sparse.diags_array(SCALING) <= 0.3 * SCALING],
    lambda w: [cp.multiply(SCALING, w) <= 0.3 * SCALING, w <= np.inf],
    lambda w: [cp.reshape(w, (2, 3), order="F").T <= 0.3],
    lambda w: [cp.hstack([w[3:], 0.1, w[:3]]) <= 0.3],
    lambda w: [w <= cp.Parameter(value=0.3)],
    lambda w: [w <= 0.3 * N * cp.mean(w)],
    lambda w: [w <= 0.3, cp.sum(w) == 1, cp.sum(w) <= 2, cp.mean(w) >= 1 / N],
]
INTERVAL_SPELLINGS = [
    lambda w: [cp.abs(w - CENTER) <= 0.1],
    lambda w: [cp.norm_inf(CENTER - w) <= 0.1],
    lambda w: [cp.norm(10 * (w - CENTER), "inf") <= 1],
    lambda w: [cp.max(cp.abs(w - CENTER)) <= 0.1],
    lambda w: [cp.square(w - CENTER) <= 0.01],
    lambda w: [np.vstack([np.eye(N), -np.eye(N)]) @ w <= np.r_[CENTER + 0.1, 0.1 - CENTER]],
]
L2 = ("l2", CENTER, 0.2, ONES)
SCALED_L2 = ("l2", CENTER, 0.2, SCALING)
L1 = ("l1", CENTER, 0.4, ONES)
KL = ("kl", CENTER, 0.1, ONES)
BALL_SPELLINGS = [
    (L2, lambda w: [cp.norm(w - CENTER) <= 0.2]),
    (L2, lambda w: [5 * cp.norm2(CENTER - w) <= 1]),
    (L2, lambda w: [cp.norm(w[::-1] - CENTER[::-1], "fro") <= 0.2]),
    (L2, lambda w: [cp.sum_squares(3 * w - 3 * CENTER) <= 0.36]),
    (L2, lambda w: [cp.sum(cp.square(w - CENTER)) <= 0.04]),
    (L2, lambda w: [cp.mean((w - CENTER) ** 2 - 1) <= 0.04 / N - 1]),
    (L2, lambda w: [cp.norm(w - CENTER) ** 2 <= 0.04]),
    (L2, lambda w: [cp.quad_over_lin(w - CENTER, 4) <= 0.01]),
    (L2, lambda w: [cp.SOC(cp.Constant(0.2), w - CENTER)]),
    (L2, lambda w: [cp.sum_squares(w) <= 2 * CENTER @ w + 0.04 - CENTER @ CENTER]),
    (("l2", UNIFORM, 0.2, ONES), lambda w: [cp.var(w) <= 0.04 / N]),
    (SCALED_L2, lambda w: [cp.quad_form(w - CENTER, np.diag(SCALING**2)) <= 0.04]),
    (SCALED_L2, lambda w: [cp.norm(cp.multiply(SCALING, w - CENTER)) <= 0.2]),
    (SCALED_L2, lambda w: [SCALING**2 @ cp.square(w - CENTER) <= 0.04]),
    (SCALED_L2, lambda w: [cp.sum(cp.square(w - CENTER) / SCALING**-2) <= 0.04]),
    (L1, lambda w: [cp.norm1(w - CENTER) <= 0.4]),
    (L1, lambda w: [cp.sum(cp.abs(CENTER - w)) / 2 <= cp.Parameter(value=0.2)]),
    (L1, lambda w: [cp.NonNeg(0.4 * N - cp.norm(N * w - N * CENTER, 1))]),
    (KL, lambda w: [cp.sum(cp.rel_entr(w, CENTER)) <= 0.1]),
    (KL, lambda w: [cp.sum(cp.kl_div(w, CENTER)) <= 0.1]),
    (KL, lambda w: [cp.sum(cp.kl_div(N * w, N * CENTER)) <= 0.1 * N]),
    (KL, lambda w: [cp.sum(cp.entr(w)) + np.log(CENTER) @ w >= -0.1]),
    (KL, lambda w: [cp.sum(-cp.entr(w) - cp.multiply(w, np.log(CENTER))) <= 0.1]),
    (("kl", UNIFORM, 0.1, ONES), lambda w: [cp.sum(cp.entr(w)) >= np.log(N) - 0.1]),
    (("kl", UNIFORM, 0.1, ONES), lambda w: [cp.sum(cp.rel_entr(w, 1 / N)) <= 0.1]),
]
LINEAR_SPELLINGS = [
    lambda w: [MATRIX @ w <= 0.1],
    lambda w: [w @ MATRIX.T >= -0.5, cp.sum(w[:3]) <= 0.6],
    lambda w: [cp.abs(MATRIX @ (w - CENTER)) <= 0.2],
    lambda w: [cp.diff(w) >= -0.1],
    lambda w: [cp.max(w) <= 2 * w[5]],
    lambda w: [cp.vdot(SCALING, w) <= 0.8],
]
LOOKALIKES = [
    lambda w: [w <= cp.Variable(N)],
    lambda w: [cp.norm(w - cp.Variable(N)) <= 0.2],
    lambda w: [cp.norm(w) <= cp.Variable()],
    lambda w: [w <= cp.Parameter()],
    lambda w: [cp.norm(w) <= SCALING @ w],
    lambda w: [cp.quad_form(w, np.eye(N) + 0.1) <= 0.4],
    lambda w: [cp.norm((np.eye(N) + 0.1) @ w) <= 0.7],
    lambda w: [cp.sum(cp.rel_entr(CENTER, w)) <= 0.1],
    lambda w: [cp.sum(cp.kl_div(CENTER, w)) <= 0.1],
    lambda w: [cp.sum(cp.entr(w + 0.1)) >= 1],
    lambda w: [cp.sum(cp.entr(1 - w)) >= 0.5],
    lambda w: [SCALING @ cp.entr(w) >= 1],
    lambda w: [cp.entr(w) >= 0.1],
    lambda w: [cp.norm(w[1:]) <= 0.4],
    lambda w: [cp.norm1(w[[0, 0, 1, 2, 3, 4]]) <= 1],
    lambda w: [cp.sum(cp.abs(w - CENTER)[:3]) <= 0.2],
    lambda w: [SCALING @ cp.abs(w - CENTER) <= 0.2],
    lambda w: [cp.norm1(w) + SCALING @ w <= 2],
    lambda w: [cp.norm(w, 3) <= 0.4],
    lambda w: [cp.sum(w**4) <= 0.01],
    lambda w: [cp.norm(w) + cp.norm1(w) <= 1.5],
    lambda w: [cp.max(w) - cp.min(w) <= 0.2],
    lambda w: [cp.max(w) <= CENTER + 0.2],
    lambda w: [cp.max(cp.reshape(w, (2, 3), order="C"), axis=0) <= [0.2, 0.3, 0.4]],
    lambda w: [cp.norm(cp.reshape(w, (2, 3), order="C"), axis=0) <= 0.4],
    lambda w: [cp.sum_largest(w, 2) <= 0.5],
    lambda w: [cp.norm(w) <= -1],
    lambda w: [cp.square(w) <= -1],
]


def recognize(spelling, *, sums_to_one=True, n=N):
    weights = cp.Variable(n)
    return recognize_structure(spelling(weights), weights, sums_to_one)


def is_feasible(structure, weights):
    ball, is_in_ball = structure.ball, True
    if ball and ball.kind == "kl":
        is_in_ball = rel_entr(weights, ball.center).sum() <= ball.radius
    elif ball:
        order = {"l1": 1, "l2": 2}[ball.kind]
        is_in_ball = np.linalg.norm(ball.scaling * (weights - ball.center), order) <= ball.radius
    is_in_bounds = np.all((structure.lower <= weights) & (weights <= structure.upper))
    return is_in_ball and is_in_bounds and np.all(structure.A_ub @ weights <= structure.b_ub)


@pytest.mark.parametrize("spelling", UPPER_BOUND_SPELLINGS)
def test_upper_bound_spellings(spelling):
    structure = recognize(spelling)
    assert structure.upper == pytest.approx(0.3 * ONES, rel=1e-14)
    assert np.all(structure.lower == -np.inf)
    assert (structure.ball, structure.linear_constraint_count, structure.dropped) == (None, 0, ())


@pytest.mark.parametrize("spelling", INTERVAL_SPELLINGS)
def test_interval_spellings(spelling):
    structure = recognize(spelling)
    assert structure.lower == pytest.approx(CENTER - 0.1, abs=1e-15)
    assert structure.upper == pytest.approx(CENTER + 0.1, abs=1e-15)
    assert (structure.ball, structure.linear_constraint_count, structure.dropped) == (None, 0, ())


@pytest.mark.parametrize(("expected", "spelling"), BALL_SPELLINGS)
def test_ball_spellings(expected, spelling):
    structure = pickle.loads(pickle.dumps(recognize(spelling)))
    ball, (kind, center, radius, scaling) = structure.ball, expected
    assert (ball.kind, structure.dropped) == (kind, ())
    assert np.r_[ball.center, ball.radius, ball.scaling] == pytest.approx(
        np.r_[center, radius, scaling], rel=1e-13
    )
    assert np.all(structure.lower == (0 if kind == "kl" else -np.inf))


@pytest.mark.parametrize("spelling", LOOKALIKES)
def test_lookalike_is_dropped(spelling):
    structure = recognize(spelling)
    assert (len(structure.dropped), structure.ball, structure.linear_constraint_count) == (
        1,
        None,
        0,
    )
    assert np.isinf([structure.lower, structure.upper]).all()


def test_second_ball_is_dropped():
    structure = recognize(lambda w: [cp.norm(w) <= 0.5, cp.norm1(w) <= 1.5])
    assert structure.ball.kind == "l2"
    assert [description[:5] for description in structure.dropped] == ["norm1"]


def test_equalities_give_fixed_weights_rows_and_unit_sum():
    structure = recognize(
        lambda w: [cp.var(w) <= 1, 2 * w[1] == 0.5, MATRIX @ w == [1, 2], 3 * ONES @ w == 3],
        sums_to_one=False,
    )
    assert (structure.sums_to_one, structure.dropped) == (True, ())
    assert structure.lower[1] == structure.upper[1] == 0.25
    assert np.array_equal(np.c_[structure.A_eq, structure.b_eq], np.c_[MATRIX, [1, 2]])


def test_other_sum_is_a_linear_constraint():
    structure = recognize(lambda w: [cp.sum(w) == 2, cp.sum(w) <= 1], sums_to_one=False)
    assert (structure.sums_to_one, structure.linear_constraint_count) == (False, 2)


def test_zero_reference_fixes_weight_at_zero():
    structure = recognize(lambda w: [cp.sum(cp.rel_entr(w, [0, 0.5, 0.5])) <= 0.1], n=3)
    assert structure.upper.tolist() == [0, np.inf, np.inf]


@pytest.mark.parametrize(
    "spelling", [lambda w: [cp.diff(w) >= 0], lambda w: [w <= np.arange(w.size) @ w]]
)
def test_quadratic_number_of_coefficients_is_dropped(spelling):
    structure = recognize(spelling, n=100_000)
    assert (len(structure.dropped), structure.linear_constraint_count) == (1, 0)


@pytest.mark.parametrize("sums_to_one", [True, False])
def test_random_combinations_agree_with_cvxpy(sums_to_one):
    rng = np.random.default_rng(1)
    spellings = UPPER_BOUND_SPELLINGS[:-1] + INTERVAL_SPELLINGS + LINEAR_SPELLINGS + LOOKALIKES[4:]
    spellings += [spelling for _, spelling in BALL_SPELLINGS]
    outcomes = []
    for _ in range(150):
        weights = cp.Variable(N)
        selected = rng.choice(len(spellings), rng.integers(1, 4))
        constraints = [each for index in selected for each in spellings[index](weights)]
        structure = recognize_structure(constraints, weights, sums_to_one)
        for noise in rng.normal(size=(12, N)) * np.geomspace(0.01, 0.2, 12)[:, None]:
            weights.value = CENTER + noise - (noise.mean() if sums_to_one else 0)
            with np.errstate(all="ignore"):
                expected = all(np.all(each.violation() <= 0) for each in constraints)
            actual = is_feasible(structure, weights.value)
            assert actual >= expected if structure.dropped else actual == expected, constraints
            outcomes.append(expected)
    assert 0.2 < np.mean(outcomes) < 0.8
