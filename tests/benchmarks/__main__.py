"""Compare hullopt with other libraries. Install them first: pip install -e ".[bench]"."""

import argparse
import importlib
from pathlib import Path

SUITES = {
    "karch": "KArchClassifier against SVC: speed, scaling, memory and startup",
    "projection": "distance and contains against SPAMS, SciPy and CVXPY",
    "hulls": "users' hulls against their CVXPY models, built-in hulls and nnls",
    "margin": "max_margin and closest_pair against libsvm",
    "peers": "each job against its fastest peer: DAQP, Qhull, shapely, libigl or SPAMS",
    "references": "Halfspaces and the reflective distance against their CVXPY models",
    "kernels": "the hull classifiers against libsvm and scikit-learn-intelex",
    "ensemble": "KArchEnsemble against SVC, a forest and nearest neighbors",
    "paper": "Tables 2 and 4 and Figure 6 of Takahashi, Kudo and Nakamura",
    "bound": "the leave-one-out bound against true leave-one-out error",
    "flexible": "Zeng et al.'s claim for flexible hulls",
    "growth": "time and memory of every public call as its input grows",
}


def main():
    listing = "\n".join(f"  {name:<11}{summary}" for name, summary in SUITES.items())
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=f"{__doc__}\n\nsuites (default: all):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="suite")
    parser.add_argument(
        "--data",
        type=Path,
        help="a directory with NAME.csv or NAME.csv.gz at any depth, with labels in the column "
        "'class' (default: fetch from OpenML)",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("build"), help="the output directory for figures"
    )
    parser.add_argument("--quick", action="store_true", help="shorten the paper suite")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    for name in options.suites or SUITES:
        print(f"\n# {SUITES[name]}")
        importlib.import_module(f"tests.benchmarks.{name}").run_suite(options)


if __name__ == "__main__":
    main()
