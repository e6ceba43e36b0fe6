"""Under the message about impossible evidence: a button to retract each conflicting observation."""

from tonggraph_nb.widgets.controls import Notice, set_visible
from tonggraph_nb.widgets.state.commands import RemoveEvidence
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.pickers import ChipList
from tonggraph_nb.widgets.views.view import View

# About this many buttons fit on one line.
_MAX_CHIPS = 8


class RetractionView(View):
    shows_result = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-retraction")
        notice = Notice()
        self.chips = ChipList(self, RemoveEvidence, notice, "")
        self.children = [self.chips, notice]

    def render_widgets(self) -> None:
        conflict, variables = self.session.conflict, self.session.graph.model.variables
        names = list(conflict.evidence)[:_MAX_CHIPS] if conflict else []
        ids = map(variables.get_id_by_name, names)
        self.chips.set_items(
            [(f"Retract {name}", id) for name, id in zip(names, ids, strict=True) if id is not None]
        )
        set_visible(self, names)
