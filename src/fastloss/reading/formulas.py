"""Finds a workbook's formulas that have no result, which calamine shows as empty cells or as zeros.

Libraries that write formulas store no result, or store 0 and ask for a recalculation.
"""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from .piece import naming

# A cell's attributes, its formula's, the formula, and the result.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)><(?:\w+:)?f\b([^>]*?)(?:/>|>([^<]*)<[^>]*>)(?:<(?:\w+:)?v\b[^>/]*>([^<]*))?"
)
_DOWN_A_COLUMN = re.compile(rb"(?:SUM|SUBTOTAL|AVERAGE)\((?:\d+,)?\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")


def unstored_formulas(path: str, sheet: str | None, name: str) -> Iterator[tuple[int, range, bool]]:
    """Each one's line, the columns that it fills, and whether it sums up its own column."""
    if not path.lower().endswith((".xlsx", ".xlsm")):
        return
    with naming(name, KeyError, StopIteration, ElementTree.ParseError, zipfile.BadZipFile):
        cells, is_stale = _sheet_xml(path, sheet)
    formulas = _FORMULA.findall(cells) if b"f>" in cells else []
    stores_zeros = is_stale and all(result in (b"", b"0") for *_, result in formulas)
    for of_cell, of_formula, formula, result in formulas:
        is_unstored = stores_zeros if result else b't="str"' not in of_cell
        if is_unstored and (place := re.search(rb'\br="([A-Z]+)(\d+)"', of_cell)):
            last = re.search(rb'\bref="\w+:([A-Z]+)', of_formula) or place
            down = _DOWN_A_COLUMN.fullmatch(formula)
            is_sum = down is not None and down[1] == place[1] and last is place
            yield int(place[2]), range(_column(place[1]), _column(last[1]) + 1), is_sum


def _column(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))) - 1


def _sheet_xml(path: str, sheet: str | None) -> tuple[bytes, bool]:
    """Also whether the workbook asks to be recalculated."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        own = next(each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
        link = next(value for key, value in own.items() if key.endswith("}id"))
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
        is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}"), is_stale
