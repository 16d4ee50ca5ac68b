"""Choosing and separating the hulls of two classes."""
