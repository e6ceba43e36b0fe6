"""Find the shortest loop of the factor graph through a variable, or through the nearest node.

A node is on a loop if it belongs to a biconnected component with more than one edge. A variable's
node is its index, and the node of factor f is ~f.
"""

from collections import deque

import networkx as nx

from tonggraph_nb.inference.runtime.memory import require_workspace
from tonggraph_nb.model.records import Bools, NodeKey, VariableId, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot

# Two networkx graphs and the search for their loops, for each variable, factor and edge.
_BYTES_PER_ELEMENT = 700


class LoopFinder:
    """Finds the loops whose variables are all in the mask `is_free`."""

    def __init__(self, model: Snapshot, is_free: Bools) -> None:
        require_workspace(model, "The search for loops", bytes_per_element=_BYTES_PER_ELEMENT)
        self._model = model
        is_free_edge = is_free[model.edge_variable]
        variables, factors = model.edge_variable[is_free_edge], model.edge_factor[is_free_edge]
        graph: nx.Graph[int] = nx.Graph()
        # The constructor would swallow KeyboardInterrupt.
        graph.add_edges_from(zip(variables.tolist(), (~factors).tolist(), strict=True))
        self._cyclic_subgraph: nx.Graph[int] = nx.Graph()
        for component_edges in nx.biconnected_component_edges(graph):
            if len(component_edges) > 1:
                self._cyclic_subgraph.add_edges_from(component_edges)
        # Multi-source breadth-first search, from a virtual root adjacent to every node on a loop.
        graph.add_node(root := model.variable_count)
        self._nearest_loop_node: dict[int, int] = {}
        for parent, node in nx.generic_bfs_edges(
            graph,
            root,
            lambda node: iter(self._cyclic_subgraph) if node == root else graph.neighbors(node),
        ):
            self._nearest_loop_node[node] = self._nearest_loop_node.get(parent, node)

    def is_on_loop(self, variable: VariableIndex) -> bool:
        return variable in self._cyclic_subgraph

    def find_nearest_loop(self, variable: VariableIndex) -> list[NodeKey]:
        """Return a closed walk, with its first node repeated last; empty if none is reachable."""
        if variable not in self._nearest_loop_node:
            return []
        model = self._model
        return [
            ("variable", int(model.variable_ids[node]))
            if node >= 0
            else ("factor", int(model.factor_ids[~node]))
            for node in self._find_shortest_cycle(self._nearest_loop_node[variable])
        ]

    def _find_shortest_cycle(self, start: int) -> list[int]:
        """Search breadth first from each neighbour of `start`, until two branches meet."""
        predecessors = dict.fromkeys(self._cyclic_subgraph[start], start)
        branches = {neighbor: neighbor for neighbor in predecessors}
        queue = deque(predecessors)

        def trace_to_start(node: int) -> list[int]:
            path = [node]
            while path[-1] != start:
                path.append(predecessors[path[-1]])
            return path

        while True:
            for neighbor in self._cyclic_subgraph[node := queue.popleft()]:
                if neighbor == start:
                    continue
                if neighbor not in predecessors:
                    predecessors[neighbor], branches[neighbor] = node, branches[node]
                    queue.append(neighbor)
                elif branches[neighbor] != branches[node]:
                    return trace_to_start(node)[::-1] + trace_to_start(neighbor)


def get_loop_variable_names(model: Snapshot, walk: list[NodeKey]) -> tuple[str, ...]:
    """Return the name of each variable of a closed walk, once and in order."""
    return tuple(
        model.get_name(VariableId(node_id)) for kind, node_id in walk[:-1] if kind == "variable"
    )
