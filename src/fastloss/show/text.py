"""Numbers, users' text and tables, as plain text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

MOST_WEIGHTS = 100  # of more, only the first and the last are printed

BRIEF, FULL = 4, 7  # digits: for the command line, notebooks and reports; and for Python's prompt and --verbose


def number(value: float, digits: int = FULL) -> str:
    """A whole part of up to `FULL` digits is never cut short."""
    if 10**digits - 0.5 <= abs(value) < 10**FULL:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def in_words(texts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def percent(share: float) -> str:
    """Three digits, or near the whole as many as tell a part from it."""
    texts = (f"{100 * share:.{digits}g}%" for digits in range(3 if share < 0.999 else 4, FULL + 1))
    return next((text for text in texts if text != "100%"), "100%")


def visible(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def first_and_last(texts: Sequence[str], most: int = MOST_WEIGHTS) -> str:
    """A list in one line."""
    if len(texts) > most:
        texts = [*texts[:5], f"... {len(texts) - 10:,} more ...", *texts[-5:]]
    return ", ".join(texts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is aligned left, and the others right."""
    lines = [[visible(cell) for cell in line] for line in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines
    )
