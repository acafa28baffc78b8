"""A loss is data. `names` gives each name its table of segments, and `table` derives all the rest from that."""

from .names import EXAMPLES, FAMILIES, Family, parse_convex_loss, parse_loss
from .table import Kind, Loss, Segment, Shape, Term

__all__ = [
    "EXAMPLES",
    "FAMILIES",
    "Family",
    "Kind",
    "Loss",
    "Segment",
    "Shape",
    "Term",
    "parse_convex_loss",
    "parse_loss",
]
