"""Match a user's value to a state label or variable name, by the same rules in every call."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from tonggraph_nb.model.numbers import parse_decimals

# Labels that pandas parses as missing values by default.
_PANDAS_NA_LABELS = {"NA", "N/A", "n/a", "#N/A", "None", "NULL", "null", "NaN", "nan", "<NA>"}


def to_state_label(state: object) -> str:
    """Convert a state to its label. An integer is a label, never an index.

    >>> to_state_label(0), to_state_label(True)
    ('0', 'true')
    """
    return str(state).lower() if isinstance(state, (bool, np.bool_)) else str(state)


def is_missing(cell: object) -> bool:
    return (
        cell is None
        or cell is pd.NA
        or cell is pd.NaT
        or (isinstance(cell, (float, np.floating)) and math.isnan(cell))
    )


def is_blank(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def is_blank_row(cells: Iterable[object]) -> bool:
    return all(map(is_blank, cells))


def select_na_labels(states: Sequence[str]) -> list[str]:
    """Return the labels that pandas parses as missing values."""
    return [state for state in states if state in _PANDAS_NA_LABELS]


class LabelMatcher:
    """Finds a label by its exact text or else by a form that a spreadsheet converts it to.

    The first rule with a match applies: the exact text; the stripped text; the text with case and
    whitespace normalised; the numeric value. A missing value matches the labels that pandas
    parses as missing.

    >>> labels = LabelMatcher(["01", "Wet grass", "TRUE"])
    >>> [labels.find_index(cell) for cell in (1.0, " wet  GRASS", True, "dry")]
    [0, 1, 2, None]
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._index_by_label = {label: index for index, label in enumerate(labels)}

    def find_candidates(self, cell: object) -> list[int]:
        """Return the indices of the labels that `cell` matches; several if it is ambiguous."""
        text = to_state_label(cell)
        for spelling in (text, str(cell)):  # True also finds the label "True"
            if spelling in self._index_by_label:
                return [self._index_by_label[spelling]]
        if is_missing(cell):
            return [self._index_by_label[label] for label in select_na_labels(self._labels)]
        for key in _generate_text_keys(text):
            if key in self._indices_by_key:
                return self._indices_by_key[key]
        values = parse_decimals(text)
        if not isinstance(cell, str):
            values = values[:1]
        elif not any(key in self._indices_by_key for key in _generate_numeric_keys(text)):
            return []
        return sorted({index for value in values for index in self._indices_by_key.get(value, ())})

    def find_index(self, cell: object) -> int | None:
        """Return the index of the only matching label, or None."""
        indices = self.find_candidates(cell)
        return indices[0] if len(indices) == 1 else None

    @cached_property
    def _indices_by_key(self) -> dict[Hashable, list[int]]:
        indices = defaultdict(list)
        for index, label in enumerate(self._labels):
            for key in (*_generate_text_keys(label), *_generate_numeric_keys(label)):
                indices[key].append(index)
        return dict(indices)


@lru_cache(maxsize=256)
def get_matcher(labels: tuple[str, ...]) -> LabelMatcher:
    """Return a cached matcher, to avoid indexing the same labels for each row of data."""
    return LabelMatcher(labels)


def _generate_text_keys(text: str) -> Iterator[Hashable]:
    yield "stripped", text.strip()
    yield "folded", " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _generate_numeric_keys(text: str) -> Iterator[Hashable]:
    """Yield the values that suffice for a match: 1,000 never matches 1, nor 1.000 1000."""
    values = parse_decimals(text)
    if len(values) > 1 and "." in text:
        del values[1]
    elif len(values) > 1 and values[0] % 1 == 0:
        del values[0]
    yield from values
