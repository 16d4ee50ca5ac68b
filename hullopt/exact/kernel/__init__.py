"""Closest pairs, projections and enclosing balls from a Gram matrix."""
