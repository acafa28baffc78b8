"""Decides between decimal points and commas, by the numbers that read only one way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..convert.text import decimal_marks
from ..errors import Advice, InputError

_SHAPES = str.maketrans("23456789", "11111111")


class Evidence:
    def __init__(self, source: str, point_by_default: bool = False) -> None:
        self._source, self._point_by_default = source, point_by_default
        self._votes = {".": 0, ",": 0}
        self._either_way: tuple[str, str] | None = None

    @property
    def is_enough(self) -> bool:
        return any(self._votes.values())

    def weigh(self, name: str, texts: Sequence[str]) -> None:
        # Numbers of one shape read alike, so only the first of each is looked at.
        shapes = "\0".join(texts).translate(_SHAPES).split("\0")
        for shape, count in Counter(shapes).items():
            marks = decimal_marks(shape) if "." in shape or "," in shape else []
            if len(marks) == 1 or (marks and self._point_by_default and "." in shape):
                self._votes[marks[0]] += count
            elif marks and not self._either_way:
                self._either_way = name, next(text for text in texts if shape in text.translate(_SHAPES)).strip()

    def verdict(self) -> str:
        if self._either_way and not self.is_enough:
            name, text = self._either_way
            raise InputError(
                f"{self._source}: {text!r} in column {name!r} may have a decimal mark or a thousands mark, and no "
                "other number tells which",
                Advice(": set {} to '.' or ','", "decimal"),
            )
        return "," if self._votes[","] > self._votes["."] else "."
