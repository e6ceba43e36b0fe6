"""Resolve the names and ids that users pass to variable ids."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.model.records import VariableId

# At most 18 digits, so that the id fits in an int64.
_DEFAULT_NAME = re.compile(r"x(0|[1-9][0-9]{0,17})")


def get_default_name(id: VariableId) -> str:
    """Return the name of an unnamed variable. Default names are never stored."""
    return f"x{id}"


def require_ordered(items: object, description: str) -> None:
    """Reject a set of several items, whose iteration order depends on the hash seed."""
    if isinstance(items, set | frozenset) and len(items) > 1:
        raise ModelError(
            f"{description} are given as a set, which has no order, but their order matters here. "
            f"Give a list, such as {sorted(items, key=str)[:8]!r}."
        )


class Names:
    """Variable lookup by id or name. A subclass defines which ids exist."""

    names: Mapping[VariableId, str]
    """The names that differ from the default."""
    _id_by_name: Mapping[str, VariableId]

    def __contains__(self, id: VariableId) -> bool:
        raise NotImplementedError

    def __iter__(self) -> Iterator[VariableId]:
        raise NotImplementedError

    def get_name(self, id: VariableId) -> str:
        return self.names.get(id) or get_default_name(id)

    def get_id_by_name(self, name: str) -> VariableId | None:
        """Return the id of the variable called `name`, or None if there is none."""
        if name in self._id_by_name:
            return self._id_by_name[name]
        match = _DEFAULT_NAME.fullmatch(name)
        if match and (id := VariableId(int(match[1]))) in self and id not in self.names:
            return id
        return None

    def find_id(self, key: object) -> VariableId:
        """Resolve an id or a name, and raise ModelError if no variable has it."""
        if isinstance(key, str):
            id = self.get_id_by_name(key)
            if id is None:
                names = map(self.get_name, self)
                raise ModelError(
                    f"There is no variable named {key!r}. {suggest_choices(key, names)}"
                )
            return id
        if isinstance(key, bool) or not isinstance(key, (int, np.integer)):
            raise ModelError(f"Give a variable by its name or its integer id, not {key!r}.")
        if (id := VariableId(int(key))) not in self:
            raise ModelError(f"There is no variable with id {key}.")
        return id

    def find_ids(self, keys: object) -> list[VariableId]:
        """Resolve an iterable of ids or names. A single key is treated as a list of one."""
        if isinstance(keys, dict):
            raise ModelError(
                "Give variables as a list of names or ids. To observe states, pass evidence=."
            )
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            return [self.find_id(keys)]
        return [self.find_id(key) for key in keys]

    def find_ordered_ids(self, keys: object) -> list[VariableId]:
        """Like `find_ids`, but reject a set, for an argument whose order matters."""
        require_ordered(keys, "The variables")
        return self.find_ids(keys)
