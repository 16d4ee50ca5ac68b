"""Sets that are given by inequalities."""
