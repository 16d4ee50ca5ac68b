"""The paper's bound against the leave-one-out error that it estimates, on unscaled features."""

from sklearn.model_selection import LeaveOneOut, cross_val_score

import hullopt as ho
from tests.benchmarks.datasets import load_dataset
from tests.benchmarks.measure import print_table


def run_suite(options):
    for name in ("iris", "sonar"):
        X, y = load_dataset(name, options.data)
        rows = {}
        for k in (2, 8, 32, 128, 512, 2048):
            model = ho.KArchClassifier(k, random_state=0)
            error = 1 - cross_val_score(model, X, y, cv=LeaveOneOut()).mean()
            rows[f"K = {k}"] = {"bound": model.fit(X, y).loo_bound_, "true error": error}
        print_table(name, rows)
