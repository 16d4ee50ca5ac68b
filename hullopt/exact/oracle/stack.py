"""Frank–Wolfe projection for a stack of small hulls that share one oracle."""

import numpy as np

from hullopt.arrays import compute_row_norms
from hullopt.exact.algorithms.frank_wolfe import FrankWolfe
from hullopt.exact.numerics.tolerances import ITERATIVE_GAP_RTOL, compute_inner_product_rtol
from hullopt.exact.oracle.oracles import Oracle
from hullopt.parallel import raise_if_canceled

_MAX_ITER = 400
_PROBE_COUNT = 16


def solve_oracle_stack(rows: np.ndarray, oracle: Oracle) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance from the origin to each hull, and whether its gap is accepted.

    `rows` is (m, k, d), and the weights of `oracle` sum to one.
    """
    m, k, d = rows.shape
    if d > k:
        rows = np.linalg.qr(rows.mT, mode="r").mT
    scores = np.random.default_rng(0).standard_normal((_PROBE_COUNT, k))
    probes, _ = oracle.maximize(np.vstack([scores, -scores]), np.zeros((2 * _PROBE_COUNT, 3)))
    centers = probes.mean(axis=0) @ rows
    rows = rows - centers[:, None]
    radii, max_weight_norm = compute_row_norms(rows).max(axis=1), np.abs(probes).sum(axis=1).max()
    rtol = compute_inner_product_rtol(k) + compute_inner_product_rtol(d)
    errors = 2 * rtol * max_weight_norm * (radii + compute_row_norms(centers))
    tolerances = ITERATIVE_GAP_RTOL * radii / 2 + errors

    method = FrankWolfe(-centers, np.ones(rows.shape[2]), tolerances, np.full(m, np.inf))
    states = np.zeros((m, 3))
    for _ in range(_MAX_ITER):
        if len(active := method.active) == 0:
            break
        raise_if_canceled()
        active_rows, active_states = rows[active], states[active]
        weights, gaps = oracle.maximize(np.matvec(active_rows, method.directions), active_states)
        states[active] = active_states
        method.add_support_points(np.vecmat(weights, active_rows), gaps)
    mixture = method.hull.weights / method.hull.weights.sum(axis=1, keepdims=True)
    upper = compute_row_norms(np.vecmat(mixture, method.hull.vertices) + centers)
    return np.where(method.lower > errors, upper, 0), upper - method.lower <= 2 * tolerances
