"""The solve path for hulls whose only constraints are bounds on the weights."""
