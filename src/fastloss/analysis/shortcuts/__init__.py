"""Exact ways to score many sets with less arithmetic than the plain tile."""
