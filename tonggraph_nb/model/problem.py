"""An inference problem: a query, evidence, and the active subgraph on which it is solved.

By default the active subgraph is the connected components that contain the query. With `radius`,
`max_nodes` or `max_factors`, `neighborhood` selects it.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import TypedDict
from uuid import UUID

import numpy as np

from tonggraph_nb.model.connectivity import label_variable_components
from tonggraph_nb.model.evidence import merge_evidence, to_observation
from tonggraph_nb.model.inputs import EvidenceLike, VariableKeys
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.neighborhood import build_neighborhood, find_nearby_nodes
from tonggraph_nb.model.records import Evidence, Ints, NodeKey, Position, VariableId
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot, create_snapshot
from tonggraph_nb.model.values import validate_count

# Each can be nearly as large as the model, and one problem uses two.
_MAX_CACHED_SUBGRAPHS = 3


class ActiveSubgraph(TypedDict):
    """The ids in an active subgraph, as `Graph.compile_active_subgraph` returns them."""

    variables: list[int]
    factors: list[int]
    graph_nodes: list[int]
    boundary_variables: list[int]
    truncated: bool


@dataclass(frozen=True, eq=False)
class InferenceProblem:
    """The input of an inference method. Later edits of the model do not affect it."""

    model: Snapshot
    """The active subgraph."""
    query: Ints
    """Indices in `model`, in the requested order and without duplicates."""
    evidence: Mapping[VariableId, Evidence]
    """It may include variables outside the active subgraph."""
    graph_nodes: list[int]
    """The ids of the active owner nodes."""
    boundary: list[VariableId]
    """The active variables that are in the scope of an excluded factor."""
    radius: int | None
    epoch: int
    stored_evidence: Mapping[VariableId, Evidence]
    """The model's own evidence at the time, before the call's evidence overrode it."""
    instance_id: UUID
    """`Model.instance_id` of the model that this was built from."""
    positions: Mapping[NodeKey, Position]
    """The model's node positions. This alone reflects later edits, as no result depends on it."""
    disconnected_components: Snapshot | None = None
    """The components with evidence but no query variable. They matter only if it is impossible."""

    @property
    def truncated(self) -> bool:
        return bool(self.boundary)

    def get_named_evidence(self) -> dict[str, str | dict[str, float]]:
        """Return the evidence by variable name, in the form that `evidence=` takes."""
        observations = {}
        for id, evidence in sorted(self.evidence.items()):
            snapshot = self.model
            if self.disconnected_components and id not in snapshot:
                snapshot = self.disconnected_components
            states = () if evidence.state else snapshot.get_states(snapshot.find_index(id))
            observations[snapshot.get_name(id)] = to_observation(evidence, states)
        return observations

    def to_dict(self) -> ActiveSubgraph:
        return {
            "variables": self.model.variable_ids.tolist(),
            "factors": self.model.factor_ids.tolist(),
            "graph_nodes": list(self.graph_nodes),
            "boundary_variables": list(self.boundary),
            "truncated": self.truncated,
        }


def build_problem(
    model: Model,
    query_variables: VariableKeys | None = None,
    evidence: EvidenceLike | None = None,
    radius: int | None = None,
    max_nodes: int | None = None,
    max_factors: int | None = None,
) -> InferenceProblem:
    """Validate the arguments and snapshot the active subgraph. No query means all variables."""
    limits = {"radius": radius, "max_nodes": max_nodes, "max_factors": max_factors}
    radius, max_nodes, max_factors = (
        None if limit is None else validate_count(limit, name) for name, limit in limits.items()
    )
    with model.lock:
        observations = merge_evidence(model, evidence)
        observed_ids = list(observations)
        if query_variables is None:
            query_ids = model.variables.get_ids()
        else:
            ids = list(dict.fromkeys(model.variables.find_ids(query_variables)))
            query_ids = np.array(sorted(ids) if isinstance(query_variables, Set) else ids, np.int64)
        disconnected_components = None
        boundary: list[VariableId] = []
        if radius is None and max_nodes is None and max_factors is None:
            subgraph, disconnected_components = _select_components(model, query_ids, observed_ids)
            owners = model.variables.owners
            owner_ids = {owners[id] for id in subgraph if id in owners} if owners else set()
        else:
            start_ids = sorted(query_ids.tolist())
            nodes = find_nearby_nodes(model, start_ids, observed_ids, radius, max_nodes)
            subgraph, boundary = build_neighborhood(model, nodes, max_factors)
            owner_ids = {node for node in nodes if node >= 0}
        return InferenceProblem(
            model=subgraph,
            query=subgraph.variable_ids.searchsorted(query_ids),
            evidence=observations,
            graph_nodes=sorted(owner_ids),
            boundary=boundary,
            radius=radius,
            epoch=model.epoch,
            stored_evidence=dict(model.evidence),
            instance_id=model.instance_id,
            positions=model.positions,
            disconnected_components=disconnected_components,
        )


def _select_components(
    model: Model, query_ids: Ints, observed_ids: list[VariableId]
) -> tuple[Snapshot, Snapshot | None]:
    """Return the components that contain the query, and the other components with evidence."""
    snapshot = model.get_snapshot()
    if len(query_ids) == snapshot.variable_count:
        return snapshot, None
    labels, cache = label_variable_components(snapshot), _get_subgraph_cache(snapshot)
    if len(query_ids) and not labels.any():
        return snapshot, None

    def get_components(ids: Ints | list[VariableId]) -> frozenset[int]:
        return frozenset(labels[snapshot.variable_ids.searchsorted(ids)].tolist())

    def get_subgraph(components: frozenset[int]) -> Snapshot:
        if components not in cache:
            variable_mask = np.isin(labels, list(components))
            if variable_mask.all():
                return snapshot
            if len(cache) >= _MAX_CACHED_SUBGRAPHS:
                del cache[next(iter(cache))]
            # A scope lies in one component, so any one of its variables identifies that.
            factor_mask = variable_mask[snapshot.edge_variable[snapshot.scope_start[:-1]]]
            cache[components] = create_snapshot(
                model, snapshot.variable_ids[variable_mask], snapshot.factor_ids[factor_mask]
            )
        return cache[components]

    queried = get_components(query_ids)
    disconnected = get_components(observed_ids) - queried
    return get_subgraph(queried), get_subgraph(disconnected) if disconnected else None


@cache_per_snapshot
def _get_subgraph_cache(snapshot: Snapshot) -> dict[frozenset[int], Snapshot]:
    """Return the recent subgraphs by component labels. Reuse preserves their cached plans."""
    return {}
