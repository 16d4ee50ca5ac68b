"""Access to a fitted K-ARCH model and its training set, for verifiers and figures."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hullopt.arrays import split_into_blocks
from hullopt.errors import InputError
from hullopt.estimators.karch_classifier import KArchClassifier
from hullopt.estimators.karch_search import KArchSearch
from hullopt.results import Polyhedron


def get_fitted_classifier(classifier: object, remedy: str = "") -> KArchClassifier:
    """Return `classifier`, or its best estimator. For any other type, raise and add `remedy`."""
    if not isinstance(classifier, KArchClassifier | KArchSearch):
        raise InputError(
            f"classifier must be a KArchClassifier or KArchSearch, not {type(classifier).__name__}"
            ". For a KArchEnsemble, pass an element of estimators_. For a Pipeline, pass the last "
            f"step, pipeline[-1], and transform the rows with pipeline[:-1]. {remedy}".rstrip()
        )
    check_is_fitted(classifier)
    return classifier.best_estimator_ if isinstance(classifier, KArchSearch) else classifier


def compute_facet_slacks(polyhedron: Polyhedron, X: np.ndarray) -> np.ndarray:
    """Return each offset minus the largest projection of a member, for the training rows `X`.

    Every slack is zero up to rounding if the polyhedron was grown from these rows.
    """
    slacks = np.full(len(polyhedron.offsets), np.inf)
    for block in split_into_blocks(len(polyhedron.members), len(slacks)):
        projections = X[polyhedron.members[block]] @ polyhedron.directions.T
        slacks = np.minimum(slacks, polyhedron.offsets - projections.max(axis=0))
    return slacks
