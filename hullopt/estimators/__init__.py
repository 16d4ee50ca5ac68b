"""Thin scikit-learn estimators on the exact layer and the K-ARCH engine."""
