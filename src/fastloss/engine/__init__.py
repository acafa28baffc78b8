"""Runs an operation over blocks of rows, on threads, a stream or Dask, and merges its summaries."""
