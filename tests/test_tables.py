"""The input formats that functions and models accept, and the errors for invalid input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import hullopt as ho
from tests.exact.oracles import U, V, assert_close
from tests.user_hulls import NormBall

FUNCTIONS = {
    "closest_pair": lambda A, B: ho.closest_pair(A, B).points,
    "max_margin": lambda A, B: ho.max_margin(A, B, ho.Flexible(1.2)).w,
    "project": lambda A, B: ho.project(A, B, ho.Affine()).nearest,
    "distance": lambda A, B: ho.distance(A, B, NormBall()),
    "contains": lambda A, B: ho.contains(A, B, tol=1.5).astype(float),
    "support": ho.support,
    "enclosing": lambda A, B: ho.enclosing_ball(A).center + ho.enclosing_ellipsoid(B).center,
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)

FORMATS = {
    "array": np.array,
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "float32": np.float32,
    "object": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "DataFrame": lambda X: pd.DataFrame(X, columns=["x", "y"]),
    "polars": lambda X: pl.DataFrame({"x": X[:, 0].astype(int), "y": np.float32(X[:, 1])}),
    "pyarrow": lambda X: pa.table({"x": X[:, 0].astype(int), "y": np.float32(X[:, 1])}),
    "nullable": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "Float32"}),
}


@every_function
@pytest.mark.parametrize("input_format", FORMATS)
def test_input_formats_give_same_result_and_are_not_modified(function, input_format):
    first, second = FORMATS[input_format](U.copy()), FORMATS[input_format](V.copy())
    result = function(first, second)
    assert result.dtype == np.float64
    assert_close(result, function(U, V))
    assert np.array_equal([np.asarray(first, float), np.asarray(second, float)], [U, V])


@every_function
@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        ([[0, 1], [np.nan, 2]], "nan at row 1, column 0"),
        ([[0, np.inf]], "inf at row 0, column 1"),
        ([[1e200, 0]], "rescale"),
        (np.empty((0, 2)), "empty"),
        ([[0, 1], [2]], "equal length"),
        ([["a", "b"]], "real numbers"),
        ([[1j, 0]], "real numbers"),
        (np.zeros((2, 2, 2)), "2-D"),
        (csr_array(U), "toarray"),
        (np.ma.masked_equal(U, 2), "masked"),
        (pd.DataFrame([[1, None]], dtype="Int64"), "missing|nan"),
    ],
)
def test_invalid_input_raises_with_cause(function, invalid, message):
    for arguments in ((invalid, V), (U, invalid)):
        with pytest.raises(ho.InputError, match=message):
            function(*arguments)


@pytest.mark.parametrize(
    "function", [ho.closest_pair, ho.distance, ho.support, ho.models.svm_h1, ho.models.svm_h2]
)
def test_both_sets_need_the_same_columns(function):
    with pytest.raises(ho.InputError, match="columns"):
        function(U, np.ones((3, 3)))
    with pytest.raises(ho.InputError, match=r"reshape\(-1, 1\)"):
        function(U, [1, 2, 3])
    table = pd.DataFrame(U, columns=["x", "y"])
    with pytest.raises(ho.InputError, match="different orders"):
        function(table, table[["y", "x"]])


def test_series_index_must_match_column_names():
    table = pd.DataFrame({"a": [0, 1, 0], "b": [0, 0, 100]})
    assert ho.distance(pd.Series({"a": 0, "b": 50}), table) == 0
    assert ho.distance(pd.Series([0, 50]), table) == 0
    for query in (pd.Series({"b": 50, "a": 0}), pd.DataFrame({"b": [50], "c": [0]})):
        with pytest.raises(ho.InputError, match="'b' is at 0 in one and at 1"):
            ho.distance(query, table)


def test_duplicate_column_names_must_match():
    table = pd.DataFrame(np.eye(4), columns=list("abab"))
    assert not ho.distance(table, table).any()
    with pytest.raises(ho.InputError, match="different orders"):
        ho.distance(table, table.set_axis(list("baab"), axis=1))


def test_one_query_gives_scalars():
    assert type(ho.distance([1, 1], U)) is type(ho.support([1, 1], U)) is float
    assert ho.contains([1, 1], U) is False
    result = ho.project([1, 1], U)
    assert (result.nearest.shape, type(result.certificate.lower)) == ((2,), float)
    assert ho.distance([[1, 1]], U).shape == (1,)


def test_contains_uses_float32_tolerance_for_dataframe():
    segment = pd.DataFrame([[0, 0], [0.3, 0.7]], dtype=np.float32)
    assert ho.contains([0.15, 0.35], segment)
    assert not ho.contains([0.15, 0.35], segment.astype(float))


@pytest.mark.parametrize("option", [{"tol": -1}, {"tol": np.nan}, {"n_jobs": 0}, {"n_jobs": 1.5}])
def test_invalid_option_raises_with_its_name(option):
    with pytest.raises(ho.InputError, match=next(iter(option))):
        ho.contains(U, V, **option)


TABLE_TYPES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
every_table_type = pytest.mark.parametrize("make_table", TABLE_TYPES.values(), ids=TABLE_TYPES)
COLLINEAR = np.float32([[0.1, 0.9], [0.3, 0.7], [0.8, 0.2]])


@pytest.mark.parametrize(
    "points",
    [
        *(make(dict(zip("ab", COLLINEAR.T, strict=True))) for make in TABLE_TYPES.values()),
        list(COLLINEAR),
        [pd.Series(row) for row in COLLINEAR],
        [pl.Series(row) for row in COLLINEAR],
        [list(row) for row in COLLINEAR],
        list(zip(*COLLINEAR.T, strict=True)),
        np.array([list(row) for row in COLLINEAR], object),
        pd.DataFrame(COLLINEAR, columns=["a", "a"]),
        pd.DataFrame(COLLINEAR).astype("Float32"),
        pd.DataFrame(COLLINEAR).astype("float32[pyarrow]"),
        pd.DataFrame(COLLINEAR).astype(pd.SparseDtype(np.float32)),
    ],
    ids=lambda points: type(points).__name__,
)
def test_float32_precision_is_read_from_every_container(points):
    assert_close(ho.distance([5, 5], points, ho.Affine()), 9 / np.sqrt(2), 1e-6)


@every_table_type
@pytest.mark.parametrize("names", [("B", "A"), ("a", "price"), ("b", "a")])
@pytest.mark.parametrize(
    "function", [ho.distance, ho.support, ho.max_margin, ho.models.projection, ho.models.svm_h1]
)
def test_different_column_names_raise_with_names(make_table, names, function):
    queries = make_table({name: [5.0] for name in names})
    with pytest.raises(ho.InputError) as caught:
        function(queries, pd.DataFrame(U, columns=["a", "b"]))
    assert str(list(names)) in str(caught.value)
    assert "['a', 'b']" in str(caught.value)


@pytest.mark.parametrize(
    "build",
    [
        ho.models.projection,
        ho.models.support,
        lambda query, table: ho.models.reflective_distance(query, table, [9, 9]),
        lambda query, table: ho.models.reflective_distance([9, 9], table, query),
        lambda query, table: ho.models.polyhedron_distance(query, table, [1, 1, 1]),
    ],
)
def test_models_reject_reordered_series(build):
    with pytest.raises(ho.InputError, match="different orders"):
        build(pd.Series({"b": 1, "a": 0}), pd.DataFrame(U, columns=["a", "b"]))


@pytest.mark.parametrize(
    "convert",
    [
        *(
            lambda t, make=make: make({"v": [0.5] * len(t), "t": t})
            for make in TABLE_TYPES.values()
        ),
        lambda t: [[0.5, value] for value in t],
        lambda t: np.array([[0, value] for value in t]),
        lambda t: np.array([[0, value] for value in t], np.uint64),
    ],
)
def test_integers_that_float64_rounds_raise_with_column(convert):
    start = 1_700_000_000_000_000_000
    with pytest.raises(ho.InputError, match=f"Column 1 .*of points holds {start + 100} at row 1"):
        ho.distance(convert([start + 1024]), convert([start, start + 100]))
    assert ho.distance(convert([start + 1024]), convert([start, start + 256])).tolist() == [768]


@every_table_type
def test_temporal_columns_raise(make_table):
    dates = np.array(["2020-01-01", "2020-01-02"], "datetime64[ms]")
    with pytest.raises(ho.InputError, match=r"real numbers|Column 't'"):
        ho.enclosing_ball(make_table({"t": dates, "v": [0.5, 1]}))


def test_128_bit_integer_column_raises_with_its_name():
    points = pl.DataFrame({"v": [0.5, 1], "total": pl.Series([1, 2], dtype=pl.Int128)})
    with pytest.raises(ho.InputError, match="Column 'total' of points has type Int128"):
        ho.enclosing_ball(points)


@every_table_type
@pytest.mark.parametrize("estimator_class", [ho.MaxMarginClassifier, ho.SVDD])
def test_estimators_name_a_temporal_column(make_table, estimator_class):
    dates = np.arange(4).astype("datetime64[ms]")
    with pytest.raises(ho.InputError, match="Column 't' of X has type"):
        estimator_class().fit(make_table({"t": dates, "v": [0.5, 1, 2, 3]}), [0, 0, 1, 1])
