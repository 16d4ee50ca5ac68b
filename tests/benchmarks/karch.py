"""K-ARCH at K = 256 and L = 20, with noise removal, on two threads."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import timeit
from functools import partial

from sklearn.svm import SVC

import hullopt as ho
from tests.benchmarks.datasets import SMALL, TALL, load_standardized_split, make_two_gaussians
from tests.benchmarks.measure import (
    measure_peak_megabytes,
    print_table,
    run_in_new_process,
    time_interleaved,
)

FIRST_FIT_SCRIPT = """
import hullopt, sklearn.datasets
X, y = sklearn.datasets.load_iris(return_X_y=True)
hullopt.KArchClassifier(n_jobs=2).fit(X, y).predict(X)
"""


def create_classifier():
    return ho.KArchClassifier(random_state=0, n_jobs=2)


def compare_with_svc(X, y, X_test, y_test, rounds):
    karch, svc = create_classifier(), SVC()
    fit, _ = time_interleaved({m: partial(m.fit, X, y) for m in (karch, svc)}, rounds)
    predict, predictions = time_interleaved(
        {m: partial(m.predict, X_test) for m in (karch, svc)}, rounds
    )
    return {
        "fit ms": 1e3 * fit[karch],
        "fit x SVC": fit[svc] / fit[karch],
        "predict x SVC": predict[svc] / predict[karch],
        "accuracy": 100 * (predictions[karch] == y_test).mean(),
        "SVC's": 100 * (predictions[svc] == y_test).mean(),
    }


def measure_large_fit(n, shift):
    X, y = make_two_gaussians(n, 20, shift)
    create_classifier().fit(X[:1000], y[:1000])
    seconds, models = time_interleaved(
        {n: partial(create_classifier().fit, X, y)}, rounds=3 if n < 10**6 else 1
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # kB on Linux
    memory = measure_peak_megabytes(partial(models[n].predict, X))
    rounds = 2 if models[n].noisy_.any() else 1
    return {"fit s": seconds[n], "rounds": rounds, "process MB": peak, "predict MB": memory}


def measure_startup():
    with tempfile.TemporaryDirectory() as cache_directory:
        env = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        launch = partial(
            subprocess.run, [sys.executable, "-c", FIRST_FIT_SCRIPT], env=env, check=True
        )
        first, *later = timeit.repeat(launch, number=1, repeat=6)
    return {"compiling": {"s": first}, "cached": {"s": statistics.median(later)}}


def run_suite(options):
    for title, names, rounds in (("Tall sets", TALL, 3), ("Small sets", SMALL, 21)):
        rows = {
            n: compare_with_svc(*load_standardized_split(n, options.data), rounds) for n in names
        }
        print_table(title, rows, ["fit x SVC", "predict x SVC"], ["accuracy", "SVC's"])
    for shift in (0.5, 2, 4):
        rows = {
            f"{n} x 20": run_in_new_process(measure_large_fit, n, shift) for n in (10**5, 10**6)
        }
        print_table(f"Two Gaussian classes, {shift} standard deviations apart", rows)
    print_table("Import, first fit and first prediction", measure_startup())
