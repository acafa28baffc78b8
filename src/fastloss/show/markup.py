"""HTML: a fragment for notebooks, and a page that stands alone. All text passes through `_tag`, which escapes it."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from html import escape

from . import canvas
from .parts import Finding, Panel, Part, Picture, Table
from .text import visible

_MOST_ROWS = 2_000  # of a whole table in a page

# The policy has the browser itself refuse scripts and anything from outside.
_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 72rem; margin: 0 auto;
  padding: 1.5rem 1rem 3rem; }
h1, h2, p { overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; line-height: 1.25; margin: 0; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
p { margin: .35rem 0; }
header p, footer, .note, summary { color: #5c5c5c; font-size: .9rem; }
footer { margin-top: 2rem; border-top: 1px solid #ddd; }
.findings { border-left: 4px solid #0072b2; background: #f1f7fb; padding: .5rem 1rem; margin: 1.25rem 0;
  font-size: 1.15rem; }
.table { overflow-x: auto; margin: 1rem 0; /* a shade at the edge shows that there is more to scroll to */
  background: linear-gradient(#fff, #fff) right / 2rem 100% no-repeat local,
    linear-gradient(to left, #0005, #0000) right / 1rem 100% no-repeat; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .95rem; }
th, td { padding: .2rem .7rem; text-align: right; white-space: nowrap; }
tr > :first-child { text-align: left; }
thead th { border-bottom: 2px solid #1c1c1c; }
tbody tr:nth-child(even) { background: #0000000a; }
tfoot td { border-top: 1px solid #1c1c1c; font-weight: 600; }
.pictures { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 21rem), 1fr)); gap: 1rem;
  margin: 1rem 0; }
img { width: 100%; max-width: 36rem; }
@media (max-width: 30rem) {
  h1 { font-size: 1.2rem; } .findings { font-size: 1rem; } table { font-size: .75rem; } th, td { padding: .2rem .3rem; }
}
</style>"""


def fragment(parts: Iterable[Part], digits: int) -> str:
    """Pictures are left out. The classes keep a notebook from reading $...$ as a formula."""
    pieces = []
    for part in parts:
        if isinstance(part, Table):
            pieces += [_tag("strong", part.caption), _table(part, digits), _tag("p", part.note)]
        elif isinstance(part, str):
            pieces.append(_tag("p", part))
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def page(title: str, about: Sequence[str], parts: Sequence[Part], footer: Sequence[str], digits: int) -> str:
    """The findings come first. Without matplotlib, a line stands in for the pictures."""
    pieces = [_HEAD, _tag("title", title), "<header>", _tag("h1", title), *(_tag("p", line) for line in about)]
    pieces.append("</header>")
    if findings := [_tag("p", part) for part in parts if isinstance(part, Finding)]:
        pieces += ['<div class="findings">', *findings, "</div>"]
    can_draw = canvas.can_draw()
    for part in parts:
        if isinstance(part, Table):
            pieces += [_tag("h2", part.caption), _table(part, digits), _tag("p", part.note, ' class="note"')]
            if part.rows <= _MOST_ROWS and len(part.cells(digits)) < part.rows + bool(part.total):
                whole = _tag("summary", f"All {part.rows:,} rows") + _table(part, digits, whole=True)
                pieces.append(f"<details>{whole}</details>")
        elif isinstance(part, Picture):
            pieces += ['<div class="pictures">', *map(_image, part.panels()), "</div>"] if can_draw else []
        elif not isinstance(part, Finding):
            pieces.append(_tag("p", part))
    if not can_draw and any(isinstance(part, Picture) for part in parts):
        footer = [*footer, "The pictures are left out, as matplotlib was not installed."]
    return "\n".join(filter(None, [*pieces, "<footer>", *(_tag("p", line) for line in footer), "</footer></html>\n"]))


def _tag(name: str, text: str, attributes: str = "") -> str:
    """Nothing for no text, unless it is a table's cell."""
    return f"<{name}{attributes}>{escape(visible(text))}</{name}>" if text or name in ("th", "td") else ""


def _table(table: Table, digits: int, whole: bool = False) -> str:
    def row(kind: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(_tag(kind, cell) for cell in cells)}</tr>"

    rows = [row("td", cells) for cells in table.cells(digits, whole)]
    foot = f"<tfoot>{rows.pop()}</tfoot>" if table.total else ""
    inside = f"<thead>{row('th', table.header)}</thead><tbody>{''.join(rows)}</tbody>{foot}"
    return f'<div class="table"><table>{inside}</table></div>'


def _image(panel: Panel) -> str:
    data = base64.b64encode(canvas.as_png(panel)).decode()
    return f'<img alt="{escape(visible(panel.title))}" src="data:image/png;base64,{data}">'
