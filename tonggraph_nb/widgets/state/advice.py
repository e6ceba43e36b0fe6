"""Advice on a run that did not converge, in terms of the Run tab's fields."""

from tonggraph_nb.inference.propagation import Run
from tonggraph_nb.inference.propagation.outcome import SettingNames, format_advice, format_length

BUDGET_LABEL, DAMPING_LABEL = "Budget", "Damping"
_FIELD_NAMES = SettingNames(f"{BUDGET_LABEL} in the Run tab", f"{DAMPING_LABEL} {{:.3g}}")


def format_workbench_advice(run: Run) -> str:
    """`run.advice` with field labels for argument names, or "" if `run` converged."""
    if run.converged:
        return ""
    length = format_length(run.settings, run.iterations, run.update_count)
    return format_advice(run.settings, run.diagnostics, length, run.max_residual, _FIELD_NAMES)
