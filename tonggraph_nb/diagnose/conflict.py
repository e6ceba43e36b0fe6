"""Explain why evidence is impossible."""

import math

from tonggraph_nb.diagnose.arguments import build_full_problem
from tonggraph_nb.errors import Conflict
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.feasibility.conflict import search_conflict
from tonggraph_nb.model.inputs import EvidenceLike


def find_conflict(graph: Graph, evidence: EvidenceLike | None = None) -> Conflict | None:
    """Find a minimal set of observations and zero entries that has probability zero.

    Parameters
    ----------
    graph : Graph
        The model.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.

    Returns
    -------
    Conflict or None
        None if the evidence is possible. There may be other conflicts, and smaller ones.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ModelTooLargeError
        If the search, or exact inference on the tables that contain zeros, exceeds the default
        memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> evidence = {"Cloudy": True, "Sprinkler": False, "Rain": False, "WetGrass": True}
    >>> conflict = tg.find_conflict(tg.examples.load("sprinkler"), evidence)
    >>> conflict.evidence
    {'Sprinkler': 'false', 'Rain': 'false', 'WetGrass': 'true'}
    >>> list(conflict.cells["entry"])
    ['P(WetGrass=true | Sprinkler=false, Rain=false)']
    """
    return search_conflict(build_full_problem(graph, evidence), math.inf)
