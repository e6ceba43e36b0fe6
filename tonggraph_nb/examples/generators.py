"""Seeded random models of any size."""

import numpy as np

from tonggraph_nb.graph import Graph
from tonggraph_nb.model.records import Ints


def list_grid_edges(ids: Ints) -> Ints:
    """The pairs of adjacent entries in the matrix `ids`: horizontal pairs, then vertical ones."""
    horizontal = np.column_stack([ids[:, :-1].ravel(), ids[:, 1:].ravel()])
    vertical = np.column_stack([ids[:-1].ravel(), ids[1:].ravel()])
    return np.concatenate([horizontal, vertical])


def ising_grid(
    rows: int, columns: int, coupling: float = 0.5, field: float = 0.5, seed: int = 0
) -> Graph:
    """Build a random Ising model on a grid.

    Parameters
    ----------
    rows, columns : int
        The size of the grid.
    coupling : float
        Each edge's coupling is uniform between -coupling and coupling.
    field : float
        Each spin's field is uniform between -field and field.
    seed : int
        The seed of the random generator.

    Returns
    -------
    Graph
        The spins x0, x1 and so on, in row-major order, with states "-1" and "+1".

    Examples
    --------
    >>> ising_grid(3, 3)
    <Graph: 9 variables, 12 factors, 0 observed>
    """
    random, graph = np.random.default_rng(seed), Graph()
    spin = np.array([-1.0, 1.0])
    priors = np.exp(np.outer(random.uniform(-field, field, rows * columns), spin))
    ids = graph.add_variables(rows * columns, ["-1", "+1"], priors).reshape(rows, columns)
    scopes = list_grid_edges(ids)
    strengths = random.uniform(-coupling, coupling, len(scopes))
    graph.add_factor_tables(scopes, np.exp(np.multiply.outer(strengths, np.outer(spin, spin))))
    return graph
