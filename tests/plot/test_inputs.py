"""Tables, series and prepared hulls give the same figure as arrays."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

import hullopt as ho

X, y = make_blobs(20, centers=[[0, 0], [7, 3]], random_state=0)
U, V = X[y == 0], X[y == 1]
LABELS = np.array(["cat", "dog"])[y]
SOLID = np.random.default_rng(0).normal(size=(10, 3))
LIBRARIES = {
    "pandas": (pd.DataFrame, pd.Series),
    "polars": (pl.DataFrame, pl.Series),
    "pyarrow": (pa.table, pa.array),
}


def create_frame(library, values, names="abc"):
    return LIBRARIES[library][0](dict(zip(names, values.T, strict=False)))


def draw_figure(name, convert_table, convert_labels):
    if name in ("polyhedra", "decision_regions"):
        table, labels = convert_table(X), convert_labels(LABELS)
        classifier = ho.KArchClassifier(8, random_state=0).fit(table, labels)
        return getattr(ho.plot, name)(classifier, table, labels)
    sets = {"hull": [U], "support_function": [U], "separation_3d": [SOLID, SOLID + 5]}
    return getattr(ho.plot, name)(*map(convert_table, sets.get(name, [U, V])))


def assert_same_figure(actual, expected):
    for kind, getter in (("lines", "get_xydata"), ("patches", "get_xy")):
        for first, second in zip(getattr(actual, kind), getattr(expected, kind), strict=True):
            assert (first.get_gid(), first.get_label()) == (second.get_gid(), second.get_label())
            assert_allclose(getattr(first, getter)(), getattr(second, getter)(), atol=1e-12)
    assert_allclose(actual.viewLim, expected.viewLim)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "name",
    [
        *("hull", "closest_pair", "projection", "separation_3d", "support_function"),
        *("polyhedra", "decision_regions"),
    ],
)
def test_tables_match_arrays_and_label_the_axes(name, library):
    ax = draw_figure(name, lambda values: create_frame(library, values), LIBRARIES[library][1])
    assert_same_figure(ax, draw_figure(name, np.asarray, np.asarray))
    if name != "support_function":
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


@pytest.mark.parametrize("library", LIBRARIES)
def test_different_column_names_are_rejected(library):
    first, second = create_frame(library, X), create_frame(library, X, "ba")
    classifier = ho.KArchClassifier(8, random_state=0).fit(first, y)
    for function, *arguments in [
        (ho.plot.closest_pair, first, second),
        (ho.plot.projection, first, second),
        (ho.plot.separation_3d, create_frame(library, SOLID), create_frame(library, SOLID, "bac")),
        (ho.plot.polyhedra, classifier, second, y),
        (ho.plot.decision_regions, classifier, second, y),
    ]:
        with pytest.raises(ho.InputError, match="order"):
            function(*arguments)


@pytest.mark.parametrize("library", LIBRARIES)
def test_set_labels_accept_series(library):
    ax = ho.plot.closest_pair(U, V, labels=LIBRARIES[library][1](["cat", "dog"]))
    assert ax.get_legend_handles_labels()[1][:2] == ["cat", "dog"]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_missing_class_labels_are_rejected(missing):
    with pytest.raises(ho.InputError, match="missing label"):
        ho.plot.decision_regions(ho.SVDD().fit(X), X, np.array([missing, *y[1:]], object))


@pytest.mark.parametrize(
    ("name", "queries", "sets"),
    [
        ("hull", [], [U]),
        ("support_function", [], [U]),
        ("projection", [V], [U]),
        ("closest_pair", [], [U, V]),
    ],
)
def test_prepared_hull_matches_points_and_hull(name, queries, sets):
    function, hull = getattr(ho.plot, name), ho.Reduced(0.3)
    prepared = [ho.PreparedHull(points, hull) for points in sets]
    assert_same_figure(function(*queries, *prepared), function(*queries, *sets, hull))


def test_unknown_column_error_lists_the_closest_names():
    table = create_frame("pandas", SOLID, ["mass (g)", "length (cm)", "width (cm)"])
    with pytest.raises(ho.InputError, match=r"closest names are \['length \(cm\)'"):
        ho.plot.hull(table, columns=["length", "width"])
