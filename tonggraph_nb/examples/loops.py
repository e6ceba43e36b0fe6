"""A small model on which belief propagation can oscillate."""

from itertools import combinations

from tonggraph_nb.graph import Graph


def rivals(repulsion: float = 5) -> Graph:
    """Build a frustrated complete graph of four binary variables.

    No assignment makes all six pairs differ. A and B have priors slightly in favour of true.

    Parameters
    ----------
    repulsion : float
        The weight of a pair whose states differ. An equal pair has weight 1.

    Returns
    -------
    Graph
        A Markov network on which undamped parallel BP oscillates, at the default `repulsion`.

    Examples
    --------
    >>> rivals()
    <Graph: 4 variables, 6 factors, 0 observed>
    """
    graph, priors = Graph(), {"A": 0.6, "B": 0.55, "C": 0.5, "D": 0.5}
    for name, probability in priors.items():
        graph.add_variable(name=name, prior={"p": probability})
    for pair in combinations(priors, 2):
        graph.add_factor_table(pair, [1, repulsion, repulsion, 1])
    return graph
