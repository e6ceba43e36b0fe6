"""The record that each model check yields."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tonggraph_nb.model.records import FactorId, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot

type Severity = Literal["error", "warning", "info"]
"""In descending order of severity."""


class Finding(NamedTuple):
    """One row of the result of `check`."""

    severity: Severity
    kind: str
    message: str
    fix: str
    variables: tuple[str, ...] = ()
    factor: FactorId | None = None
    """The table to edit. None means the prior of `variables[0]`."""
    row: int | None = None
    """The row of the entry to edit; None if the finding concerns no table."""
    column: int | None = None


def get_variable_names(model: Snapshot, variables: Iterable[VariableIndex]) -> tuple[str, ...]:
    return tuple(map(model.get_variable_name, variables))
