"""Estimators on hulls with an offset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

import hullopt as ho
from tests.exact.operations.distances.test_offsets import QUERIES, FreeDisposal, U, V

X, Y = np.vstack([U, V]), np.repeat([1, 0], [len(U), len(V)])
DILATED = ho.Dilated(ho.Convex(), 0.1)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_unequal_radii_shift_the_hyperplane(kernel):
    plain = ho.MaxMarginClassifier(ho.Convex(), kernel).fit(X, Y)
    model = ho.MaxMarginClassifier((DILATED, ho.Dilated(ho.Convex(), 0.3)), kernel).fit(X, Y)
    assert_allclose(model.margins_, plain.margins_ - 0.2)
    assert_allclose(model.decision_function(QUERIES), plain.decision_function(QUERIES) + 0.1)
    assert_allclose(model.dual_coef_.toarray(), plain.dual_coef_.toarray())
    assert model.certificates_[0].lower <= model.margins_[0] <= model.certificates_[0].upper


def test_kernel_tolerance_is_relative_to_the_dilated_margin():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    points = rng.normal(size=(300, 8)) + labels[:, None]
    gram = rbf_kernel(points)
    margin = ho.MaxMarginClassifier(ho.Convex(), "precomputed", tol=1e-8).fit(gram, labels).margins_
    hull = ho.Dilated(ho.Convex(), 0.999 * margin.item())
    model = ho.MaxMarginClassifier(hull, "precomputed").fit(gram, labels)
    assert_allclose(model.margins_, 0.001 * margin, rtol=2e-3)


def test_hyperplane_bisects_points_that_include_offsets():
    model = ho.MaxMarginClassifier((ho.Convex(), FreeDisposal())).fit(X * [1, 1, -1], Y)
    plane = ho.max_margin(U * [1, 1, -1], V * [1, 1, -1], (FreeDisposal(), ho.Convex()))
    assert_allclose(model.decision_function(QUERIES), QUERIES @ plane.w - plane.b, atol=1e-3)
    assert (model.coef_ >= 0).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_neighbors", [None, 3])
def test_nearest_hull_subtracts_the_radius(kernel, n_neighbors):
    plain, dilated = (
        ho.NearestHullClassifier(hull, kernel, n_neighbors).fit(X, Y).hull_distances(QUERIES)
        for hull in (ho.Convex(), ho.Dilated(DILATED, 0.2))
    )
    assert_allclose(dilated, np.maximum(plain - 0.3, 0))


def test_local_hulls_keep_a_users_offset():
    model = ho.NearestHullClassifier(FreeDisposal(), n_neighbors=3).fit(X, Y)
    assert not model.hull_distances([[50, 50, 50]]).any()


def test_radius_can_be_searched():
    search = GridSearchCV(ho.NearestHullClassifier(DILATED), {"hull__radius": [0.5, 1]}, cv=2)
    assert search.fit(X, Y).best_estimator_.hull.radius == 0.5


@pytest.mark.parametrize("estimator", [ho.MaxMarginClassifier, ho.NearestHullClassifier])
def test_kernel_rejects_constraints_on_coordinates(estimator):
    with pytest.raises(ho.InputError, match="feature space does not have"):
        estimator(FreeDisposal(), "rbf").fit(X, Y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_intersection_error_names_the_hull_and_keeps_it(kernel):
    with pytest.raises(ho.NotSeparableError, match=r"Tighten .* Dilated\(.*radius=9") as error:
        ho.MaxMarginClassifier(ho.Dilated(ho.Convex(), 9), kernel).fit(X, Y)
    assert "auto" not in str(error.value)
