"""Plain-text tables, which is how results print."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    return f"{value + 0.0:.7g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 0.999 or share == 1 else f"{100 * share:.7g}%"


def visible(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is aligned left, and the others right."""
    lines = [[visible(cell) for cell in line] for line in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines
    )
