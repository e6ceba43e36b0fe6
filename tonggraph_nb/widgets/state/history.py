"""The undo and redo stacks of one graph, for edits from panels and from code alike."""

from collections import deque
from typing import NamedTuple

from tonggraph_nb.model.model import Change, Model
from tonggraph_nb.model.records import FactorId, FactorTable, Variable, VariableId
from tonggraph_nb.widgets.state.table_editor import TableKey, get_table_key

MAX_UNDO_STEPS = 1000

type Step = list[Change]
"""The journal of one transaction."""
type DraftKey = tuple[TableKey, int]
"""A table and one of its rows."""
type DraftRows = dict[DraftKey, dict[int, str]]
"""The typed text of each draft, by column."""


class DiscardedDraft(NamedTuple):
    key: DraftKey
    cells: dict[int, str]


def is_edit(changes: Step) -> bool:
    """Whether a transaction did more than persist the results of a run."""
    return any(change.collection not in ("posteriors", "traces") for change in changes)


class History:
    """Reverting a step is a transaction too, whose journal goes on the opposite stack.

    A draft is not on the undo stack. It is ordered among the steps by the `depth` at which it was
    last typed in.
    """

    def __init__(self) -> None:
        self.undo_stack: deque[Step] = deque(maxlen=MAX_UNDO_STEPS)
        self.redo_stack: deque[Step | DiscardedDraft] = deque()
        self.depth = 0
        """The number of applied steps, including those that `undo_stack` has dropped."""
        self._last_edit: Step | None = None
        self._draft_depths: dict[DraftKey, int] = {}
        """In the order of typing."""

    def record_edit(self, step: Step) -> None:
        """Idempotent, because the model repeats a listener call that an interrupt aborts."""
        if step is not self._last_edit:
            self._last_edit = step
            self.push_step(step)
            self.redo_stack.clear()

    def push_step(self, step: Step) -> None:
        self.undo_stack.append(step)
        self.depth += 1

    def pop_step(self) -> None:
        self.undo_stack.pop()
        self.depth -= 1

    def record_draft(self, key: DraftKey) -> None:
        self._draft_depths.pop(key, None)
        self._draft_depths[key] = self.depth

    def find_latest_draft(self, drafts: DraftRows) -> DraftKey | None:
        """The most recent of `drafts`, unless a step on the undo stack is more recent."""
        for key, depth in reversed(self._draft_depths.items()):
            if key in drafts and depth >= self.depth:
                return key
        return None


def locate_step(model: Model, step: Step) -> tuple[TableKey, str | None] | None:
    """The table that the just-applied `step` changed, and the title of the tab that shows it.

    The title is None if the picture shows the change.
    """
    for collection in ("variables", "factors", "evidence"):
        for change in step:
            if change.collection != collection or not isinstance(id := change.keys[0], int):
                continue
            old = change.old
            if collection == "factors":
                if factor := model.factors.get(FactorId(id)):
                    has_same_scope = (
                        isinstance(old, FactorTable) and old.row_order == factor.row_order
                    )
                    key = get_table_key(model, ("factor", id))
                    return key, "Tables" if has_same_scope or key[0] == "factor" else "Variables"
            elif variable := model.variables.get(VariableId(id)):
                if collection == "evidence":
                    return ("variable", id), None
                if (
                    not isinstance(old, Variable)
                    or old.states != variable.states
                    or old.prior == variable.prior
                ):
                    return ("variable", id), "Variables"
                is_beside_cpd = variable.prior and id in model.factors.cpd_id_by_child
                return ("prior" if is_beside_cpd else "variable", id), "Tables"
    return None
