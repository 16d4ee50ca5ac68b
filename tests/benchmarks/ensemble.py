"""KArchEnsemble with its defaults, on standardized features, with two threads."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import hullopt as ho
from tests.benchmarks.accuracy import compute_accuracy, compute_mean_accuracy
from tests.benchmarks.datasets import SMALL, TALL, load_standardized_split
from tests.benchmarks.measure import print_table, time_interleaved

SEED_COUNT = 6


def measure_speed(X, y, X_test, _):
    ensemble, svc = ho.KArchEnsemble(random_state=0, n_jobs=2), SVC()
    seconds, _ = time_interleaved(
        {m: lambda m=m: m.fit(X, y).predict(X_test) for m in (ensemble, svc)}, rounds=3
    )
    return {"s": seconds[ensemble], "x SVC": seconds[svc] / seconds[ensemble]}


def compute_seed_deviation(model, name, data_directory):
    """Return the standard deviation of the accuracy over the model's seed, on the same folds."""
    return np.std(
        [compute_accuracy(model, name, data_directory, seed) for seed in range(SEED_COUNT)], ddof=1
    )


def run_suite(options):
    data_directory = options.data
    rows = {name: measure_speed(*load_standardized_split(name, data_directory)) for name in TALL}
    print_table("Fit and predict together", rows, ["x SVC"])

    grid = {"C": [1, 10, 100], "gamma": [0.01, "scale", 0.3]}
    models = {
        "ensemble": ho.KArchEnsemble(n_jobs=2),
        "K-ARCH": ho.KArchClassifier(n_jobs=2),
        "SVC": SVC(),
        "tuned SVC": GridSearchCV(SVC(), grid, cv=3, n_jobs=2),
        "forest": RandomForestClassifier(),
        "5-NN": KNeighborsClassifier(),
    }
    for title, names in (("small", SMALL), ("tall", TALL)):
        rows = {
            n: {k: compute_mean_accuracy(m, n, data_directory) for k, m in models.items()}
            for n in names
        }
        print_table(f"Accuracy on the {title} sets", rows, arithmetic_columns=models)
    karch_names = ("ensemble", "K-ARCH")
    rows = {
        n: {k: compute_seed_deviation(models[k], n, data_directory) for k in karch_names}
        for n in SMALL | TALL
    }
    print_table(
        "Standard deviation over seeds, in percentage points", rows, arithmetic_columns=karch_names
    )
