import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale


@pytest.fixture
def overlapping(rng):
    """Return two classes of 150 rows, enough for a kernel fit to use SMO."""
    y = np.arange(300) % 2
    return rng.standard_normal((300, 4)) + 0.9 * y[:, None], y


@pytest.fixture
def wine():
    X, y = load_wine(return_X_y=True)
    return scale(X), y
