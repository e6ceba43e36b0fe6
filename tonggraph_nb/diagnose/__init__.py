"""Diagnostics that explain a model's results, with one module for each kind of analysis.

Each public function takes a `Graph`, and calls a function of an immutable `InferenceProblem`,
which the workbench runs on a worker thread. A DataFrame result has a `ResultKind` in its `attrs`.
"""

from tonggraph_nb.diagnose.approximation import propagation_errors, radius_sweep
from tonggraph_nb.diagnose.checks import check
from tonggraph_nb.diagnose.conflict import find_conflict
from tonggraph_nb.diagnose.d_separation import Independence, independence
from tonggraph_nb.diagnose.impact import evidence_impact, surprise, value_of_information
from tonggraph_nb.diagnose.parameter_sensitivity import apply_change, sensitivity, suggest_changes
from tonggraph_nb.diagnose.result_kind import ResultKind
from tonggraph_nb.errors import Conflict

__all__ = [
    "Conflict",
    "Independence",
    "ResultKind",
    "apply_change",
    "check",
    "evidence_impact",
    "find_conflict",
    "independence",
    "propagation_errors",
    "radius_sweep",
    "sensitivity",
    "suggest_changes",
    "surprise",
    "value_of_information",
]
