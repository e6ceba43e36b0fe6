"""Parse numbers from text, by the same rules in sheets, DataFrames, labels and the workbench."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

import numpy as np

from tonggraph_nb.errors import ModelError

_UNGROUPED_NUMBER = re.compile(
    r"(?P<digits>[+-]?(?:\d++(?:[.,]\d*+)?|[.,]\d++))"
    r"(?:[eE](?P<exponent>[+-]?\d{1,4}))?\s*+(?P<percent>%?)"
)
# Thousands separators, and a decimal mark that differs from them: 1,234.5 or 1 234,5.
_GROUPED_NUMBER = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<separator>[.,'’ ])\d{3}(?:(?P=separator)\d{3})*+"
    r"(?:(?!(?P=separator))[.,]\d++)?"
)


def parse_decimals(text: str) -> list[Decimal]:
    """Return every value that `text` can denote, with the decimal-mark interpretation first.

    >>> [[float(value) for value in parse_decimals(text)] for text in ("5%", "1,250", "wet")]
    [[0.05], [1.25, 1250.0], []]
    """
    text, values = _normalize_text(text), []
    if match := _UNGROUPED_NUMBER.fullmatch(text):
        exponent = int(match["exponent"] or 0) - 2 * bool(match["percent"])
        values.append(Decimal(f"{match['digits'].replace(',', '.')}e{exponent}"))
    if match := _GROUPED_NUMBER.fullmatch(text):
        values.append(Decimal(text.replace(match["separator"], "").replace(",", ".")))
    return values


def parse_number(cell: object, is_probability: bool = True, decimal_marks: str = ".") -> float:
    """Parse a finite, non-negative number from a cell's text or numeric value.

    Text such as 1,234 is rejected as ambiguous, unless `is_probability` excludes a thousands
    separator, or its separator is the only character in `decimal_marks`.

    >>> [parse_number(text) for text in ("1/4", "20%", "0,25", " 1e-3 ", "1,234.5")]
    [0.25, 0.2, 0.25, 0.001, 1234.5]
    """
    if isinstance(cell, str):
        value = _parse_text(cell.strip(), is_probability, decimal_marks)
    elif isinstance(cell, bool) or not isinstance(
        cell, int | float | np.integer | np.floating | Decimal | Fraction
    ):
        raise _build_syntax_error(cell)
    else:
        value = float(Decimal(cell) if isinstance(cell, int) else cell)  # a huge int is inf
    if not 0 <= value < math.inf:
        raise ModelError(f"A value must be finite and not negative, but one is {cell!r}.")
    return value


def is_numeric(cell: object) -> bool:
    """Test whether a cell has the syntax of a number or of a fraction."""
    return all(map(parse_decimals, str(cell).split("/", 1)))


def detect_decimal_marks(cells: Iterable[object]) -> str:
    """Return the decimal marks that occur in the unambiguous numbers among `cells`."""
    texts = {part for cell in cells if isinstance(cell, str) for part in cell.split("/")}
    marks = set()
    for text in map(_normalize_text, texts):
        if len(parse_decimals(text)) == 1:
            grouped = _GROUPED_NUMBER.fullmatch(text)
            marks |= set(text) - {grouped["separator"] if grouped else ""}
    return "".join(mark for mark in ".," if mark in marks)


def _parse_text(text: str, is_probability: bool, decimal_marks: str) -> float:
    if not text:
        raise ModelError("A cell is empty.")
    if text.startswith("="):
        raise ModelError(
            f"{text!r} is a formula with no saved value. Type its result, or save the file in a "
            "spreadsheet program, which computes it."
        )
    terms, values = text.split("/", 1), []
    for term in map(_normalize_text, terms):
        if not (candidates := parse_decimals(term)):
            raise _build_syntax_error(text)
        excludes_thousands = is_probability and len(terms) == 1
        if len(candidates) > 1 and not excludes_thousands and decimal_marks != term[-4]:
            raise ModelError(
                f"{term!r} could be {candidates[1]} or {candidates[0]}. "
                f"Write {candidates[1]} or {term}0."
            )
        values.append(float(candidates[0]))
    if len(values) == 1:
        return values[0]
    return values[0] / values[1] if values[1] else math.inf


def _normalize_text(text: str) -> str:
    """Convert spaces and signs to ASCII, but not numerals, so that 10² does not become 102."""
    if not text.isascii():
        text = "".join(
            character if character.isnumeric() else unicodedata.normalize("NFKC", character)
            for character in text.replace("−", "-")
        )
    return text.strip()


def _build_syntax_error(cell: object) -> ModelError:
    return ModelError(f"Expected a number such as 0.25, 1/4 or 25%, but {cell!r} is not a number.")
