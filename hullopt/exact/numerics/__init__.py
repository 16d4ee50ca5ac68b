"""Vector routines, compensated sums, numerical rank and tolerances."""
