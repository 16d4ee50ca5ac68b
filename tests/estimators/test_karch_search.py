import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hullopt as ho
from tests.karch.datasets import make_1d_classes, make_blobs

X, Y = make_blobs()
GRID = [64, 2, 16]
OPTIONS = {"n_hulls": 7, "noise_threshold": 0.1, "directions": "grid", "order": "uncovered"}


@pytest.fixture(scope="module", params=[{}, OPTIONS], ids=["defaults", "options"])
def search(request):
    return ho.KArchSearch(GRID, n_trials=3, random_state=0, **request.param).fit(X, Y)


def test_smallest_bound_is_selected(search):
    table = pd.DataFrame(search.results_)
    best = table.sort_values(["loo_bound", "n_facets"]).iloc[0]
    assert table.n_facets.tolist() == GRID
    assert table.loo_bound.nunique() > 1
    assert search.n_facets_ == search.best_estimator_.n_facets == best.n_facets
    assert search.loo_bound_ == search.best_estimator_.loo_bound_ == best.loo_bound
    assert search.best_estimator_.random_state == best.random_state


def test_results_are_reproducible_from_their_seeds(search):
    for row in pd.DataFrame(search.results_).itertuples():
        model = clone(search.best_estimator_)
        model.set_params(n_facets=row.n_facets, random_state=row.random_state).fit(X, Y)
        assert row.loo_bound == model.loo_bound_ == (row.n_vertices + row.n_uncovered) / len(X)
        assert row.n_vertices == model.effective_vertices_.sum()
        assert row.train_error == pytest.approx(1 - model.score(X, Y))


@pytest.mark.parametrize("method", ["predict", "decision_function", "hull_distances"])
def test_methods_delegate_to_best_estimator(search, method):
    queries, _ = make_blobs(seed=1)
    expected = getattr(search.best_estimator_, method)(queries)
    np.testing.assert_array_equal(getattr(search, method)(queries), expected)


def test_n_jobs_does_not_change_results(search):
    threaded = clone(search).set_params(n_jobs=2).fit(X, Y)
    np.testing.assert_equal(threaded.results_, search.results_)


def test_more_trials_lower_the_bound():
    single_bounds = (
        ho.KArchSearch([8] * 15, n_trials=1, random_state=0).fit(X, Y).results_["loo_bound"]
    )
    best = ho.KArchSearch([8], n_trials=30, random_state=1).fit(X, Y).loo_bound_
    assert best < np.quantile(single_bounds, 0.25)


def test_tie_selects_smallest_n_facets():
    search = ho.KArchSearch([8, 2, 4], n_trials=1).fit(*make_1d_classes(a=[0, 1], b=[3, 4]))
    assert search.results_["loo_bound"].tolist() == [0.5] * 3
    assert search.n_facets_ == 2


def test_paper_grid_has_documented_values():
    search = ho.KArchSearch("paper", n_trials=1, n_hulls=1, directions="grid", random_state=0)
    search.fit(*make_1d_classes(a=[0, 1], b=[3, 4], c=[6, 7]))
    assert search.results_["n_facets"].tolist() == [2 * n_p**2 for n_p in range(1, 51)]


def test_best_estimator_receives_column_names_and_text_labels():
    table, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["oak", "ash", "elm"])[Y]
    search = ho.KArchSearch(np.array([32]), n_trials=1, random_state=0).fit(table, labels)
    assert search.best_estimator_.feature_names_in_.tolist() == list("abcd")
    assert search.score(table, labels) > 0.9


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_shows_progress(capsys, verbose):
    ho.KArchSearch([2, 4], n_trials=1, verbose=verbose).fit(X, Y)
    assert ("100%" in capsys.readouterr().err) is verbose


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_facets": 16}, "list the values"),
        ({"n_facets": []}, "list the values"),
        ({"n_facets": "auto"}, "list the values"),
        ({"n_facets": [8, 0]}, "n_facets must be"),
        ({"n_facets": [8, 10**10]}, "memory"),
        ({"n_trials": 0}, "n_trials"),
        ({"n_hulls": 0}, "n_hulls"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_parameters_are_rejected(options, message):
    with pytest.raises(ho.InputError, match=message):
        ho.KArchSearch(**options).fit(X, Y)
