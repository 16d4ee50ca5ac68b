"""Approximations, and users' hulls, held against exact answers."""
