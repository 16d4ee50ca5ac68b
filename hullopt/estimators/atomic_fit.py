"""Keeping an estimator consistent when `fit` fails."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate


def restore_on_failure[Estimator, **Arguments](
    fit: Callable[Concatenate[Estimator, Arguments], Estimator],
) -> Callable[Concatenate[Estimator, Arguments], Estimator]:
    """Decorate a `fit` method so that an error or Ctrl-C leaves the previous model, or none.

    `fit` must assign new objects to its attributes, and never modify the previous ones.
    """

    @wraps(fit)
    def fit_or_restore(estimator: Estimator, /, *args: Any, **kwargs: Any) -> Estimator:
        attributes = vars(estimator).copy()
        try:
            return fit(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = attributes
            raise

    return fit_or_restore
