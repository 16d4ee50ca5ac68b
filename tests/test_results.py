import dataclasses
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

import hullopt as ho
from tests.exact.oracles import U, V
from tests.user_hulls import NormBall


@pytest.mark.parametrize(
    "solve",
    [
        lambda: ho.closest_pair(U, V, NormBall()),
        lambda: ho.max_margin(U, V, solver="OSQP"),
        lambda: ho.project(U, V),
        lambda: ho.enclosing_ball(U),
        lambda: ho.enclosing_ellipsoid(U),
    ],
)
def test_results_are_frozen_and_pickle_without_a_model(solve):
    result = solve()
    stored = pickle.dumps(result)
    assert b"cvxpy" not in stored
    assert repr(pickle.loads(stored)) == repr(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.certificate = None


@pytest.mark.parametrize("hull", [ho.Convex(), ho.Flexible(2), ho.Affine(), NormBall()], ids=repr)
def test_weights_are_built_on_first_use_even_after_pickling(hull):
    result = pickle.loads(pickle.dumps(ho.project(U, V, hull)))
    assert "weights" not in vars(result)
    assert isinstance(result.weights, csr_array)
    np.testing.assert_allclose(result.weights @ V, result.nearest, atol=1e-12)


@pytest.mark.parametrize(
    "error",
    [
        ho.NotSeparableError("They intersect.", np.ones(2)),
        ho.CertificationError("Too wide.", 1.0, 2.0),
        ho.SolverError("Missing."),
        ho.InputError("Bad."),
    ],
)
def test_errors_pickle_with_attributes_and_share_base_class(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (repr(copy), repr(vars(copy))) == (repr(error), repr(vars(error)))
    assert isinstance(copy, ho.HullOptError)
    assert isinstance(copy, ValueError) != isinstance(copy, ho.CertificationError)
