"""PGMax's side of the grid benchmarks, in float64."""

from importlib.metadata import version
from typing import Any

import jax
import jax.extend.backend
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

jax.config.update("jax_enable_x64", True)
# PGMax 0.6.1 calls `get_backend` in this module, which jax no longer has.
jax.lib.xla_bridge = jax.extend.backend
state: dict[str, Any] = {}


def get_versions() -> str:
    return f"PGMax {version('pgmax')} on jax {version('jax')}"


def load_model(priors: list[Any], scopes: list[Any], tables: list[Any]) -> None:
    state.update(priors=np.log(priors), scopes=scopes, tables=np.log(tables))


def build_and_sweep(sweeps: int) -> Any:
    """Build the factor graph, compile, and give the first answer."""
    count, states = state["priors"].shape
    variables = vgroup.NDVarArray(num_states=states, shape=(count,))
    graph, by_index = fgraph.FactorGraph(variable_groups=variables), variables[:]
    scopes = [[by_index[a], by_index[b]] for a, b in state["scopes"]]
    graph.add_factors(
        fgroup.PairwiseFactorGroup(
            variables_for_factors=scopes, log_potential_matrix=state["tables"]
        )
    )
    engine = infer.build_inferer(graph.bp_state, backend="bp")

    def compute_beliefs(arrays: Any) -> Any:
        arrays = engine.run(arrays, num_iters=sweeps, damping=0.0, temperature=1.0)
        return infer.get_marginals(engine.get_beliefs(arrays))[variables]

    state.update(start=engine.init(evidence_updates={variables: state["priors"]}))
    state.update(beliefs=jax.jit(compute_beliefs))
    return run_sweeps()


def run_sweeps() -> Any:
    beliefs = np.asarray(state["beliefs"](state["start"]))
    assert beliefs.dtype == np.float64
    return beliefs
