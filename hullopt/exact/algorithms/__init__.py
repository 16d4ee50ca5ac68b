"""Iterative methods on arrays, one a file. They know neither CVXPY nor hulls."""
