"""Convert between message indices and the names of their source and target nodes."""

from functools import cached_property

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.inference.method import Direction, decode_directed_edge
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.records import Ints, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot

# A name as a Python string, with its dict entry and its copy in an index.
_BYTES_PER_NAME = 200


def build_joint_index(model: Snapshot, variables: list[VariableIndex]) -> pd.MultiIndex:
    """The joint states of `variables`, with the last varying fastest."""
    return pd.MultiIndex.from_product(
        [list(model.get_states(variable)) for variable in variables],
        names=list(map(model.get_variable_name, variables)),
    )


class MessageNames:
    """Names each message (source, target): one is a variable's name, the other a factor's title."""

    def __init__(self, model: Snapshot) -> None:
        self._model = model

    def get_endpoints(self, message: int) -> tuple[str, str]:
        model = self._model
        edge, direction = decode_directed_edge(message)
        variable = model.get_variable_name(model.edge_variable[edge])
        factor = model.get_factor_title(int(model.scope_start.searchsorted(edge, side="right")) - 1)
        return (factor, variable) if direction is Direction.TO_VARIABLE else (variable, factor)

    def get_label(self, message: int) -> str:
        return " → ".join(self.get_endpoints(message))

    def build_index(self, messages: Ints) -> pd.MultiIndex:
        """An index of `messages`, with the levels `source` and `target`."""
        names, source_codes = self._encoding
        return pd.MultiIndex(
            [names, names],  # type: ignore[list-item]
            [source_codes[messages], source_codes[messages ^ 1]],  # type: ignore[list-item]
            names=["source", "target"],
            verify_integrity=False,
        )

    def find_message(self, endpoints: object) -> int:
        """The index of the message that `endpoints` names, as (source, target)."""
        if not isinstance(endpoints, tuple | list) or len(endpoints) != 2:
            raise ModelError(
                "A message must be a (source, target) pair, such as ('Rain', 'P(Grass | Rain)'), "
                f"not {endpoints!r}."
            )
        source, target = map(str, endpoints)
        names, source_codes = self._encoding
        outgoing = np.flatnonzero((names == source)[source_codes])
        if not len(outgoing):
            choices = names[pd.unique(source_codes)]
            raise ModelError(
                f"No message has the source {source!r}. {suggest_choices(source, choices)}"
            )
        targets = names[source_codes[outgoing ^ 1]].tolist()
        if target not in targets:
            raise ModelError(
                f"No message goes from {source!r} to {target!r}. {suggest_choices(target, targets)}"
            )
        return int(outgoing[targets.index(target)])

    @cached_property
    def _encoding(self) -> tuple[pd.Index[str], Ints]:
        """The distinct names of the nodes, and by message the index of its source's name."""
        model = self._model
        node_count = model.variable_count + model.factor_count
        require_allocation(
            _BYTES_PER_NAME * node_count + 40 * len(model.edge_variable), "Naming the messages"
        )
        codes: dict[str, int] = {}
        variables, factors = (
            np.fromiter((codes.setdefault(name, len(codes)) for name in names), np.int64)
            for names in (
                map(model.get_name, model),
                map(model.get_factor_title, range(model.factor_count)),
            )
        )
        sources = np.column_stack([variables[model.edge_variable], factors[model.edge_factor]])
        return pd.Index(list(codes), dtype="str"), sources.ravel()
