"""Types of the arguments that users pass to the public API, before validation.

The key type of `Mapping` is invariant, so each accepted key type is listed separately.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike

from tonggraph_nb.model.records import VariableKey

type VariableKeys = VariableKey | Iterable[VariableKey]
"""One variable or several, each by id or name."""

type FactorKey = int | str
"""A factor's id, or the name of a CPD's child."""

type StateLike = Hashable
"""A state's label, or a value that `labels.LabelMatcher` matches to it, such as 0 or True."""

type StateMapping[Value] = (
    Mapping[str, Value] | Mapping[int, Value] | Mapping[bool, Value] | Mapping[StateLike, Value]
)
type VariableMapping[Value] = (
    Mapping[str, Value] | Mapping[int, Value] | Mapping[VariableKey, Value]
)

type LabeledWeights = StateMapping[float | str] | pd.Series
"""`{state: weight}`, or `{"p": P(true)}`. A weight may be text, such as "1/4" or "25%"."""

type LabeledTable = pd.DataFrame | pd.Series
"""A wide or long table, with state labels in its index or its columns."""

type PriorLike = LabeledWeights | pd.DataFrame | ArrayLike
"""One weight for each state, by label or in the order of the states."""

type TableLike = ArrayLike | LabeledTable | LabeledWeights | Sequence[TableLike]
"""Flat values, an array, a labelled table, or a sequence of rows that may be labelled."""

type Observation = StateLike | LabeledWeights
"""Hard evidence as a state or `{"state": s}`, or soft evidence as `{state: likelihood}`."""

type EvidenceLike = VariableMapping[Observation | None] | pd.Series
"""The `evidence` argument. None, NaN or blank text marks a variable as unobserved."""

type OrderingHeuristic = Literal["min-fill", "min-degree", "min-weight", "weighted-min-fill"]

type EliminationOrder = OrderingHeuristic | Iterable[VariableKey]
"""The name of a greedy heuristic, or the variables in the order of their elimination."""
