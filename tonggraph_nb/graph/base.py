"""What the mixins of `Graph` share."""

from contextlib import AbstractContextManager

from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.model.inputs import EvidenceLike
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.problem import build_problem


class GraphBase:
    model: Model
    """The mutable model that the graph's methods delegate to."""

    def _attach_conflict(self, evidence: EvidenceLike | None) -> AbstractContextManager[None]:
        """Add the conflict in the full model to an `ImpossibleEvidenceError` from the block."""
        return attach_conflict_on_error(lambda: build_problem(self.model, None, evidence))
