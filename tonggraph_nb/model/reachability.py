"""Searches along the arcs of a mutable model, at a cost that depends on the variables visited."""

from collections.abc import Callable, Iterator

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import VariableId


def iterate_reachable(
    start_ids: list[VariableId], get_neighbors: Callable[[VariableId], list[VariableId]]
) -> Iterator[VariableId]:
    """Yield `start_ids` and the variables reachable from them, in breadth-first order."""
    queue, visited = list(start_ids), set(start_ids)
    for id in queue:
        yield id
        unvisited = [neighbor for neighbor in get_neighbors(id) if neighbor not in visited]
        visited.update(unvisited)
        queue.extend(unvisited)


def check_acyclic(model: Model, child: VariableId, parents: list[VariableId]) -> None:
    """Raise ModelError if `parents` includes `child` or one of its descendants."""
    get_name, factors = model.variables.get_name, model.factors
    if child in parents:
        raise ModelError(f"{get_name(child)!r} cannot be its own parent.")
    if not factors.get_children(child):
        return
    # Either search would find a cycle. Alternating between them until one is exhausted makes
    # building a long chain take linear time, in any order.
    descendants = iterate_reachable([child], factors.get_children)
    ancestors = iterate_reachable(parents, factors.get_parents)
    for descendant, ancestor in zip(descendants, ancestors, strict=False):
        if descendant in parents or ancestor == child:
            parent = next(
                id for id in iterate_reachable([child], factors.get_children) if id in parents
            )
            raise ModelError(
                f"{get_name(parent)!r} cannot be a parent of {get_name(child)!r}: it descends from "
                f"{get_name(child)!r}, so the arrows would form a cycle."
            )
