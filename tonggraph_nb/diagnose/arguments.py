"""Validate the arguments that the diagnostic functions share."""

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.inputs import EvidenceLike
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.problem import InferenceProblem, build_problem


def get_model(graph: object) -> Model:
    """Return the model of `graph`, or raise `ModelError` if it is not a Graph."""
    if not isinstance(model := getattr(graph, "model", None), Model):
        raise ModelError(f"graph must be a Graph, got {type(graph).__name__}.")
    return model


def build_full_problem(graph: object, evidence: EvidenceLike | None = None) -> InferenceProblem:
    """Build the problem for the whole model, with `evidence` overriding the stored evidence."""
    return build_problem(get_model(graph), None, evidence)
