"""The solve path for any hull. No other package calls a CVXPY solver."""
