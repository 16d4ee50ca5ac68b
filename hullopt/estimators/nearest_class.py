"""The base class of the classifiers that predict the class at the smallest distance."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from hullopt.arrays import split_into_blocks
from hullopt.errors import renumber_failed_row
from hullopt.estimators.validation import validate_test_data

_MAX_SCORES_PER_BLOCK = 2**22


class NearestClassClassifier(ClassifierMixin, BaseEstimator):
    """Derives predictions from the (queries, classes) array of ``_compute_class_distances``."""

    classes_: np.ndarray

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each row of `X`."""
        class_indices = self._map_query_blocks(self._predict_class_indices, X)
        return self.classes_[class_indices]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return a score for each row and class; for two classes, the second minus the first."""
        scores = -self._map_query_blocks(self._compute_class_distances, X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _compute_class_distances(self, queries: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _predict_class_indices(self, queries: np.ndarray) -> np.ndarray:
        return self._compute_class_distances(queries).argmin(axis=1)

    def _map_query_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], X: ArrayLike
    ) -> np.ndarray:
        """Validate `X`, and apply `function` to blocks of its rows to bound the memory."""
        queries, results = validate_test_data(self, X), []
        for block in split_into_blocks(len(queries), len(self.classes_), _MAX_SCORES_PER_BLOCK):
            with renumber_failed_row(range(block.start, block.stop)):
                results.append(function(queries[block]))
        return np.concatenate(results)
