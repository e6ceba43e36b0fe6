"""The models that are timed: seeded ones of any size, and the bnlearn networks."""

from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np

import tonggraph_nb as tg
from harness.paths import MODELS

NETWORKS = MODELS / "bif"


class PairwiseModel(NamedTuple):
    priors: np.ndarray
    scopes: np.ndarray
    tables: np.ndarray

    def build_graph(self) -> tg.Graph:
        graph = tg.Graph()
        graph.add_variables(len(self.priors), range(self.priors.shape[1]), self.priors)
        graph.add_factor_tables(self.scopes, self.tables)
        return graph


def generate_grid(side: int, states: int = 2) -> PairwiseModel:
    ids = np.arange(side * side).reshape(side, side)
    horizontal, vertical = (ids[:, :-1], ids[:, 1:]), (ids[:-1], ids[1:])
    return _generate_weights(
        np.concatenate([np.dstack(e).reshape(-1, 2) for e in (horizontal, vertical)]), states
    )


def generate_chain(length: int) -> PairwiseModel:
    return _generate_weights(np.column_stack([np.arange(length - 1), np.arange(1, length)]), 2)


def generate_hub(factors: int) -> PairwiseModel:
    return _generate_weights(
        np.column_stack([np.zeros(factors, int), np.arange(1, factors + 1)]), 2
    )


def _generate_weights(scopes: np.ndarray, states: int) -> PairwiseModel:
    """Log-weights within ±0.5: spins' couplings and fields if binary, else every entry its own."""
    random, count = np.random.default_rng(1), scopes.max() + 1
    if states == 2:
        spin = np.array([-1.0, 1.0])
        priors = random.uniform(-0.5, 0.5, (count, 1)) * spin
        tables = random.uniform(-0.5, 0.5, (len(scopes), 1, 1)) * np.outer(spin, spin)
    else:
        priors = random.uniform(-0.5, 0.5, (count, states))
        tables = random.uniform(-0.5, 0.5, (len(scopes), states, states))
    return PairwiseModel(np.exp(priors, out=priors), scopes, np.exp(tables, out=tables))


def add_network(graph: tg.Graph, variables: int) -> tg.Graph:
    """Add, a call at a time, variables with three states and two of the last five as parents."""
    random = np.random.default_rng(2)
    rows, steps = random.dirichlet([1, 1, 1], (variables, 9)), random.integers(2, 6, variables)
    for child, step in enumerate(steps.tolist()):
        graph.add_variable(name=f"v{child}", states=["low", "middle", "high"])
        parents = [parent for parent in (child - 1, child - step) if parent >= 0]
        graph.add_cpd(child, parents, rows[child, : 3 ** len(parents)])
    return graph


def find_network_path(name: str) -> Path:
    return next(NETWORKS.glob(f"{name}.bif*"))


def export_cpds(graph: tg.Graph) -> dict[str, tuple[list[str], list[list[float]]]]:
    """Each variable's parents and rows."""
    names = [variable.name for variable in graph.variables()]
    return {name: (graph.get_parents(name), graph.get_factor(name).rows.tolist()) for name in names}


def sample_evidence(graph: tg.Graph, seed: int) -> dict[str, int]:
    """The positions of the states of a tenth of the variables, in one draw from the network."""
    random, names = np.random.default_rng(seed), [item.name for item in graph.variables()]
    dag = nx.DiGraph({name: graph.get_parents(name) for name in names}).reverse()
    sample: dict[str, int] = {}
    for name in nx.topological_sort(dag):
        row = graph.get_factor(name).table[:, *(sample[item] for item in graph.get_parents(name))]
        sample[name] = int(random.choice(len(row), p=row / row.sum()))
    selected = random.choice(names, round(len(names) / 10), replace=False).tolist()
    return {name: sample[name] for name in selected}


def convert_to_labels(graph: tg.Graph, evidence: dict[str, int]) -> dict[str, str]:
    return {name: graph.get_variable(name).states[index] for name, index in evidence.items()}
