"""Errors that say which option would settle them, so that each interface can spell the option its own way."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Advice(NamedTuple):
    """The end of a message. In `text`, "{}" stands for the option, with its `value` if it has one."""

    text: str
    option: str
    value: str | None = None

    def __str__(self) -> str:
        return self.text.format(f"{self.option}=" + ("" if self.value is None else repr(self.value)))


class InputError(ValueError):
    def __init__(self, problem: str, advice: Advice | None = None) -> None:
        super().__init__(problem, advice)
        self.problem, self.advice = problem, advice

    def __str__(self) -> str:
        return f"{self.problem}{self.advice or ''}"


class BadValue(InputError):
    """A value that cannot be scored. A reader catches it to name the file and line instead of the row."""

    def __init__(self, column: str, row: int, fault: str, advice: Advice | None = None) -> None:
        super().__init__(f"row {row}: column {column!r} {fault}", advice)
        self.column, self.row, self.fault = column, row, fault
        self.args = column, row, fault, advice  # for pickle

    def in_row(self, row: int) -> BadValue:
        return BadValue(self.column, row, self.fault, self.advice)

    def at(self, place: str) -> InputError:
        return InputError(f"{place}: column {self.column!r} {self.fault}", self.advice)


def missing_value(column: str, row: int) -> BadValue:
    advice = Advice("; fill it in, or leave such rows out with {}", "missing", "drop")
    return BadValue(column, row, "has a missing value", advice)


def check_legible(column: str, text: str, doubtful: str, row: Callable[[], int]) -> None:
    """Refuse text with a character that may have been decoded wrongly."""
    if not set(doubtful).isdisjoint(text):
        raise BadValue(column, row(), f"holds {text!r}, which may be garbled", Advice(": set {}", "encoding"))
