"""The leave-one-out bound, (|V_e| + |Z|) / n, on inputs with known answers."""

import numpy as np
import pytest

import hullopt as ho
from tests.karch.datasets import compute_signed_distances, make_1d_classes, select_polyhedra


def fit_classifier(X, y, **options):
    return ho.KArchClassifier(**{"n_hulls": 300, "random_state": 0} | options).fit(X, y)


@pytest.mark.parametrize(
    ("classes", "vertices", "uncovered"),
    [
        pytest.param({"a": [0, 1, 2, 3], "b": [7, 8, 9]}, [3, 7], [], id="separated"),
        pytest.param({"a": [0, 3, 3, 3], "b": [7, 7, 9]}, [3, 7], [], id="duplicates"),
        pytest.param({"a": [-1, -0.0, 0], "b": [7, 9]}, [0, 7], [], id="signed zeros"),
        pytest.param({"a": [0, 1, 2, 7, 8, 9], "b": [4, 5]}, [0, 2, 7, 9, 4, 5], [], id="split"),
        pytest.param({"a": [0, 1, 2, 5], "b": [5, 7, 8]}, [2, 7], [5, 5], id="row in both classes"),
        pytest.param({"a": [0, 1, 2, 5], "b": [5]}, [2], [5, 5], id="no exclusive region"),
    ],
)
@pytest.mark.parametrize("shift", [0, 1e9])
def test_loo_bound_matches_known_answers_in_1d(classes, vertices, uncovered, shift):
    X, y = make_1d_classes(**classes)
    classifier = fit_classifier(X + shift if shift else X, y)
    assert X[classifier.effective_vertices_, 0].tolist() == vertices
    assert X[classifier.uncovered_, 0].tolist() == uncovered
    assert classifier.loo_bound_ == (len(vertices) + len(uncovered)) / len(X)


def test_rows_outside_all_subsets_are_uncovered():
    classifier = fit_classifier(*make_1d_classes(a=[0, 1, 2, 8, 9, 10], b=[4, 5, 6]), n_hulls=1)
    assert classifier.loo_bound_ == (2 + 2 + 3) / 9


def test_noise_is_uncovered():
    X, y = make_1d_classes(a=range(20), b=[*range(30, 50), 9.5])
    classifier = fit_classifier(X, y, noise_threshold=0.1)
    assert X[classifier.uncovered_, 0].tolist() == [9.5]
    assert classifier.loo_bound_ == (2 + 1) / 41


def test_vertex_in_another_polyhedron_is_not_effective():
    # The negative in the concave corner of an L splits it into two subsets with a common vertex.
    arm = np.array([[1, 0], [3, -0.1], [4, 0]])
    X, y = np.vstack([[0, 0], arm, arm[:, ::-1], [1, 1]]), ["L"] * 7 + ["negative"]
    classifier = fit_classifier(X, y)
    arms = select_polyhedra(classifier, "L")
    assert sorted(each.members.tolist() for each in arms) == [[0, 1, 2, 3], [0, 4, 5, 6]]
    assert [compute_signed_distances(each, X[:1])[0] for each in arms] == pytest.approx([0, 0])
    assert np.flatnonzero(classifier.effective_vertices_).tolist() == [1, 3, 4, 6, 7]
    assert classifier.loo_bound_ == 5 / 8
