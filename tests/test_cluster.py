"""Tasks run on worker processes, of a Dask cluster or of joblib, with the same results."""

import os
from functools import partial

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine

import hullopt as ho
from hullopt.parallel import map_jobs

X, y = load_wine(return_X_y=True)
QUERIES = np.random.default_rng(0).normal(X.mean(axis=0), X.std(axis=0), (1000, 13))


def make_decision_task(estimator):
    return lambda: estimator.fit(X, y).decision_function(QUERIES[:50])


TASKS = {
    "search": make_decision_task(ho.KArchSearch((8, 16, 32), 2, random_state=0, n_jobs=-1)),
    "ensemble": make_decision_task(ho.KArchEnsemble(4, random_state=0, n_jobs=-1)),
    "one-vs-one": make_decision_task(ho.MaxMarginClassifier(kernel="rbf", n_jobs=-1)),
    "projection": lambda: ho.project(QUERIES, X, n_jobs=-1).weights.toarray(),
}


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", TASKS)
def test_tasks_run_on_dask_workers_and_match_local_results(client, name):
    expected = TASKS[name]()
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        assert_array_equal(TASKS[name](), expected)
    assert len(stream.data) >= 2


def test_shared_data_reaches_each_dask_worker_once(client, capsys):
    class FreshToken:
        """Is unpickled as random bytes, which identify that copy."""

        def __reduce__(self):
            return os.urandom, (16,)

    get_token = partial(lambda token, task: token, FreshToken())
    with joblib.parallel_config(backend="dask"):
        tokens = map_jobs(get_token, range(20), -1, "label")
    assert {type(token) for token in tokens} == {bytes}
    assert len(set(tokens)) <= 2
    assert "20/20" in capsys.readouterr().err


def test_multiprocessing_backend_matches_local_result():
    expected = ho.distance(QUERIES, X)
    with joblib.parallel_config(backend="multiprocessing"):
        assert_array_equal(ho.distance(QUERIES, X, n_jobs=2), expected)
