"""Sums of an expression along axes."""
