"""The exact layer, which normalizes, solves, refines and certifies."""
