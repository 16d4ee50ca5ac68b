import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_array_equal
from scipy.spatial import ConvexHull, HalfspaceIntersection
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullopt as ho
from hullopt.plot.grid import classify_grid
from hullopt.plot.polygons import clip_window
from tests.plot.inspection import (
    assert_same_points,
    find_artists,
    get_legend_labels,
    get_limits,
    get_line_data,
)

X, y = make_moons(120, noise=0.25, random_state=0)
WINDOW = np.array([[-2.0, -2], [2, 2]])


def fit_karch(n_facets=32, **parameters):
    return ho.KArchClassifier(n_facets, random_state=0, **parameters).fit(X, y)


def contains_points(region, points):
    polygons = region.get_paths()[0].to_polygons()
    return sum(Path(polygon).contains_points(points) for polygon in polygons) % 2 == 1


def test_clipping_agrees_with_qhull(rng):
    angles, offsets = rng.uniform(0, 2 * np.pi, 300), rng.uniform(1, 1.01, 300)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    actual = HalfspaceIntersection(np.column_stack([normals, -offsets]), np.zeros(2)).intersections
    assert_same_points(clip_window(normals, offsets, WINDOW), actual[ConvexHull(actual).vertices])


@pytest.mark.parametrize("n_facets", [1, 3, 200])
def test_patches_match_polyhedra_within_limits(n_facets, ax, rng):
    model = fit_karch(n_facets)
    ho.plot.polyhedra(model, X, y, ax=ax)
    queries = rng.uniform(*get_limits(ax), size=(2000, 2))
    for patch, each in zip(find_artists(ax, "polyhedron"), model.polyhedra_, strict=True):
        inside = (queries @ each.directions.T <= each.offsets).all(axis=1)
        assert_array_equal(patch.get_path().contains_points(queries), inside)


def test_marked_rows_match_loo_bound(ax):
    model = fit_karch(noise_threshold=0.15)
    ho.plot.polyhedra(model, X, y, ax=ax)
    assert_array_equal(get_line_data(ax, "effective-vertices"), X[model.effective_vertices_])
    assert_array_equal(get_line_data(ax, "noise"), X[model.noisy_])
    lines = (
        find_artists(ax, "effective-vertices")
        + find_artists(ax, "noise")
        + find_artists(ax, "uncovered")
    )
    assert sum(len(line.get_xdata()) for line in lines) == round(model.loo_bound_ * len(X))


@pytest.mark.parametrize("rows", [slice(50), slice(None, None, -1)])
def test_polyhedra_rejects_other_rows(rows):
    with pytest.raises(ho.InputError, match="fitted on"):
        ho.plot.polyhedra(fit_karch(), X[rows], y[rows])


def test_polyhedra_rejects_rescaled_rows():
    with pytest.raises(ho.InputError, match="units"):
        ho.plot.polyhedra(fit_karch(), 10 * X + 100, y)


def test_grid_finds_boundaries_and_seeded_regions_in_few_queries():
    batch_sizes = []

    def classify(points):
        batch_sizes.append(len(points))
        is_isolated = np.linalg.norm(points - [1.06, -1.44], axis=1) < 0.03
        return (points[:, 1] > np.sin(3 * points[:, 0])) + 2 * is_isolated

    actual = classify_grid(classify, WINDOW, 512, np.array([[1.06, -1.44]]))
    assert sum(batch_sizes) < actual.size / 30
    expected = classify(np.indices(actual.shape).reshape(2, -1).T / 128 - 2)
    assert (actual == 2).any()
    assert np.mean(actual.ravel() != expected) < 1e-4


@pytest.mark.parametrize("estimator", [ho.KArchClassifier(random_state=0), ho.SVDD()])
def test_regions_agree_with_predict(estimator, ax, rng):
    ho.plot.decision_regions(estimator.fit(X, y), X, ax=ax)
    queries = rng.uniform(*get_limits(ax), size=(2000, 2))
    labels = getattr(estimator, "classes_", [1, -1])
    for index, (region, label) in enumerate(zip(find_artists(ax, "region"), labels, strict=True)):
        assert (
            np.mean(contains_points(region, queries) == (estimator.predict(queries) == label))
            > 0.995
        )
        assert_array_equal(get_line_data(ax, "points", index), X[estimator.predict(X) == label])


@pytest.mark.filterwarnings("error")
def test_regions_accept_pipeline_with_table_and_text_labels(ax):
    table = pd.DataFrame(X * [1, 1000], columns=["$a_$", "_b"])
    names = pd.Series(y).map({0: "$5_$", 1: "_x"}).astype("category")
    model = make_pipeline(StandardScaler(), ho.KArchClassifier(16)).fit(table, names)
    ho.plot.decision_regions(model, table, names, ax=ax).figure.draw_without_rendering()
    assert get_legend_labels(ax) == [r"\$5_\$", "_x"]
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_aspect()) == (r"\$a_\$", "_b", "auto")


def test_detector_inliers_are_distinct_from_class_one(ax):
    ho.plot.decision_regions(ho.SVDD().fit(X), X, y, ax=ax)
    assert get_legend_labels(ax) == ["inlier", "outlier", "0", "1"]
    assert_array_equal(get_line_data(ax, "points", 3), X[y == 1])


def test_unsuitable_estimators_are_rejected():
    with pytest.raises(NotFittedError):
        ho.plot.decision_regions(ho.KArchClassifier(), X)
    with pytest.raises(ho.InputError, match="classifier or outlier detector"):
        ho.plot.decision_regions(LinearRegression().fit(X, y), X)
    with pytest.raises(ho.InputError, match="two columns"):
        ho.plot.decision_regions(make_pipeline(StandardScaler(), ho.SVDD()).fit(X[:, :1]), X)


def test_model_selection_sorts_results_by_k(ax):
    search = ho.KArchSearch([32, 2, 8], 1, random_state=0).fit(X, y)
    ho.plot.model_selection(search, test_error=[0.3, 0.1, 0.2], ax=ax)
    for index, column in enumerate(["loo_bound", "train_error"]):
        assert_array_equal(
            get_line_data(ax, "curve", index)[:, 1], search.results_[column][[1, 2, 0]]
        )
    assert get_line_data(ax, "curve", 2).tolist() == [[2, 0.1], [8, 0.2], [32, 0.3]]
    assert get_line_data(ax, "chosen")[0, 0] == search.n_facets_
    with pytest.raises(ho.InputError, match="for each K"):
        ho.plot.model_selection(search, test_error=[0.1])
