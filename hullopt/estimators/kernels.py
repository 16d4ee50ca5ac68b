"""Kernels with the parameters of `SVC`, and their evaluation against fixed training rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from hullopt.arrays import EPS, check_memory_limit, split_into_blocks
from hullopt.errors import InputError
from hullopt.estimators.training_rows import TrainingRows
from hullopt.exact.kernel.definiteness import KernelAccuracy
from hullopt.exact.kernel.gram_matrix import GramMatrix
from hullopt.exact.numerics.scaling import round_up_to_power_of_two, sample_rows
from hullopt.exact.numerics.tolerances import compute_inner_product_rtol
from hullopt.parameters import check_count, check_option, check_real
from hullopt.tables import MAX_MAGNITUDE, read_points

_MAX_AUGMENTED_SQUARED_NORM = 1e4
"""An RBF exponent computed as an inner product has an error of EPS times this, about 1e-12."""
_CONSTANT_DIAGONAL_FACTOR = 64
"""Times the epsilon of the input: normalizing a Gram matrix rounds its diagonal several times."""

_KERNEL_NAMES = ("linear", "rbf", "poly", "sigmoid", "precomputed")
_MAX_SAMPLE_SIZE = 2048
_DECIMAL_COUNTS = (4, 5, 6)


class Kernel:
    """The kernel parameters of `estimator`, resolved and validated on the given `rows` of `X`.

    For a precomputed kernel, a row holds the inner products with all training rows. `input_eps`
    is the machine epsilon of the type that `X` came in.

    Attributes
    ----------
    input_scale, gamma : float
        The kernel applies `gamma` to ``X / input_scale``, so that tiny data does not underflow.
    max_variance : float
        The value of a polynomial or sigmoid kernel at a typical row. It is 1 by default.
    is_low_rank : bool
        Whether the Gram matrix looks like that of a linear kernel on few features.
    accuracy : KernelAccuracy
    """

    def __init__(self, estimator: Any, X: np.ndarray, input_eps: float, rows: TrainingRows) -> None:
        self.function: str | Callable[..., Any] = estimator.kernel
        if not callable(self.function):
            check_option(self.function, "kernel", _KERNEL_NAMES)
        self.name = getattr(self.function, "__name__", repr(self.function))
        self.is_linear = self.is_low_rank = self.function == "linear"
        self.is_precomputed = self.function == "precomputed"
        self.degree = check_count(estimator.degree, "degree", 0)
        self.coef0 = check_real(estimator.coef0, "coef0", -np.inf, np.inf)
        self.input_scale, self.gamma, self.max_variance = 1.0, 1 / X.shape[1], math.inf
        if isinstance(estimator.gamma, str):
            check_option(estimator.gamma, "gamma", ("scale", "auto"))
        else:
            self.gamma = check_real(estimator.gamma, "gamma", 0, np.inf)

        self.accuracy = KernelAccuracy(self.name, compute_inner_product_rtol(X.shape[1]))
        self._constant_diagonal: float | None = None
        if self.is_precomputed:
            self._inspect_precomputed(X, input_eps, rows)
        elif not self.is_linear:
            self._resolve_scale(rows.take(X), rows.weights, scales_gamma=estimator.gamma == "scale")
        if self.function not in ("linear", "rbf") and (self.function != "poly" or self.coef0 < 0):
            self._verify(X, rows.indices)

    def build_gram_matrix(self, X: np.ndarray, indices: np.ndarray) -> GramMatrix:
        """Return the Gram matrix of the training rows ``X[indices]``."""
        evaluator = KernelEvaluator(self, X, indices)
        diagonal = X[indices, indices] if self.is_precomputed else self.compute_diagonal(X[indices])
        return GramMatrix(evaluator.make_row_function(X), diagonal, evaluator.accuracy)

    def compute_diagonal(self, rows: np.ndarray) -> np.ndarray:
        """Return the inner product of each row with itself."""
        if self.function == "rbf":
            return np.ones(len(rows))
        if callable(self.function):
            blocks = [rows[block] for block in split_into_blocks(len(rows), 1, 256)]
            return np.concatenate([self.evaluate(block, block).diagonal() for block in blocks])
        if not self.is_precomputed:
            scaled = rows / self.input_scale
            return self._transform_products(np.vecdot(self.gamma * scaled, scaled))
        if self._constant_diagonal is None:
            raise InputError(
                "A distance needs each query's inner product with itself, which "
                "kernel='precomputed' provides only if the diagonal of X is constant. "
                "Pass the kernel as a callable."
            )
        return np.full(len(rows), self._constant_diagonal)

    def evaluate(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the matrix of inner products, for a kernel that is not precomputed."""
        if callable(self.function):
            values = np.asarray(self.function(first, second), float)
            if values.shape != (len(first), len(second)) or not np.isfinite(values).all():
                raise InputError(
                    f"The kernel {self.name} must return a finite matrix of shape "
                    f"{len(first), len(second)}; its result has shape {values.shape} and "
                    f"{np.count_nonzero(~np.isfinite(values))} non-finite entries."
                )
            return values
        with np.errstate(over="ignore", invalid="ignore"):
            first, second = first / self.input_scale, second / self.input_scale
            if self.function == "rbf":
                return np.exp(-self.gamma * cdist(first, second, "sqeuclidean"))
            return self._transform_products((self.gamma * first) @ second.T)

    def _transform_products(self, products: np.ndarray) -> np.ndarray:
        """Apply the polynomial or sigmoid function to ``gamma * x @ y``, which is overwritten."""
        products += self.coef0
        if self.function == "sigmoid":
            values = np.tanh(products, out=products)
        else:
            values = np.ones_like(products)
            with np.errstate(over="ignore"):
                for bit in f"{self.degree:b}":  # np.power is ten times slower
                    values *= values
                    if bit == "1":
                        values *= products
        if not np.isfinite(values).all():
            raise InputError(
                f"The kernel {self.name} overflows with degree={self.degree}. "
                "Standardize the data, or lower gamma or degree."
            )
        return values

    def _resolve_scale(
        self, X: np.ndarray, weights: np.ndarray | None, *, scales_gamma: bool
    ) -> None:
        """Set `input_scale`, `gamma` and `max_variance`."""
        magnitude = max(X.max(), -X.min())
        if scales_gamma and not callable(self.function):
            self.input_scale = float(round_up_to_power_of_two(magnitude))
        elif 0 < magnitude < 1 / MAX_MAGNITUDE:
            raise InputError(
                f"The largest entry of X is {magnitude:.3g}; below {1 / MAX_MAGNITUDE:g} the "
                f"kernel {self.name} underflows. Rescale X, or use a named kernel with "
                "gamma='scale'."
            )
        total_variance = X.shape[1] * _compute_entry_variance(X / self.input_scale, weights)
        if scales_gamma:
            self.gamma = 1 / total_variance if total_variance else 1.0
        if self.function in ("poly", "sigmoid"):
            typical = self._transform_products(np.array([self.gamma * total_variance])).item()
            self.max_variance = typical if typical > 0 and self.coef0 == 0 else 1.0
        if self.function == "poly":  # a power multiplies the relative error
            self.accuracy = self.accuracy._replace(eps=self.accuracy.eps * max(1, self.degree))

    def _inspect_precomputed(self, X: np.ndarray, input_eps: float, rows: TrainingRows) -> None:
        if X.shape[0] != X.shape[1]:
            raise InputError(f"X must be square for kernel='precomputed', not of shape {X.shape}.")
        check_memory_limit(X.nbytes, "Checking a precomputed kernel", "Pass it as a callable.")
        sample, diagonal = X[sample_rows(rows.indices)[::8]], rows.take(X.diagonal())
        decimals = next((k for k in _DECIMAL_COUNTS if (sample.round(k) == sample).all()), np.inf)
        self.accuracy = self.accuracy._replace(input_eps=input_eps, decimal_error=10**-decimals / 2)
        if np.ptp(diagonal) <= _CONSTANT_DIAGONAL_FACTOR * input_eps * abs(diagonal[0]):
            self._constant_diagonal = float(diagonal[0])

    def _verify(self, X: np.ndarray, indices: np.ndarray) -> None:
        """Check a sample of the Gram matrix, and all of a precomputed one; measure its errors."""
        if callable(self.function):
            row = X[indices[:1]]
            value = read_points(np.atleast_2d(self.function(row, row)), "kernel")
            self.accuracy = self.accuracy._replace(input_eps=value.eps.max())
        sample = np.random.default_rng(0).permutation(indices)[:_MAX_SAMPLE_SIZE]
        embedding = self.build_gram_matrix(X, sample).factor(center=True)
        self.is_low_rank = embedding.is_low_rank
        self.accuracy = self.accuracy._replace(spectral_error=embedding.spectral_error)
        if len(indices) > len(sample) and self.is_precomputed:
            gram = self.build_gram_matrix(X, indices)
            gram.verify_rows(np.arange(len(indices)))
            self.accuracy = gram.accuracy
        elif len(indices) > len(sample):
            self.accuracy = self.accuracy._replace(is_verified=False)


def _compute_entry_variance(X: np.ndarray, weights: np.ndarray | None) -> float:
    """Return the variance of all entries of `X`, which is overwritten, with weighted rows."""
    if weights is None:
        return float(X.var())
    X -= X[0, 0]  # so that constant data has a variance of exactly zero
    fractions = weights / (weights.sum() * X.shape[1])
    X -= np.einsum("i,ij->", fractions, X)
    return float(np.einsum("i,ij,ij->", fractions, X, X))


class KernelEvaluator:
    """Computes the inner products of queries with the training rows ``X[indices]``."""

    def __init__(self, kernel: Kernel, X: np.ndarray, indices: np.ndarray) -> None:
        self.kernel, self.indices, self.accuracy = kernel, indices, kernel.accuracy
        self._points = np.empty((0, 0)) if kernel.is_precomputed else X[indices]
        self._is_augmented = False
        if kernel.function == "rbf":
            self._center = np.einsum("ij->j", self._points) / len(indices)
            augmented = self._augment(self._points)
            max_squared_norm = -2 * augmented[:, -2].min()
            if max_squared_norm <= _MAX_AUGMENTED_SQUARED_NORM:
                self._points, self._is_augmented = augmented.T.copy(), True
                self._points[-2], self._points[-1] = 1, augmented[:, -2]
                eps = self.accuracy.eps + 2 * EPS * max_squared_norm
                self.accuracy = self.accuracy._replace(eps=eps)

    def __call__(self, queries: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return one row of inner products for each query, in `out` if it is given."""
        if self._is_augmented:
            return self._evaluate_rbf(self._augment(queries), out)
        if self.kernel.is_precomputed:
            return queries.take(self.indices, axis=1, out=out, mode="clip")
        return np.positive(self.kernel.evaluate(queries, self._points), out=out)

    def make_row_function(self, X: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Return the `compute_rows` function of the `GramMatrix` of these training rows."""
        if not self._is_augmented:
            return lambda rows, out: self(X[self.indices[rows]], out)
        augmented = self._points.T.copy()
        augmented[:, -2], augmented[:, -1] = self._points[-1], 1
        return lambda rows, out: self._evaluate_rbf(augmented[rows], out)

    def matvec(self, queries: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return ``self(queries) @ coefficients``, in blocks that fit the CPU cache."""
        blocks = split_into_blocks(len(queries), min(len(self.indices), 2**12), 2**17)
        return np.concatenate([self(queries[block]) @ coefficients for block in blocks])

    def _evaluate_rbf(self, augmented: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        """Use one product and one pass, where scikit-learn's `rbf_kernel` uses several."""
        exponents = np.matmul(augmented, self._points, out=out)
        return np.exp(exponents, out=exponents)

    def _augment(self, rows: np.ndarray) -> np.ndarray:
        """Map x to ``(z, -‖z‖²/2, 1)``, with ``z = √(2γ) (x - center)``."""
        augmented = np.empty((len(rows), rows.shape[1] + 2))
        factor = math.sqrt(2 * self.kernel.gamma) / self.kernel.input_scale
        augmented[:, :-2] = z = (rows - self._center) * factor
        augmented[:, -2], augmented[:, -1] = np.vecdot(z, z) / -2, 1
        return augmented
