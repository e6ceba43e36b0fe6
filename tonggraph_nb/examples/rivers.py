"""A model whose variables belong to the nodes of an owner graph."""

from tonggraph_nb.graph import Graph
from tonggraph_nb.model.values import validate_count

# Pollution starts at 1 station in 100, and is gone by the next station 1 time in 10.
_TRANSITION = [[0.99, 0.01], [0.1, 0.9]]
# An alarm is false 1 time in 20, and misses 1 time in 5.
_EMISSION = [[0.95, 0.05], [0.2, 0.8]]


def river(stations: int) -> Graph:
    """Build a hidden Markov model along a chain of owner nodes.

    The node "station-7" owns Polluted7 and Alarm7, and has a FLOWS_TO edge to "station-8".

    Parameters
    ----------
    stations : int
        The number of stations, which are numbered from 0 at the source.

    Returns
    -------
    Graph
        Two binary variables for each station.

    Examples
    --------
    >>> river(3)
    <Graph: 6 variables, 6 factors, 0 observed>
    """
    graph = Graph()
    with graph.transaction():
        for index in range(validate_count(stations, "stations", minimum=1)):
            node = graph.add_node(f"station-{index}", ["Station"], {"km": 2 * index})
            polluted = graph.add_variable(name=f"Polluted{index}", owner_id=node)
            alarm = graph.add_variable(name=f"Alarm{index}", owner_id=node)
            if index:
                graph.add_edge(node - 1, node, "FLOWS_TO")
                graph.add_cpd(polluted, [f"Polluted{index - 1}"], _TRANSITION)
            else:
                graph.add_cpd(polluted, [], _TRANSITION[0])
            graph.add_cpd(alarm, [polluted], _EMISSION)
    return graph
