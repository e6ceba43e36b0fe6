"""Generalised arc consistency: remove the states that the evidence and zero entries exclude.

A state remains possible only while each of its factors has a positive entry that agrees with it
and uses only possible states (Mackworth, 1977). On a tree this detects every contradiction; on a
graph with loops it can miss one. Belief propagation runs it separately, because damped messages
never reach zero.
"""

from functools import partial

import numpy as np

from tonggraph_nb.errors import ImpossibleEvidenceError
from tonggraph_nb.inference.feasibility.constraints import (
    build_constraints,
    count_visits,
    remove_unsupported,
)
from tonggraph_nb.inference.runtime.background import call_interruptibly
from tonggraph_nb.model.records import Bools, Floats, Ints
from tonggraph_nb.model.snapshot import Snapshot

# Array reads for each visit that `count_visits` counts.
_WORK_PER_VISIT = 5


def enforce_arc_consistency(model: Snapshot, likelihoods: Floats) -> Bools:
    """Return the mask of possible states, flat over all states like `likelihoods`.

    Raises `ImpossibleEvidenceError` if a variable has no possible state. Its observed variables
    are those with a zero likelihood, since no other evidence can exclude a state.
    """
    possible = (model.priors > 0) & (likelihoods > 0)
    if not model.tables.all():
        work = _WORK_PER_VISIT * count_visits(model)
        graph = call_interruptibly(
            work, partial(build_constraints, model, model.tables, 0.0, possible)
        )
        call_interruptibly(work, partial(remove_unsupported, work, graph), graph.cancel_flag)
    if possible.all():
        return possible
    starts = model.state_start[:-1]
    if (empty_domains := np.flatnonzero(~np.logical_or.reduceat(possible, starts))).size:
        observed: Ints = np.flatnonzero(np.logical_or.reduceat(likelihoods == 0, starts))
        raise ImpossibleEvidenceError(
            variable=model.get_variable_name(empty_domains[0]),
            observed_variables=map(model.get_variable_name, observed),
        )
    return possible
