"""Cheaper ways to call the active set: one small problem, stacks of them, and pruned hulls."""
