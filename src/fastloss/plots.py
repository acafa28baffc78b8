"""Pictures that no single result draws. They need matplotlib: the extra `plot`."""

from .analysis.landscape import landscape
from .analysis.sweep import curves

__all__ = ["curves", "landscape"]
