"""Select the subgraph near a query, for inference with a radius or a size limit.

    query and evidence → their owner nodes → the nodes within the radius → their variables
    → the factors incident to those → the other variables of those factors

A variable with no owner acts as a node, adjacent to the variables that share a factor with it.
A *node key* is an owner node's id or, for such a variable, `~id`, which is negative.
"""

from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import VariableId
from tonggraph_nb.model.snapshot import Snapshot, create_snapshot


def find_nearby_nodes(
    model: Model,
    query_ids: list[VariableId],
    observed_ids: list[VariableId],
    radius: int | None,
    max_nodes: int | None,
) -> list[int]:
    """Return node keys in breadth-first order. `max_nodes` never excludes the query's nodes."""
    visited = dict.fromkeys(_get_node_key(model, id) for id in query_ids)

    def visit_nodes(candidates: Iterable[int]) -> list[int]:
        new_nodes = []
        for node in candidates:
            if max_nodes is not None and len(visited) >= max_nodes:
                break
            if node not in visited:
                visited[node] = None
                new_nodes.append(node)
        return new_nodes

    visit_nodes(_get_node_key(model, id) for id in sorted(observed_ids))
    frontier = list(visited)
    for _ in count() if radius is None else range(radius):
        neighbors = (other for node in frontier for other in _iterate_neighbors(model, node))
        if not (frontier := visit_nodes(neighbors)):
            break
    return list(visited)


def build_neighborhood(
    model: Model, nodes: list[int], max_factors: int | None
) -> tuple[Snapshot, list[VariableId]]:
    """Return the subgraph of the first `max_factors` factors at `nodes`, and its boundary."""
    get_factors = model.factors.get_incident_factors
    inner_ids = [id for node in nodes for id in _get_node_variables(model, node)]
    nearest_first = dict.fromkeys(factor for id in inner_ids for factor in get_factors(id))
    factor_ids = set(list(nearest_first)[:max_factors])
    variable_ids = sorted(set(inner_ids).union(*map(model.factors.get_scope, factor_ids)))
    boundary = [id for id in variable_ids if not factor_ids.issuperset(get_factors(id))]
    snapshot = create_snapshot(
        model, np.array(variable_ids, np.int64), np.array(sorted(factor_ids), np.int64)
    )
    return snapshot, boundary


def _get_node_key(model: Model, variable_id: VariableId) -> int:
    return model.variables.owners.get(variable_id, ~variable_id)


def _get_node_variables(model: Model, node: int) -> list[VariableId]:
    return [VariableId(~node)] if node < 0 else sorted(model.variables.owned.get(node, ()))


def _iterate_neighbors(model: Model, node: int) -> Iterator[int]:
    if node >= 0:
        yield from sorted(model.owner_graph[node])
    for variable_id in _get_node_variables(model, node):
        for factor_id in model.factors.get_incident_factors(variable_id):
            others = (_get_node_key(model, id) for id in model.factors.get_scope(factor_id))
            yield from (other for other in others if node < 0 or other < 0)
