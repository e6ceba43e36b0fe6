"""The junction tree for display: maximal cliques, joined by their separators (sepsets).

The kernel's tree has one clique for each variable. Here a clique that is a subset of a child is
merged into that child.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tonggraph_nb.inference.elimination.factor import NO_MATHJAX_CLASSES
from tonggraph_nb.inference.exact.planning import Planner
from tonggraph_nb.inference.exact.pruning import apply_evidence
from tonggraph_nb.inference.ordering.heuristics import (
    HEURISTICS,
    MAX_PLAN_CELLS,
    Scopes,
    find_order,
)
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.records import Ints, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot

# The plan and the result's Python objects: for each clique, and for each variable of a scope.
_BYTES_PER_CLIQUE, _BYTES_PER_SCOPE_ENTRY = 1000, 170


class Clique(NamedTuple):
    """A node of a `JunctionTree`."""

    variables: tuple[str, ...]
    """The names of its variables, in the model's order."""
    cells: int
    """The product of their state counts."""


class Separator(NamedTuple):
    """An edge of a `JunctionTree`, with its sepset."""

    child: int
    """The index in `JunctionTree.cliques` of the clique that is farther from the root."""
    parent: int
    """The index of the clique that is nearer to the root."""
    variables: tuple[str, ...]
    """The names of the variables that the two cliques share."""
    cells: int
    """The product of their state counts."""


@dataclass(frozen=True, repr=False)
class JunctionTree:
    """A tree of maximal cliques for each connected component of a model.

    It has the running intersection property: the cliques that contain a variable are connected.

    Attributes
    ----------
    cliques : list of Clique
        Each has `variables` and `cells`.
    edges : list of Separator
        Each has `child`, `parent`, `variables` and `cells`.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> tg.examples.load("sprinkler").junction_tree()
    <JunctionTree: 2 cliques, width 2, 16 cells>
    """

    cliques: list[Clique]
    edges: list[Separator]

    @property
    def width(self) -> int:
        """The induced width: the number of variables in the largest clique, minus 1."""
        return max((len(clique.variables) - 1 for clique in self.cliques), default=0)

    @property
    def cells(self) -> int:
        """The total cell count of the cliques."""
        return sum(clique.cells for clique in self.cliques)

    def to_frame(self) -> pd.DataFrame:
        """List the cliques, each with the edge to its parent.

        Returns
        -------
        pandas.DataFrame
            One row for each clique, with the columns `variables`, `cells`, `parent`, `separator`
            and `separator_cells`. The last three are missing values for a root.
        """
        cliques = pd.DataFrame(self.cliques, columns=["variables", "cells"]).rename_axis("clique")
        edges = pd.DataFrame(
            self.edges, columns=["child", "parent", "separator", "separator_cells"]
        )
        frame = cliques.join(edges.set_index("child"))
        return frame.astype({"parent": "Int64", "separator_cells": "Int64"})

    def __repr__(self) -> str:
        return (
            f"<JunctionTree: {len(self.cliques):,} cliques, width {self.width}, "
            f"{memory.format_count(self.cells)} cells>"
        )

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=30, na_rep="", classes=NO_MATHJAX_CLASSES)


def build_junction_tree(model: Snapshot, *, progress: Progress | None = None) -> JunctionTree:
    """Build the junction tree of a model without evidence. No table is allocated.

    Parameters
    ----------
    model : Snapshot
        The model to triangulate.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    JunctionTree
        The maximal cliques of the best elimination order found.

    Raises
    ------
    ModelTooLargeError
        If every order tried exceeds 2⁴⁸ cells, or the result exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> build_junction_tree(tg.examples.load("asia").model.get_snapshot()).width
    2
    """
    clique_bytes = _BYTES_PER_CLIQUE * model.variable_count
    subject = "Listing the junction tree needs"
    memory.require_default_memory(clique_bytes, subject)
    output_mask = np.zeros(model.factor_count + model.variable_count, bool)
    planner = Planner(apply_evidence(model, {}), output_mask, progress=progress)
    if (plan := planner.find_initial_plan()) is None:
        raise memory.build_memory_error(
            8 * MAX_PLAN_CELLS, "The best junction tree found needs more than"
        )
    tree = planner.refine_plan(plan).tree
    memory.require_default_memory(clique_bytes + _BYTES_PER_SCOPE_ENTRY * len(tree.scope), subject)
    separators = Scopes(tree.scope_start[model.factor_count + model.variable_count :], tree.scope)
    return _merge_cliques(model, tree.variable, tree.parent, separators)


def build_tree_for_order(
    model: Snapshot,
    order: Sequence[VariableIndex],
    query: Sequence[VariableIndex],
    observed: Collection[VariableIndex],
    progress: Progress | None = None,
) -> JunctionTree:
    """The junction tree that eliminating `order` induces, without the `observed` variables.

    Min-fill completes a partial `order`. The `query` variables come last, and share a clique.
    """
    # A rank is added to a fill count, which is less than this, so the ranks take precedence.
    rank_interval = float(model.variable_count**2)
    rank = np.zeros(model.variable_count)
    rank[list(order)] = rank_interval * np.arange(-len(order), 0)
    rank[list(query)], rank[list(observed)] = rank_interval, math.inf
    variables = np.concatenate([model.edge_variable, np.array(query, np.int64)])
    scopes = Scopes(np.append(model.scope_start, len(variables)), variables)
    scopes = scopes.filter_entries(np.isfinite(rank)[variables])
    ordering = find_order(
        model.cardinalities, scopes, HEURISTICS["min-fill"], rank=rank, progress=progress
    )
    separators = ordering.separators
    return _merge_cliques(model, ordering.order, ordering.assign_buckets(separators), separators)


def _merge_cliques(model: Snapshot, order: Ints, parents: Ints, separators: Scopes) -> JunctionTree:
    """Merge each bucket's clique into the first child whose separator equals it.

    `order`, `parents` and `separators` are by bucket.
    """
    separator_start, scope = separators.start.tolist(), separators.variables.tolist()
    cardinalities = model.cardinalities.tolist()

    def describe_scope(variables: list[VariableIndex]) -> tuple[tuple[str, ...], int]:
        names = tuple(map(model.get_variable_name, sorted(variables)))
        return names, math.prod(cardinalities[variable] for variable in variables)

    cliques: list[Clique] = []
    clique_indices: dict[int, int] = {}
    bucket_edges = []
    buckets = zip(order.tolist(), parents.tolist(), strict=True)
    for bucket, (variable, parent) in enumerate(buckets):
        separator = scope[separator_start[bucket] : separator_start[bucket + 1]]
        if bucket not in clique_indices:
            clique_indices[bucket] = len(cliques)
            cliques.append(Clique(*describe_scope([variable, *separator])))
        if separator:
            parent_length = separator_start[parent + 1] - separator_start[parent] + 1
            if len(separator) == parent_length and parent not in clique_indices:
                clique_indices[parent] = clique_indices[bucket]
            else:
                bucket_edges.append((bucket, parent, separator))
    edges = [
        Separator(clique_indices[child], clique_indices[parent], *describe_scope(separator))
        for child, parent, separator in bucket_edges
    ]
    return JunctionTree(cliques, edges)
