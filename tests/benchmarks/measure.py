"""Timing, memory and reporting."""

import time
import tracemalloc

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from scipy.stats import gmean

MAX_REPEATED_SECONDS = 2.0
COOLDOWN_SECONDS = 0.15


def time_interleaved(calls, rounds=5):
    """Time callables in turn, after a warm-up; return the median seconds and the result of each.

    A call that takes over two seconds is timed once.
    """
    times, results = {name: [] for name in calls}, {}
    for round_index in range(rounds + 1):
        for name, call in calls.items():
            if len(times[name]) == 1 and times[name][0] > MAX_REPEATED_SECONDS and round_index > 1:
                continue
            if round_index == 0 or (times[name] and times[name][-1] > 0.005):
                time.sleep(COOLDOWN_SECONDS)  # idle threads of the previous call busy-wait
            start = time.perf_counter()
            results[name] = call()
            if round_index:
                times[name].append(time.perf_counter() - start)
    return {name: float(np.median(each)) for name, each in times.items()}, results


def run_in_new_process(function, *args, timeout=None):
    """Return the function's result, or None if it takes more than `timeout` seconds."""
    executor = get_reusable_executor(1, reuse=False)
    try:
        return executor.submit(function, *args).result(timeout)
    except TimeoutError:
        return None
    finally:
        executor.shutdown(kill_workers=True)


def measure_peak_megabytes(call):
    """Return the peak memory that `call` allocates, in MB."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def print_table(title, rows, geometric_columns=(), arithmetic_columns=()):
    """Print a table of {row: {column: value}}, with means of the named columns."""
    table = pd.DataFrame.from_dict(rows, orient="index")
    means = {c: gmean(table[c].dropna()) for c in geometric_columns} | {
        c: table[c].mean() for c in arithmetic_columns
    }
    if means:
        table.loc["mean"] = pd.Series(means)
    print(f"\n## {title}\n{table.to_string(float_format='{:.4g}'.format, na_rep='-')}", flush=True)
