"""Edit the owner graph, which defines distances for `radius` and has no other role in inference."""

import json
from collections.abc import Iterable, Mapping

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import Edge, JsonValue, Node
from tonggraph_nb.model.values import validate_count, validate_text


def find_node(model: Model, node: object) -> int:
    """Resolve an owner node's id or external id, and raise ModelError if no node has it."""
    if isinstance(node, str):
        id = model.external_ids.get(node, -1)
    else:
        id = validate_count(node, "A node's id")
    if id not in model.nodes:
        raise ModelError(f"There is no node {node!r}. Add it with add_node first.")
    return id


def add_node(
    model: Model,
    external_id: str | None,
    labels: Iterable[str] | None,
    properties: Mapping[str, object] | None,
) -> int:
    with model.transaction():
        if external_id is not None:
            external_id = validate_text(external_id, "An external id")
            if external_id in model.external_ids:
                raise ModelError(f"There is already a node with external id {external_id!r}.")
        label_list = [labels] if isinstance(labels, str) else labels or ()
        valid_labels = tuple(validate_text(label, "A node's label") for label in label_list)
        json_properties = _normalize_properties(properties)
        id = model.allocate_id("nodes")
        model.put("nodes", id, Node(id, external_id, valid_labels, json_properties))
    return id


def add_edge(
    model: Model,
    source: int | str,
    target: int | str,
    edge_type: str,
    properties: Mapping[str, object] | None,
) -> int:
    with model.transaction():
        endpoints = find_node(model, source), find_node(model, target)
        edge_type = validate_text(edge_type, "An edge's type")
        json_properties = _normalize_properties(properties)
        id = model.allocate_id("edges")
        model.put("edges", id, Edge(id, *endpoints, edge_type, json_properties))
    return id


def _normalize_properties(properties: Mapping[str, object] | None) -> dict[str, JsonValue]:
    """Return a copy of `properties` after a JSON round trip, as the store would load it."""
    try:
        return json.loads(json.dumps(dict(properties or {}), default=lambda value: value.tolist()))
    except TypeError, ValueError, AttributeError:
        raise ModelError(
            f"Properties must map names to text, numbers, booleans or lists, not {properties!r}."
        ) from None
