"""pyAgrum's and pgmpy's side of the benchmarks on Bayesian networks. States are positions."""

import os
import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import pyagrum

with warnings.catch_warnings(action="ignore"):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

pyagrum.setNumberOfThreads(os.cpu_count())
state: dict[str, Any] = {}


def get_versions() -> str:
    return f"pyAgrum {version('pyagrum')} and pgmpy {version('pgmpy')}"


def load_model(cpds: dict[str, tuple[list[str], list[list[float]]]]) -> None:
    """Build both libraries' networks from each variable's parents and rows."""
    agrum, network = pyagrum.BayesNet(), DiscreteBayesianNetwork()
    states = {name: len(rows[0]) for name, (_, rows) in cpds.items()}
    for name in cpds:
        agrum.add(pyagrum.RangeVariable(name, "", 0, states[name] - 1))
        network.add_node(name)
    for name, (parents, rows) in cpds.items():
        for parent in reversed(parents):  # in pyAgrum the first parent varies fastest
            agrum.addArc(parent, name)
            network.add_edge(parent, name)
        agrum.cpt(name).fillWith(np.ravel(rows).tolist())
        counts = [states[parent] for parent in parents]
        network.add_cpds(TabularCPD(name, states[name], np.transpose(rows), parents, counts))
    state.update(agrum=agrum, names=list(cpds), elimination=VariableElimination(network))


def query_new_engine(engine: str, evidence: dict[str, int]) -> list[Any]:
    """Every posterior, from a new engine."""
    state["engine"] = getattr(pyagrum, engine)(state["agrum"])
    return query_engine(evidence)


def query_engine(evidence: dict[str, int]) -> list[Any]:
    engine = state["engine"]
    engine.setEvidence(evidence)
    engine.makeInference()
    return [engine.posterior(name).toarray() for name in state["names"]]


def run_loopy_bp(evidence: dict[str, int], tolerance: float) -> list[Any]:
    state["engine"] = pyagrum.LoopyBeliefPropagation(state["agrum"])
    state["engine"].setEpsilon(tolerance)
    return query_engine(evidence)


def query_each_variable(names: list[str], evidence: dict[str, int]) -> list[Any]:
    query = state["elimination"].query
    return [query([name], evidence, show_progress=False).values for name in names]
