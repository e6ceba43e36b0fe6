"""Test d-separation of two variables, and find a shortest active path if there is one.

d-separation is defined for directed graphs, so each weight that is not a CPD becomes an observed
child of its variables: a factor table, soft evidence, and a prior. The search for the path is the
reachability algorithm of Koller and Friedman (2009), section 3.3.3, also known as Bayes ball.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from tonggraph_nb.diagnose.arguments import build_full_problem, get_model
from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.runtime.memory import require_workspace
from tonggraph_nb.model.inputs import EvidenceLike, VariableKeys
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import NodeKey, VariableId, VariableIndex, VariableKey
from tonggraph_nb.model.snapshot import Snapshot

# The networkx graph and the searches over it, for each variable, factor and edge.
_BYTES_PER_ELEMENT = 600


@dataclass(frozen=True, eq=False, repr=False)
class Independence:
    """The result of `independence`. Its truth value is that of `independent`.

    Attributes
    ----------
    independent : bool
        Whether the variables are d-separated, and so independent for any values of the tables.
    path : pandas.DataFrame
        A shortest active path, with a row for each `variable` and the `reason` that the path is
        active there. It is empty if the variables are independent.
    explanation : str
        The result as a sentence.
    walk : list of tuple
        The same path in the factor graph, as `("variable", id)` and `("factor", id)` nodes.
    endpoint_ids : tuple of int
        The ids of the two variables.
    problem : InferenceProblem
        The snapshot and the evidence that were tested, which `draw` uses.
    unspecified_ids : frozenset of int
        The variables that were listed as observed with no state. Their states in `problem` are
        placeholders.
    """

    independent: bool
    path: pd.DataFrame
    explanation: str
    walk: list[NodeKey]
    endpoint_ids: tuple[VariableId, ...]
    problem: InferenceProblem
    unspecified_ids: frozenset[VariableId] = frozenset()

    def __bool__(self) -> bool:
        return self.independent

    def __repr__(self) -> str:
        return self.explanation


class _DirectedModel(NamedTuple):
    """A problem as a DAG. A variable's node is its index, and auxiliary children are negative."""

    dag: nx.DiGraph[int]
    """The `factor` attribute of an arc is the index of the factor that induces it."""
    observed: set[int]
    """The variables with hard evidence, and all auxiliary children."""
    weighted: set[int]
    """The variables with a prior or soft evidence."""


def independence(
    graph: Graph,
    first: VariableKey,
    second: VariableKey,
    evidence: EvidenceLike | VariableKeys | None = None,
) -> Independence:
    """Test whether two variables are d-separated given the evidence.

    The test reads the structure and not the table values. A factor table, soft evidence and a
    prior beside a CPD each count as an observed child.

    Parameters
    ----------
    graph : Graph
        The model.
    first, second : int or str
        The ids or names of two different variables.
    evidence : mapping, pandas.Series or list, optional
        Observations that override the stored evidence, or a list of the variables to treat as
        observed.

    Returns
    -------
    Independence
        The result, with a shortest active path if there is one. `draw` highlights the path.

    Raises
    ------
    ModelError
        If an argument is invalid, or `first` and `second` are the same variable.
    ModelTooLargeError
        If the search exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> g = tg.examples.load("burglary")
    >>> bool(tg.independence(g, "Burglary", "Earthquake"))
    True
    >>> tg.independence(g, "Burglary", "Earthquake", ["JohnCalls"])
    Burglary can influence Earthquake, by the path Burglary → Alarm ← Earthquake.
    """
    if evidence is None or isinstance(evidence, Mapping | pd.Series):
        return check_d_separation(build_full_problem(graph, evidence), first, second)
    model = get_model(graph)
    unspecified_ids = frozenset(
        variable_id
        for variable_id in model.variables.find_ids(evidence)
        if variable_id not in model.evidence or model.evidence[variable_id].state is None
    )
    # d-separation does not depend on the observed states, so any will do.
    placeholders: dict[int, str] = {
        variable_id: model.variables.get_states(variable_id)[0] for variable_id in unspecified_ids
    }
    result = check_d_separation(build_full_problem(graph, placeholders), first, second)
    return replace(result, unspecified_ids=unspecified_ids)


def check_d_separation(
    problem: InferenceProblem, first: VariableKey, second: VariableKey
) -> Independence:
    """Compute the result of `independence` for a problem that covers the whole model."""
    model = problem.model
    endpoints = source, target = model.find_index(first), model.find_index(second)
    source_name, target_name = map(model.get_variable_name, endpoints)
    if source == target:
        raise ModelError(
            f"first and second must be two different variables, got {source_name!r} twice."
        )
    require_workspace(model, "The test of independence", bytes_per_element=_BYTES_PER_ELEMENT)
    directed = _build_directed_model(problem)
    walk: list[NodeKey] = []
    rows: list[tuple[str, str]] = []
    conclusion = f"{source_name} and {target_name} are independent"
    if observed_endpoints := [variable for variable in endpoints if variable in directed.observed]:
        name = model.get_variable_name(observed_endpoints[0])
        explanation = f"{conclusion}: {name} is observed, so nothing can move it."
    elif nx.is_d_separator(directed.dag, source, target, directed.observed):
        names = (_get_node_name(model, node) for node in sorted(directed.observed) if node >= 0)
        condition = f" given {name_list}" if (name_list := format_list(names, 6)) else ""
        explanation = f"{conclusion}{condition}: no path between them is active."
    else:
        path = _find_active_path(directed, source, target)
        walk = _convert_path_to_walk(model, directed.dag, path)
        rows = list(_describe_path_variables(model, directed, path))
        path_text = _format_path(model, directed.dag, path)
        explanation = f"{source_name} can influence {target_name}, by the path {path_text}."
    endpoint_ids = tuple(map(model.get_variable_id, endpoints))
    frame = pd.DataFrame(rows, columns=["variable", "reason"])
    return Independence(not rows, frame, explanation, walk, endpoint_ids, problem)


def _get_node_name(model: Snapshot, node: int) -> str:
    """Return the name of a nonnegative node of `_DirectedModel.dag`, which is a variable."""
    return model.get_variable_name(VariableIndex(node))


def _build_directed_model(problem: InferenceProblem) -> _DirectedModel:
    model = problem.model
    dag: nx.DiGraph[int] = nx.DiGraph()
    dag.add_nodes_from(range(model.variable_count))
    factors, children = model.edge_factor, get_bayesian_network(model).child_by_factor
    # The arcs of a CPD point to its child, and those of factor table f to the auxiliary node ~f.
    heads = np.where(model.is_cpd[factors], children[factors], ~factors)
    arcs = zip(model.edge_variable.tolist(), heads.tolist(), factors.tolist(), strict=True)
    dag.add_edges_from(
        (tail, head, {"factor": factor}) for tail, head, factor in arcs if tail != head
    )
    constants = np.flatnonzero(model.cardinalities == 1).tolist()  # independent of everything
    dag.remove_edges_from([*dag.in_edges(constants), *dag.out_edges(constants)])
    observed = set(heads[heads < 0].tolist())
    weighted = set(np.flatnonzero(model.has_prior).tolist())
    for variable_id, observation in problem.evidence.items():
        is_hard = np.count_nonzero(observation.weights) == 1
        (observed if is_hard else weighted).add(model.find_index(variable_id))
    for variable in weighted:
        dag.add_edge(variable, child := ~(model.factor_count + variable))
        observed.add(child)
    return _DirectedModel(dag, observed, weighted)


def _find_active_path(directed: _DirectedModel, source: int, target: int) -> list[int]:
    """Search breadth first over pairs (node, whether it was entered from a parent)."""
    dag, observed = directed.dag, directed.observed
    # The observed nodes and their ancestors, at which a v-structure is active.
    active_colliders = {
        node for layer in nx.bfs_layers(dag.reverse(copy=False), observed) for node in layer
    }
    predecessors: dict[tuple[int, bool], tuple[int, bool] | None] = {(source, False): None}
    queue = deque(predecessors)
    while (visit := queue.popleft())[0] != target:
        node, is_from_parent = visit
        successors = [] if node in observed else [(child, True) for child in dag.succ[node]]
        if node in active_colliders if is_from_parent else node not in observed:
            successors += [(parent, False) for parent in dag.pred[node]]
        for successor in successors:
            if successor not in predecessors:
                predecessors[successor] = visit
                queue.append(successor)
    path = [target]
    while predecessor := predecessors[visit]:
        path.append((visit := predecessor)[0])
    return path[::-1]


def _describe_path_variables(
    model: Snapshot, directed: _DirectedModel, path: list[int]
) -> Iterator[tuple[str, str]]:
    """Yield the name of each variable on `path`, and the reason that the path is active there."""
    dag = directed.dag
    yield _get_node_name(model, path[0]), "start"
    for previous, node, following in zip(path, path[1:], path[2:], strict=False):
        if node < 0:
            continue
        if not (dag.has_edge(previous, node) and dag.has_edge(following, node)):
            is_fork = all(end >= 0 and dag.has_edge(node, end) for end in (previous, following))
            reason = "a common cause, not observed" if is_fork else "a link, not observed"
        elif node in directed.observed:
            reason = "a common effect, observed"
        elif node in directed.weighted:
            reason = "a common effect, with soft evidence or a prior"
        else:
            reason = "a common effect, with evidence or a factor at or below it"
        yield _get_node_name(model, node), reason
    yield _get_node_name(model, path[-1]), "end"


def _format_path(model: Snapshot, dag: nx.DiGraph[int], path: list[int]) -> str:
    """Format a path as "A → B ← C — D", where a dash is a factor table. Abbreviate a long one."""
    terms = [_get_node_name(model, path[0])]
    for previous, node in pairwise(path):
        if node >= 0:
            arrow = "—" if previous < 0 else "→" if dag.has_edge(previous, node) else "←"
            terms.append(f"{arrow} {_get_node_name(model, node)}")
    return " ".join(terms if len(terms) <= 20 else [*terms[:10], "…", *terms[-9:]])


def _convert_path_to_walk(model: Snapshot, dag: nx.DiGraph[int], path: list[int]) -> list[NodeKey]:
    """Convert a path in `dag` to alternating variable and factor nodes of the factor graph."""
    walk: list[NodeKey] = [("variable", model.get_variable_id(VariableIndex(path[0])))]
    for previous, node in pairwise(path):
        if node >= 0:
            arc = dag.get_edge_data(previous, node) or dag[node][previous]
            walk.append(("factor", model.get_factor_id(arc["factor"])))
            walk.append(("variable", model.get_variable_id(VariableIndex(node))))
    return walk
