"""The solve path for hulls that have a linear maximization oracle."""
