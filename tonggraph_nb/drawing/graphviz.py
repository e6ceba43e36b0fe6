"""Run a Graphviz layout program. Units are points, and y increases downwards."""

import threading
from collections.abc import Mapping
from typing import Literal

import networkx as nx
import numpy as np

from tonggraph_nb.drawing.canvas import Vector
from tonggraph_nb.model.records import Floats

_graphviz_lock = threading.Lock()  # Graphviz has global state


def run_graphviz(
    graph: nx.Graph[int],
    sizes: Mapping[int, Vector],
    program: Literal["dot", "neato"],
    **graph_attributes: str | float,
) -> dict[int, Floats]:
    """Return the centre of each node, given its width and height. Sets attributes on `graph`."""
    for node in graph:
        width, height = np.divide(sizes[node], 72)
        graph.add_node(node, width=width, height=height, shape="box", fixedsize=True, label="")
    graph.graph["graph"] = {"splines": "none", **graph_attributes}
    with _graphviz_lock:
        positions = nx.nx_agraph.graphviz_layout(graph, prog=program)
    return {node: np.array([x, -y]) for node, (x, y) in positions.items()}
