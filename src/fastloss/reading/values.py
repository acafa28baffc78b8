"""The values of terms in one chunk's rows. Each column is converted once, however many terms use it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..convert.arrow import to_numpy, with_nulls
from ..convert.functions import Tabled, bin_edges, bin_numbers, hours_of, time_part
from ..convert.numbers import to_numbers
from ..data.terms import Factor, Term
from ..data.vocabulary import Labels, encoded
from ..errors import BadValue
from .forms import Forms
from .levels import TermVocabulary
from .piece import Chunk
from .plan import Plan
from .request import Between
from .spelling import rows_spelling
from .where import COMPARISONS, Condition

Mask = NDArray[np.bool_]


class Values:
    def __init__(self, chunk: Chunk, plan: Plan, forms: Forms, doubtful: str) -> None:
        self.chunk, self._plan, self._forms, self._doubtful = chunk, plan, forms, doubtful
        self.gaps: dict[str, Mask] = {}  # the rows that lack a level or a factor of a product, by column
        self.converted: dict[str, NDArray[Any]] = {}  # the columns of numbers
        self._seconds: dict[str, NDArray[Any]] = {}  # of the times that are compared
        self._hours: dict[str, Tabled] = {}  # of those whose parts are used
        self._encoded: dict[Factor, pa.DictionaryArray] = {}

    def take(self, rows: NDArray[np.int64]) -> Values:
        taken = Values(self.chunk.take(rows), self._plan, self._forms, self._doubtful)
        taken._seconds = {name: seconds[rows] for name, seconds in self._seconds.items()}
        taken._hours = {name: Tabled(table, places[rows]) for name, (table, places) in self._hours.items()}
        return taken

    def numbers(self, column: str) -> NDArray[Any]:
        """NaN where missing."""
        if column not in self.converted:
            target, options = self._plan.target, self._plan.options
            if isinstance(target, Between) and column == str(target):
                from ..convert.timestamps import minutes_between

                ends = {name: self.chunk.columns[name] for name in (target.start, target.end)}
                self.converted[column] = minutes_between(ends, options.timezone, options.date_format, options.missing)
            else:
                array = self.chunk.columns[column]
                self.converted[column] = to_numbers(column, array, self.chunk.decimal, options.missing)
                self._forms.note_numbers(column, array, self.converted[column])
        return self.converted[column]

    def term_numbers(self, term: Term) -> NDArray[Any]:
        """Of a term without levels."""
        return self.numbers(term.numbers[0]) if len(term.numbers) == 1 else self.product(term.name, term.numbers)

    def product(self, name: str, columns: Sequence[str]) -> NDArray[np.float64]:
        """It is finite, apart from the rows that it adds to `gaps`."""
        with np.errstate(all="ignore"):
            product = reduce(np.multiply, [np.asarray(self.numbers(each), np.float64) for each in columns])
        if not np.isfinite(product).all():
            for column, values in [*((each, self.numbers(each)) for each in columns), (name, product)]:
                check_finite(column, values)
                if np.isnan(values).any():
                    self.gaps[column] = np.isnan(values)
        return product

    def labels(self, vocabulary: TermVocabulary) -> Labels:
        if isinstance(factor := vocabulary.source, Factor):
            labels = vocabulary.labels(self._levels(factor), self._doubtful)
            if (absent := labels.absent()) is not None:
                self.gaps[factor.column] = absent | self.gaps.get(factor.column, False)
            return labels
        left, right = (each.numbers.astype(np.int64).take(each.indices) for each in map(self.labels, factor))
        pairs = left << 32 | right  # below 0 where either is absent
        return vocabulary.labels(with_nulls(pairs, pairs >= 0).dictionary_encode())

    def judge(self, condition: Condition) -> tuple[Mask, Mask]:
        """The rows that meet it, and those that lack the value to tell."""
        factor = condition.term.factors[0]
        if condition.kind == "text":
            is_equal, absent = self._spells(factor.column, condition)
            return (is_equal == (condition.sign == "==")) & ~absent, absent
        if condition.kind == "time":
            self._read_time(factor.column)
            return _compared(self._seconds[factor.column], condition)
        if factor.is_time:
            table, places = self._time_part(factor)
            meets, absent = _compared(table, condition)
            return meets.take(places), absent.take(places)
        if condition.kind == "function":
            return _compared(bin_edges(self._bins(factor), factor.width or ""), condition)
        return _compared(self.term_numbers(condition.term), condition)

    def _read_time(self, column: str) -> None:
        from ..convert.timestamps import clock_time

        if column not in self._seconds and column not in self._hours:
            options, array = self._plan.options, self.chunk.columns[column]
            times = clock_time(column, array, options.timezone, options.date_format, options.missing)
            self._forms.note_times(column, times)
            if column in self._plan.compared_times:
                self._seconds[column] = times.seconds + times.fraction
            if column in self._plan.parted_times:
                self._hours[column] = hours_of(times.seconds)

    def _time_part(self, factor: Factor) -> Tabled:
        self._read_time(factor.column)
        return time_part(factor.function or "", self._hours[factor.column])

    def _bins(self, factor: Factor) -> NDArray[np.float64]:
        return bin_numbers(factor.column, self.numbers(factor.column), factor.width or "")

    def _levels(self, factor: Factor) -> pa.DictionaryArray:
        if factor not in self._encoded:
            if factor.is_time:
                table, places = self._time_part(factor)
                self._encoded[factor] = _taken(_encoded_keys(table), places)
            elif factor.function:
                self._encoded[factor] = _encoded_keys(self._bins(factor))
            else:
                self._encoded[factor] = encoded(factor.column, self.chunk.columns[factor.column])
        return self._encoded[factor]

    def _spells(self, column: str, condition: Condition) -> tuple[Mask, Mask]:
        listed = {str(each).lower() for levels in self._plan.listed.get(column, ()) for each in levels}
        return rows_spelling(column, self.chunk.columns[column], condition, set(self._plan.options.missing) - listed)


def check_finite(column: str, values: NDArray[Any]) -> None:
    """Missing values pass."""
    if (is_infinite := np.isinf(values)).any():
        raise BadValue(column, int(is_infinite.argmax()), "is infinite")


def _compared(values: NDArray[Any], condition: Condition) -> tuple[Mask, Mask]:
    absent = np.isnan(values)
    with np.errstate(over="ignore"):  # a value is compared in the column's own precision
        return COMPARISONS[condition.sign](values, condition.value) & ~absent, absent


def _encoded_keys(keys: NDArray[np.float64]) -> pa.DictionaryArray:
    is_valid = ~np.isnan(keys)
    first, last = np.fmin.reduce(keys, initial=np.inf), np.fmax.reduce(keys, initial=-np.inf)
    if not 0 <= last - first < 1 << 15:
        return with_nulls(np.where(is_valid, keys, 0).astype(np.int64), is_valid).dictionary_encode()
    span = np.arange(int(first), int(last) + 1)
    indices = with_nulls(np.fmax(keys - first, 0).astype(np.int16), is_valid)
    return pa.DictionaryArray.from_arrays(indices, with_nulls(span), safe=False)


def _taken(table: pa.DictionaryArray, places: NDArray[np.intp]) -> pa.DictionaryArray:
    """As `take` does, which is slow on a table with a null."""
    indices = to_numpy(table.indices, f"i{table.indices.type.byte_width}", -1).take(places)
    return pa.DictionaryArray.from_arrays(with_nulls(indices, indices >= 0), table.dictionary, safe=False)
