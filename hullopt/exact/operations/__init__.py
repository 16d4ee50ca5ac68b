"""The public functions, `PreparedHull`, batching, and the table of solve paths."""
