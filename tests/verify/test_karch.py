from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import hullopt as ho
from tests.karch.datasets import make_1d_classes, make_blobs, select_polyhedra

X, Y = make_blobs()
QUERIES = 1.5 * make_blobs(12, seed=1)[0]


def fit_classifier(rows=X, labels=Y, **options):
    return ho.KArchClassifier(**{"n_facets": 32, "random_state": 0} | options).fit(rows, labels)


def make_known_model():
    """A triangle in the quadrant x, y <= 1, and a point in the half-plane x >= 9."""
    rows, labels = np.array([[0.0, 0], [1, 0], [0, 1], [9, 9]]), np.array([0, 0, 0, 1])
    classifier = fit_classifier(rows, labels)
    classifier.polyhedra_ = [
        ho.Polyhedron(0, np.eye(2), np.array([1.0, 1]), np.arange(3), True),
        ho.Polyhedron(1, -np.eye(2)[[0, 0]], np.array([-9.0, -9]), np.array([3]), True),
    ]
    classifier.effective_vertices_, classifier.loo_bound_ = np.arange(4) > 0, 0.75
    return classifier, rows, labels


@pytest.mark.parametrize("solver", [None, "CLARABEL"])
def test_distances_and_gaps_match_known_answers(solver):
    report = ho.verify_karch(*make_known_model(), [[4, 5], [0.25, 0.25]], solver=solver)
    assert (report.ok, report.n_facets) == (True, 2)
    np.testing.assert_allclose(report.approximate, [[4, 5], [-0.75, 8.75]])
    np.testing.assert_allclose(report.to_polyhedron, [[5, 5], [0, 8.75]])
    np.testing.assert_allclose(report.to_hull**2, [[32, 41], [0, 2 * 8.75**2]])
    np.testing.assert_allclose(report.polyhedron_gap[:, 0], [1, 0])
    np.testing.assert_allclose(report.hull_gap[:, 0], [32**0.5 - 5, 0])


def test_disagreement_matches_known_answer():
    # Eq. 1 predicts class 0 for all four; the polyhedra 0, a tie, 1, 1; the hulls 0, 0, 0, 1.
    report = ho.verify_karch(*make_known_model(), [[0, 0], [4, 5], [4.5, 4.9], [4.9, 4.9]])
    assert (report.ok, report.polyhedron_disagreement, report.hull_disagreement) == (
        True,
        0.5,
        0.25,
    )


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda rows: rows, id="plain"),
        pytest.param(lambda rows: rows + 1e9, id="shifted"),
        pytest.param(lambda rows: rows * 1e-20, id="tiny"),
        pytest.param(lambda rows: np.vstack([rows[:1] * 1e9, rows[1:]]), id="outlier"),
        pytest.param(lambda rows: rows * [1e-4, 1, 1, 1e4], id="unequal columns"),
        pytest.param(lambda rows: np.round(rows / 2), id="duplicates across classes"),
        pytest.param(lambda rows: rows[:, [0, 1, 0, 1]], id="flat"),
        pytest.param(lambda rows: rows.astype(np.float32) + 100, id="float32"),
    ],
)
@pytest.mark.parametrize("n_facets", [2, 64])
def test_verify_karch_accepts_valid_models(change, n_facets):
    rows = change(X)
    report = ho.verify_karch(fit_classifier(rows, n_facets=n_facets), rows, Y, change(QUERIES))
    assert (report.failed, report.n_facets) == ([], n_facets)


def test_noise_is_excluded_from_negatives():
    rows, labels = make_1d_classes(a=range(20), b=[*range(30, 50), 9.5])
    classifier = fit_classifier(rows, labels, n_facets=256, n_hulls=300, noise_threshold=0.1)
    assert ho.verify_karch(classifier, rows, labels, rows).ok
    classifier.noisy_[:] = False
    assert ho.verify_karch(classifier, rows, labels, rows).failed == ["rivals are outside"]


def test_only_non_exclusive_polyhedron_may_contain_negatives():
    rows, labels = make_1d_classes(a=[0, 1, 2], b=[1])
    classifier = fit_classifier(rows, labels)
    assert ho.verify_karch(classifier, rows, labels, rows).ok
    classifier.polyhedra_ = [replace(each, exclusive=True) for each in classifier.polyhedra_]
    assert "rivals are outside" in ho.verify_karch(classifier, rows, labels, rows).failed


def test_search_on_tables_with_text_labels_passes():
    table, queries = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, QUERIES))
    labels = pd.Series(["ash", "elm", "oak"]).iloc[Y]
    search = ho.KArchSearch([8, 16], n_trials=1, random_state=0).fit(table, labels)
    report = ho.verify_karch(search, table, labels, queries)
    assert (report.ok, report.n_facets) == (True, search.n_facets_)
    assert report.to_hull.shape == (len(queries), len(search.best_estimator_.polyhedra_))


def shift_one_offset(polyhedron, step):
    return {"offsets": polyhedron.offsets + step * (np.arange(len(polyhedron.offsets)) == 3)}


@pytest.mark.parametrize(
    ("corrupt", "check"),
    [
        (lambda p: shift_one_offset(p, -1e-9), "members are inside"),
        (lambda p: shift_one_offset(p, 1e-9), "offsets touch a member"),
        (lambda p: shift_one_offset(p, np.nan), "members are inside"),
        (lambda p: {"offsets": p.offsets + 1}, "rivals are outside"),
        (lambda p: {"offsets": p.offsets - 1}, "to polyhedron <= to hull"),
        (lambda p: {"directions": -p.directions}, "members are inside"),
        (lambda p: {"directions": 2 * p.directions, "offsets": 2 * p.offsets}, "length one"),
        (lambda p: {"directions": 2 * p.directions, "offsets": 2 * p.offsets}, "Eq. 1 <="),
        (lambda p: {"offsets": p.offsets + np.inf}, "offsets touch a member"),
        (lambda p: {"members": p.members[:0]}, "offsets touch a member"),
        (lambda p: {"label": 2}, "members have its label"),
        (lambda p: {"members": np.append(p.members, 1)}, "members have its label"),
        (lambda p: {"members": p.members[:1]}, "offsets touch a member"),
    ],
)
def test_corrupt_polyhedron_fails(corrupt, check):
    classifier = fit_classifier()
    classifier.polyhedra_[0] = replace(
        classifier.polyhedra_[0], **corrupt(classifier.polyhedra_[0])
    )
    report = ho.verify_karch(classifier, X, Y, QUERIES)
    assert not report.ok
    assert any(check in line and "FAILED" in line for line in str(report).splitlines())


def test_empty_polyhedron_is_reported_without_raising():
    classifier, rows, labels = make_known_model()
    opposed = {"directions": np.array([[1.0, 0], [-1, 0]]), "offsets": np.array([-1.0, -1])}
    classifier.polyhedra_[0] = replace(classifier.polyhedra_[0], **opposed)
    report = ho.verify_karch(classifier, rows, labels, [[4, 5]])
    assert np.isnan(report.to_polyhedron).tolist() == [[True, False]]
    assert "Eq. 1 <= to polyhedron" in report.failed


def test_missing_class_fails():
    classifier = fit_classifier()
    classifier.polyhedra_ = [each for each in classifier.polyhedra_ if each.label != 1]
    assert "classes have a polyhedron" in ho.verify_karch(classifier, X, Y, QUERIES).failed


def test_marking_every_row_as_noise_fails():
    classifier = fit_classifier()
    classifier.noisy_[:] = True
    assert not ho.verify_karch(classifier, X, Y, QUERIES).ok


def test_wrong_hull_distances_fail():
    class Biased(ho.KArchClassifier):
        def hull_distances(self, X):
            return super().hull_distances(X) + 1e-9

    report = ho.verify_karch(Biased(32, random_state=0).fit(X, Y), X, Y, QUERIES)
    assert report.failed == ["hull_distances are Eq. 1"]


def test_model_cut_to_one_row_polyhedra_fails():
    rows, labels = load_iris(return_X_y=True)
    classifier = fit_classifier(rows, labels)
    first_polyhedra = [select_polyhedra(classifier, label)[0] for label in range(3)]
    classifier.polyhedra_ = [
        replace(each, members=each.members[:1], offsets=each.directions @ rows[each.members[0]])
        for each in first_polyhedra
    ]
    assert set(ho.verify_karch(classifier, rows, labels, rows[::10]).failed) >= {
        "coverage matches uncovered_",
        "loo_bound_ matches",
        "predict labels covered rows",
    }


def test_missing_polyhedron_fails_coverage():
    classifier = fit_classifier()
    del classifier.polyhedra_[1]
    assert "coverage matches uncovered_" in ho.verify_karch(classifier, X, Y, QUERIES).failed


@pytest.mark.parametrize(
    ("attribute", "check"),
    [("uncovered_", "coverage matches uncovered_"), ("effective_vertices_", "effective vertices")],
)
@pytest.mark.parametrize("value", [False, True])
def test_one_flipped_mask_entry_fails(attribute, check, value):
    classifier = fit_classifier(n_hulls=3)
    mask = getattr(classifier, attribute)
    mask[np.argmax(mask != value)] = value
    classifier.loo_bound_ = np.mean(classifier.effective_vertices_ | classifier.uncovered_)
    assert any(check in name for name in ho.verify_karch(classifier, X, Y, QUERIES).failed)


@pytest.mark.parametrize("error", [-1 / len(X), 1 / len(X), np.nan])
def test_wrong_loo_bound_fails(error):
    search = ho.KArchSearch([16], n_trials=1, random_state=0).fit(X, Y)
    search.loo_bound_ += error
    assert ho.verify_karch(search, X, Y, QUERIES).failed == ["loo_bound_ matches"]


def test_one_wrong_prediction_fails():
    class Mispredicting(ho.KArchClassifier):
        def predict(self, X):
            return (super().predict(X) + (X[:, 0] == QUERIES[3, 0])) % 3

    report = ho.verify_karch(Mispredicting(32, random_state=0).fit(X, Y), X, Y, QUERIES)
    assert report.failed == ["predict minimizes Eq. 1"]
    assert report.checks["predict minimizes Eq. 1"] == (len(QUERIES) - 1, len(QUERIES))


def test_report_prints_as_table():
    report = ho.verify_karch(*make_known_model(), [[4, 5]])
    heading, *lines = str(report).splitlines()
    assert heading == "K-ARCH, K = 2, 2 polyhedra, 1 queries: ok"
    assert "members are inside 4 of 4 passed" in [" ".join(line.split()) for line in lines]
    assert repr(report) == str(report)


def test_invalid_input_is_rejected():
    classifier = fit_classifier()
    with pytest.raises(NotFittedError):
        ho.verify_karch(ho.KArchClassifier(), X, Y, QUERIES)
    with pytest.raises(ho.InputError, match="the last step"):
        ho.verify_karch(make_pipeline(classifier), X, Y, QUERIES)
    with pytest.raises(ho.InputError, match="fitted on 120 rows"):
        ho.verify_karch(classifier, X[:50], Y[:50], QUERIES)
    with pytest.raises(ho.InputError, match="3 features"):
        ho.verify_karch(classifier, X, Y, QUERIES[:, :3])
    with pytest.raises(ho.SolverError, match="not installed"):
        ho.verify_karch(classifier, X, Y, QUERIES, solver="none such")
