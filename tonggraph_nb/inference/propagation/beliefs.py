"""The beliefs of a run as a dict of dicts, whose entries are computed on access."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Self

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.records import Floats, Ints, VariableIndex, VariableKey
from tonggraph_nb.model.snapshot import Snapshot

type Belief = dict[str, float]

# Storing this many entries takes about a millisecond.
_MAX_STORED_COUNT = 1_000
_MAX_REPR_COUNT = 100


class Beliefs(dict[VariableKey, Belief]):
    """Read-only `{state: p}` for each query variable. Its keys are ids, and names work too.

    It derives from `dict` because pandas and `json` test for that type, and takes its accessors
    from `Mapping`. The underlying dict stores only the first entries, for C code that reads it
    directly: `json` writes `{}` if it is empty.
    """

    def __init__(self, model: Snapshot, flat_marginals: Floats, query: Ints) -> None:
        self._model, self._marginals, self._query = model, flat_marginals, query
        stored = query[:_MAX_STORED_COUNT]
        beliefs = map(self._build_belief, stored.tolist())
        dict.update(self, zip(model.variable_ids[stored].tolist(), beliefs, strict=True))

    def __getitem__(self, key: object) -> Belief:
        try:
            return self._build_belief(self._model.find_index(key))
        except ModelError as error:
            raise KeyError(f"This run has no belief for {key!r}. {error}") from None

    def __iter__(self) -> Iterator[int]:
        return iter(self._model.variable_ids[self._query].tolist())

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._model.variable_ids[self._query].tolist())

    def __len__(self) -> int:
        return len(self._query)

    def __repr__(self) -> str:
        if len(self) > _MAX_REPR_COUNT:
            return f"<beliefs of {len(self):,} variables>"
        return repr(self.copy())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __or__(self, other: dict[VariableKey, Belief]) -> dict[VariableKey, Belief]:  # type: ignore[override]
        return self.copy() | other

    def __ror__(self, other: dict[VariableKey, Belief]) -> dict[VariableKey, Belief]:  # type: ignore[override]
        return other | self.copy()

    def __reduce__(self) -> tuple[type[Self], tuple[Snapshot, Floats, Ints]]:
        return type(self), (self._model, self._marginals, self._query)

    def copy(self) -> dict[VariableKey, Belief]:
        """All entries, in a plain dict."""
        return dict(zip(self, map(self._build_belief, self._query.tolist()), strict=True))

    def _build_belief(self, variable: VariableIndex) -> Belief:
        values = self._marginals[self._model.get_state_slice(variable)].tolist()
        return dict(zip(self._model.get_states(variable), values, strict=True))

    def _reject_mutation(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("The beliefs of a run are read-only. Call .copy() for a mutable dict.")

    # The stubs give `dict` narrower signatures for these than `Mapping` has.
    keys: Any = Mapping.keys
    values: Any = Mapping.values
    items: Any = Mapping.items
    get: Any = Mapping.get
    __contains__: Any = Mapping.__contains__
    __eq__: Any = Mapping.__eq__
    __setitem__ = __delitem__ = __ior__ = _reject_mutation
    clear = pop = popitem = setdefault = update = _reject_mutation
