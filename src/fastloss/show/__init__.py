"""Text and pictures, made from plain values."""
