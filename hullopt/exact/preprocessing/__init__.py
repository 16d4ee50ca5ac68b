"""Centering, scaling and affine elimination."""
