import signal
import threading
import time
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score

import hullopt as ho
from hullopt.karch import training
from hullopt.karch.growth import grow_subsets
from hullopt.parallel import raise_if_canceled
from tests.karch.datasets import (
    compute_signed_distances,
    make_1d_classes,
    make_blobs,
    select_polyhedra,
)

X, Y = make_blobs()


def serialize_polyhedra(classifier):
    return [
        (each.label, each.members.tolist(), each.directions.tobytes(), each.offsets.tobytes())
        for each in classifier.polyhedra_
    ]


def make_balance_scale():
    """Return the UCI balance-scale set: the sign of the torque for weights and arms of 1 to 5."""
    rows = np.array(list(product(range(1, 6), repeat=4)))
    return rows, np.sign(rows[:, 0] * rows[:, 1] - rows[:, 2] * rows[:, 3])


def test_distances_match_known_answers():
    classifier = ho.KArchClassifier(random_state=0).fit(*make_1d_classes(a=[0, 1, 9, 10], b=[4, 6]))
    queries = [[0.25], [2], [5], [20]]
    expected = [[-0.25, 3.75], [1, 2], [4, -1], [10, 14]]
    np.testing.assert_allclose(classifier.hull_distances(queries), expected)
    np.testing.assert_allclose(classifier.decision_function(queries), [-4, -1, 5, -4])
    assert classifier.predict(queries).tolist() == ["a", "a", "b", "a"]


@pytest.mark.parametrize("n_facets", [1, 2, 3, 4, 5, 301])
def test_hull_distances_match_reference(n_facets):
    classifier = ho.KArchClassifier(n_facets, 5, random_state=0).fit(X, Y)
    queries, _ = make_blobs(500, seed=1)
    by_class = [
        [compute_signed_distances(each, queries) for each in select_polyhedra(classifier, c)]
        for c in range(3)
    ]
    expected = np.column_stack([np.min(each, axis=0) for each in by_class])
    np.testing.assert_allclose(classifier.hull_distances(queries), expected, atol=1e-13)
    np.testing.assert_allclose(classifier.decision_function(queries), -expected, atol=1e-13)
    np.testing.assert_array_equal(classifier.predict(queries), expected.argmin(axis=1))


def test_polyhedra_use_input_coordinates_and_labels():
    table = pd.DataFrame(100 * X + 5000, columns=list("abcd"))
    labels = np.array(["oak", "ash", "elm"])[Y]
    polyhedra = ho.KArchClassifier(16, random_state=0).fit(table, pd.Series(labels)).polyhedra_
    assert list(dict.fromkeys(each.label for each in polyhedra)) == ["ash", "elm", "oak"]
    for each in polyhedra:
        assert (labels[each.members] == each.label).all()
        projections = table.to_numpy()[each.members] @ each.directions.T
        np.testing.assert_allclose(each.offsets, projections.max(axis=0), rtol=0, atol=1e-9)


@pytest.mark.parametrize("class_count", [2, 7, 40])
def test_covered_training_rows_are_classified_correctly(class_count):
    rows, labels = make_blobs(200, class_count=class_count)
    classifier = ho.KArchClassifier(64, random_state=0).fit(rows, labels)
    covered = ~classifier.uncovered_
    assert covered.mean() > 0.9
    np.testing.assert_array_equal(classifier.predict(rows[covered]), labels[covered])


@pytest.mark.parametrize(
    ("data", "min_accuracy"), [(load_iris(return_X_y=True), 0.92), (make_balance_scale(), 0.83)]
)
def test_accuracy_on_iris_and_balance_scale(data, min_accuracy):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    assert (
        cross_val_score(ho.KArchClassifier(random_state=0), *data, cv=folds).mean() > min_accuracy
    )


def test_splitting_growth_into_calls_does_not_change_model(monkeypatch):
    classifier = ho.KArchClassifier(16, order="uncovered", random_state=0)
    expected = serialize_polyhedra(classifier.fit(X, Y))
    monkeypatch.setattr(training, "_MAX_OPERATIONS_PER_CALL", 1)
    assert serialize_polyhedra(classifier.fit(X, Y)) == expected


@pytest.mark.parametrize("order", ["random", "uncovered"])
def test_interrupt_stops_growth_in_every_worker(monkeypatch, order):
    both_running, calls = threading.Barrier(2, timeout=60), []

    def grow_until_canceled(*arguments):
        calls.append(len(arguments[3]))
        if both_running.wait() == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        with suppress(BaseException):  # like compiled code, this call ignores the cancellation
            for _ in range(6000):
                raise_if_canceled()
                time.sleep(0.01)
        return grow_subsets(*arguments)

    monkeypatch.setattr(training, "_MAX_OPERATIONS_PER_CALL", 1)
    monkeypatch.setattr(training, "grow_subsets", grow_until_canceled)
    classifier = ho.KArchClassifier(200, 200, order=order, random_state=0, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(*make_blobs(600, 2, separation=0))
    assert calls == [1, 1]
    assert not hasattr(classifier, "classes_")


@pytest.mark.parametrize("state", [int, np.random.RandomState])
def test_random_state_determines_model(state):
    first, repeated, other = (
        serialize_polyhedra(ho.KArchClassifier(8, random_state=state(seed)).fit(X, Y))
        for seed in (1, 1, 2)
    )
    assert first == repeated != other


@pytest.mark.parametrize("order", ["random", "uncovered"])
@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 0, 0, 0, 0, 0, 0, 1]], ids=["even", "uneven"])
def test_n_jobs_does_not_change_results(monkeypatch, rng, classes, order):
    labels = np.resize(classes, 9000)
    rows = rng.standard_normal((9000, 4)) + labels[:, None]
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))

    def fit_and_count_threads(n_jobs):
        options = {"noise_threshold": 0.05, "order": order, "random_state": 0, "n_jobs": n_jobs}
        started.clear()
        classifier = ho.KArchClassifier(**options).fit(rows, labels)
        fit_thread_count = len(started)
        distances = classifier.hull_distances(rows)
        assert classifier.noisy_.any()
        return (
            (serialize_polyhedra(classifier), distances.tobytes()),
            fit_thread_count,
            len(started) - fit_thread_count,
        )

    expected, *thread_counts = fit_and_count_threads(None)
    assert thread_counts == [0, 0]
    for n_jobs in (2, 3):
        result, *thread_counts = fit_and_count_threads(n_jobs)
        assert min(thread_counts) > 0
        assert result == expected
    assert fit_and_count_threads(-1)[0] == expected


def test_verbose_shows_progress_for_each_round(capsys):
    data = make_1d_classes(a=range(20), b=[*range(30, 50), 9.5])
    classifier = ho.KArchClassifier(256, 300, noise_threshold=0.1, random_state=0).fit(*data)
    assert capsys.readouterr() == ("", "")
    classifier.set_params(verbose=True).fit(*data)
    output = capsys.readouterr().err
    assert "growing: 100%" in output
    assert "growing without noise: 100%" in output


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_facets", 0),
        ("n_facets", 2.5),
        ("n_hulls", 0),
        ("noise_threshold", -0.1),
        ("noise_threshold", 1.5),
        ("noise_threshold", np.nan),
        ("directions", "sphere"),
        ("order", None),
        ("random_state", -1),
        ("random_state", "seed"),
        ("n_jobs", 0),
    ],
)
def test_invalid_parameter_is_named(name, value):
    with pytest.raises(ho.InputError, match=name):
        ho.KArchClassifier(**{name: value}).fit(X, Y)


@pytest.mark.parametrize("name", ["n_facets", "n_hulls"])
@pytest.mark.parametrize("value", [10**9, np.int64(2**62)])
def test_model_above_memory_limit_is_rejected(name, value):
    with pytest.raises(ho.InputError, match=r"memory.*Lower n_facets or n_hulls"):
        ho.KArchClassifier(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([[0], [np.nan]], [0, 1], "NaN"),
        ([[0], [np.inf]], [0, 1], "infinity"),
        ([[0], [1e200]], [0, 1], "rescale"),
        (np.empty((0, 2)), [], "0 sample"),
        ([[0, 1], [2]], [0, 1], "inhomogeneous"),
        ([0, 1], [0, 1], r"reshape\(-1, 1\)"),
        ([[0], [1]], [0, 1, 1], "inconsistent numbers"),
        ([[0], [1]], [7, 7], "one class"),
        ([[0], [1]], [0.5, 1.5], "continuous"),
    ],
)
def test_invalid_training_data_is_rejected(rows, labels, message):
    with pytest.raises(ho.InputError, match=message):
        ho.KArchClassifier().fit(rows, labels)


@pytest.mark.parametrize(("queries", "message"), [(X[:, :3], "3 features"), (X * np.nan, "NaN")])
def test_invalid_queries_are_rejected(queries, message):
    with pytest.raises(ho.InputError, match=message):
        ho.KArchClassifier(8).fit(X, Y).hull_distances(queries)
