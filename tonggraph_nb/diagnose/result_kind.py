"""The tag that identifies which diagnostic function produced a DataFrame."""

from enum import StrEnum, auto

import pandas as pd


class ResultKind(StrEnum):
    """The value of `attrs["kind"]` in a diagnostic DataFrame: the name of its function.

    pandas copies `attrs` to a selection of rows, so the selection has the same kind.
    """

    CHECK = auto()
    SURPRISE = auto()
    EVIDENCE_IMPACT = auto()
    VALUE_OF_INFORMATION = auto()
    SENSITIVITY = auto()
    SUGGEST_CHANGES = auto()
    PROPAGATION_ERRORS = auto()
    RADIUS_SWEEP = auto()


def tag_result(frame: pd.DataFrame, kind: ResultKind, **attrs: object) -> pd.DataFrame:
    """Add `kind` and `attrs` to `frame.attrs`, and return `frame`."""
    frame.attrs.update({"kind": kind, **attrs}.items())
    return frame


def get_result_kind(frame: pd.DataFrame) -> ResultKind | None:
    """Return the kind of a diagnostic result, or None for any other DataFrame.

    A plain string also counts, because Parquet stores `attrs` as JSON.
    """
    kind = frame.attrs.get("kind")
    return ResultKind(kind) if isinstance(kind, str) and kind in ResultKind else None
