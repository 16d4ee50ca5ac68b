"""The scikit-learn tags of estimators that take a kernel."""

from typing import Any

from sklearn.utils import Tags


class KernelMixin:
    """Makes cross-validation index a precomputed kernel along both axes."""

    kernel: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
