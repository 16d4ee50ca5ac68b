"""Certified hull geometry and hull classifiers, defined as CVXPY models."""

import lazy_loader

# Names load on first use, as listed in __init__.pyi: K-ARCH never waits for CVXPY or matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
