"""The tolerances of the exact layer and its clients, each with its derivation.

`EPS` is 2.2e-16. The *size* of a problem is the largest distance from the center of its points to
one of them or to the query. Iteration limits, block sizes and guards against underflow are not
tolerances, and stay with their algorithms. So do the constants of `hulls` and `karch`, which may
not import this layer, and those of `plot`, which certify nothing.
"""

import math

from hullopt.arrays import EPS

# Rounding errors


def compute_inner_product_rtol(term_count: int) -> float:
    """Bound the error of an inner product, relative to the sum of its terms' magnitudes.

    Errors of the sum accumulate as a random walk, hence the square root. The constant covers the
    centering of the data and the normalization of the direction.
    """
    return EPS * (8 + math.sqrt(term_count))


PREPROCESSING_RTOL = 8 * EPS
"""Of the size: centering two sets, subtracting their centers and stretching round once or twice
each, before the minimum-norm problem exists."""
SVD_RTOL = 64 * EPS
"""Of the largest singular value. LAPACK's divide-and-conquer SVD returns up to 17 EPS of it for
singular values that are exactly zero, as those of constant columns are."""
MIN_GRAM_EIGENVALUE_RATIO = 1e-8
"""Singular vectors from a Gram matrix have error EPS / ratio. One correction step squares that
error, which restores full accuracy if the ratio is at least sqrt(EPS)."""
FLOAT32_EPS = 2.0**-23
"""A float32 inner product of d terms, whose factors were rounded to float32 first, has a relative
error of at most (d + 2) / 2 times this."""
COEFFICIENT_RTOL = 8 * EPS
"""Coefficients that are equal on paper differ by the few roundings that computed them."""
DILATION_RADIUS_RTOL = 4 * EPS
"""Of the radius: the rounding errors of summing nested radii, and of subtracting the sum."""

# Hulls with bounded weights

BOX_GAP_RTOL = 4e-12
"""The widest accepted gap, relative to the size. The rounding allowance is about 1e-14 in 1,000
dimensions, and the size of a pair is at most 2.5 times the documented radius, hence 1e-11."""
ITERATIVE_GAP_RTOL = 1e-9
"""The same for cones, side constraints and oracles. Large weights, penalties and a linear rate of
convergence each cost up to three digits."""
CONSTRAINT_PENALTY = 32.0
"""The scale of a linear constraint's column, relative to the points. Each multiplier update divides
the violation by about its square, and the rounding allowance grows in proportion to it."""
LINEAR_FEASIBILITY_RTOL = 1e-12
"""The violation of a linear constraint at which those updates stop, relative to its coefficients.
It is 100 times the rounding error of the constraint's value."""
LOCAL_GAP_RTOL = 1e-9
"""A wider gap, relative to the distance from the query to the rows with weight, is refined. It
occurs once another row is about 1e5 times as far away."""
COLUMN_GAP_RTOL = 1e-7
"""The same for the columns that the answer depends on. It occurs once another column is about 1e7
times as wide, so ordinary unscaled data is not refined."""
MAX_WIDTH_PER_DISTANCE = 1e6
"""Refinement shrinks columns that are wider than this multiple of the distance. That changes the
distance by the inverse square, 1e-12, and leaves arithmetic errors of 1e6 EPS."""
SHRUNK_COLUMN_ERROR_RTOL = 1e-3
"""The same for the other paths: a column shrinks until the path's accuracy, times its width, is
this fraction of the narrow ones. Typical errors are 100 times smaller than that accuracy."""
MAX_NEIGHBOR_DISTANCE_RATIO = 1e5
"""A local hull whose rows differ more in their distance from the query is solved with refinement.
This is where the rounding allowance of the farthest reaches `LOCAL_GAP_RTOL` of the nearest."""
WORKING_SET_TOLERANCE = 1e-6
"""Reduced costs and residuals below this are within the default accuracy of conic solvers."""
WEIGHT_ZERO_TOLERANCE = 1e-13
"""Weights from a Gram factor below this are rounding errors of a solve with condition near 500."""
PIVOT_RTOL = 1e-14
"""Of a Gram entry: reduced costs and Cholesky pivots below 50 EPS are rounding errors."""

# Membership

INPUT_ROUNDING_FACTOR = 2
"""Times the epsilon of a column's type. Storing a value costs half an epsilon, so this also covers
values that were computed in a few operations of that type."""
MEMBERSHIP_RTOL = 1e-12
"""Of the spread of the rows with weight, per column. It is 100 times the error of the active-set
method, so that a point on the boundary is accepted without refinement."""

# Hulls that need a conic solver

CONIC_GAP_RTOL = 1e-6
"""The widest accepted gap, relative to the size. Interior-point solvers reach 1e-8 on
well-scaled problems, and constraint violations cost up to two more digits."""
CONIC_LOCAL_GAP_RTOL = 1e-4
"""The widest accepted gap, relative to the distance from a target to the nearby rows."""
CONIC_FEASIBILITY_TOLERANCE = 1e-7
"""The largest accepted violation of a scaled row: ten times what solvers reach by default."""
RAY_RTOL = 1e-7
"""The largest violation by a ray of unit length: ten times solvers' tolerance for certificates."""
MIN_ERROR_RTOL = 1e-8
"""Of the size: added to each estimated error, at ten times the tolerance of the solvers."""
WEIGHT_CLEANING_RTOLS = (1e-5, 1e-7, 1e-9)
"""Of the largest weight. An inactive weight is the barrier parameter, about 1e-11, divided by its
reduced cost. The first threshold that changes the distance by under `MIN_ERROR_RTOL` applies."""
NEAR_BOUNDARY_RTOL = 1e-4
"""Of the size: the square root of `MIN_ERROR_RTOL`. Without an interior, violations can absorb a
smaller distance entirely, and the multipliers that would price them are then zero."""
NORMAL_COMPONENT_TOLERANCE = 1e-8
"""Of a unit normal: ten times the tolerance of the solvers. Along an axis in which an offset is
unbounded, the exact component is zero, and one of the wrong sign makes the support infinite."""
WEIGHT_RTOL = 1e-9
"""The default violation allowed to given weights, relative to the terms of a constraint. It is
the gap to which an oracle or an active-set method is run."""
SUPPORT_RTOL = 64 * EPS
"""Of the radius: the rounding error allowed to a closed-form support function."""
SUPPORT_SHIFT_RTOL = 16 * EPS
"""Of the center's norm: the further error of a support function on uncentered points."""
SPAN_NOISE_RTOL = 64 * EPS
"""Of the radius: the error of centering the points and projecting them onto their span."""
WEIGHT_PROBE_RTOL = 1e-2
"""The accuracy of a maximum that is only compared with `MAX_WEIGHT_NORM`."""
SPARSIFICATION_RTOL = 1e-10
"""Of each column's weighted spread. The point moves by a hundredth of the solver's own error."""
OUTLINE_RTOL = 1e-4
"""Of the size of a figure: less than a pixel."""

# Hulls with a linear maximization oracle

FRANK_WOLFE_GAP_RTOL = 1e-10
"""Of the smaller of the set and its points. It allows for the errors of the rotation."""
FRANK_WOLFE_MERIT_RTOL = 1e-12
"""Of the support point's norm. Smaller changes of the objective are within the error of an oracle,
while the gradient is still accurate, so they do not reject a step."""
SEPARABLE_ORACLE_GAP_RTOL = 1e-13
"""Of the scores' root mean square, and of the ball's size. It is far below the gap of a
Frank–Wolfe method, and Newton's method reaches it at no extra cost."""
BALL_RADIUS_RTOL = 64 * EPS
"""A ball that exceeds the smallest feasible one by less than this is a single point. Radii such as
``1 / sqrt(n)`` or ``log(n)`` and the sums that they are compared with have errors of a few EPS."""
USER_ORACLE_RTOL = 1e-7
"""Weights from `maximize_linear` that are infeasible or suboptimal by more than this fraction are a
fault in it. Rounding, even in a root search, stays far below."""

# Pruning

MIN_WHITENED_EIGENVALUE_RATIO = 1e-12
"""Eigenvalues have an error of a few EPS of the largest, so these keep about three digits."""
MAX_WHITENED_ROUNDING_ERROR = 0.01
"""In standard deviations. A direction with a larger input rounding error may be only noise."""
MIN_INTERIOR_MARGIN = 1e-9
"""A thousand times `MEMBERSHIP_RTOL`, so that no row near the boundary is pruned."""
INTERIOR_ERROR_FACTOR = 64
"""Times the error of a whitened row. The active-set method adds about four such errors to those of
the rows and the query, and may use only half of the margin."""
BARYCENTRIC_TOLERANCE = 1e-7
"""Of the sum of the coordinates: their rounding error in a facet of aspect ratio 1e9. Without it, a
walk toward a point on a ridge would cycle."""

# Halfspaces and other norms

HALFSPACE_FEASIBILITY_RTOL = 256 * EPS
"""The largest violation by a step, relative to the terms of its product with a row. It is ten times
the threshold at which the active-set method stops."""
COMBINATION_RTOL = 64 * EPS
"""A combination of rows is zero if each entry is below this fraction of its terms' magnitudes. It
covers rows that were computed from each other in a few dozen operations."""
NORM_PROGRAM_UNIT_RTOL = 1e-9
"""Of the distance. The constants of a program stay below the inverse, where HiGHS is accurate."""

# The enclosing ellipsoid

ELLIPSOID_GAP_RTOL = 1e-9
"""The widest accepted gap, relative to the mean radius. The interior-point method reaches 1e-12,
and leverages within ``1 + ELLIPSOID_GAP_RTOL / 2`` give a gap of at most half of it."""
MAX_ELLIPSOID_CONDITION = 1 / (4 * EPS)
"""At this condition number of the centered points, the rounding allowance equals the mean radius:
the error of the center exceeds the shortest axis."""
COMPLEMENTARITY_TOLERANCE = 1e-15
"""The mean of weight times slack at which the rounding error of a leverage stops all progress."""
COARSE_COMPLEMENTARITY_TOLERANCE = 1e-5
"""Enough to rank the rows while the working set still changes: weights are accurate to its root."""
LEVERAGE_RTOL = 0.05
"""Of the removed weight, which is about the increase in leverage that is being estimated."""

# Kernels

GRAM_ENTRY_RTOL = 2e-6
"""The largest error of a Gram entry that counts as rounding, relative to the largest entry. It
covers float32, six significant digits, and expanded squared distances of data 1e5 from zero."""
GRAM_DECIMAL_RTOL = 1e-3
"""Rounding to a fixed number of decimals counts as long as it leaves three significant digits."""
GRAM_ROUNDING_FACTOR = 4
"""A pivot or a diagonal shift below this multiple of an entry's error is rounding. The residual of
a row against one pivot sums entries with weights of 1-norm 4."""
EMBEDDING_COORDINATE_RTOL = 1e-10
"""The error assumed for coordinates, relative to the largest. Pivots are at least 1e-7 of it, so
no true direction is dropped, while the constant coordinate of a centered factor is."""

# The soft-margin SVM

SVM_SLOPE_TOLERANCE = 1e-2
"""The violation, relative to margins of ±1, at which the SVM is accurate enough to choose hulls."""
SUBSAMPLE_SLOPE_TOLERANCE = 0.3
"""The same for an SVM on a subsample, whose sampling error is of this size."""
HESSIAN_DIAGONAL_RTOL = 1e-12
"""Added to a Hessian's diagonal, relative to it. That exceeds the error of a Cholesky
factorization, so dependent columns cannot break it."""
NEWTON_DECREMENT_RTOL = 1e-9
"""A stage ends once a step would lower the objective by this fraction of ``width * sum(duals)``,
which leaves the duals accurate to about its square root."""
EARLY_NEWTON_DECREMENT_RTOL = 1e-3
"""The same for a stage that only initializes the next, whose optimum differs by far more."""
LINE_SEARCH_RTOL = 1e-6
"""The derivative is piecewise linear, so a line search usually ends on an exact step first."""
RIDGE_RANK_RTOL = 1e-10
"""A column whose variance the others explain up to this fraction adds no dimension. It is 100
times `HESSIAN_DIAGONAL_RTOL`, below which a direction has no effect on the solution."""
COST_SUM_RTOL = 1e-9
"""Sums of up to 1e6 costs that differ by less than this fraction are equal up to rounding."""

# Detectors

TIE_RTOL = 1e-9
"""Closer distances are equal. It exceeds the error of a certified distance, so the rounding error
of a query that repeats a training row never changes its label."""
TIE_BREAKING_RTOL = 1e-6
"""The largest change of a distance that breaks ties: the default `tol`, and 1,000 `TIE_RTOL`."""
MEDIAN_WEIGHT_RTOL = 1e-12
"""Cumulative weights this near half of the total lie between the two middle rows."""
SAMPLE_WEIGHT_RTOL = 1e-6
"""A smaller part of a row's weight is the rounding error of a sum of up to 1e9 weights."""

# Verifiers

VERIFICATION_RTOL = 1e-6
"""The default tolerance, relative to the size of the local problem. It is two orders above the
accuracy of interior-point solvers and eight float32 epsilons, so an exact method passes."""
WEIGHTED_SUM_RTOL = 8 * EPS
"""The rounding error of a weighted sum relative to its terms' magnitudes: one epsilon each for the
weight, the centering and the product, and the remainder for the summation."""
STRETCHED_ROW_RTOL = 4 * EPS
"""The error of ``mean + stretch * (row - mean)``: one rounding for each of four operations."""
UNIT_NORM_TOLERANCE = 1e-12
"""Normalizing d entries errs by about sqrt(d) epsilons, far less for any d that fits in memory."""
SUPPORT_COMPARISON_RTOL = 1e-5
"""The allowed relative difference of two support values: ten times a solver's certified gap."""
RAW_SUPPORT_RTOL = 64 * EPS
"""Of the largest norm of a point: the rounding error of a support function on raw points."""
