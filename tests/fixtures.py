"""A pytest plugin, so that these fixtures also apply to the package's doctests."""

import signal

import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture(autouse=True, scope="session")
def _enable_keyboard_interrupt():
    """A shell's background job ignores SIGINT, on which the tests of Ctrl-C would wait forever."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
