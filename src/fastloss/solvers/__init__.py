"""Minimisers, which only propose, and the one certificate that accepts their proposals."""
