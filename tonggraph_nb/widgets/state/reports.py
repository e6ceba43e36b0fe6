"""The input and output records of the Check tab's diagnostics."""

from dataclasses import dataclass
from typing import NamedTuple

from tonggraph_nb.inference.propagation import Settings
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import FactorId, NodeKey, VariableId
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.command_queue import Command

# The Check tab makes a row of widgets for each item, which is slow.
MAX_REPORT_ITEMS = 30


@dataclass(frozen=True, eq=False)
class DiagnosticRequest:
    """The union of the inputs of all diagnostics."""

    full_problem: InferenceProblem
    model: Model
    """Only for the radius sweep, which takes a snapshot of each subgraph under the model lock."""
    settings: Settings
    analysis: Analysis | None
    target_id: VariableId
    state: str
    other_id: VariableId
    target_probability: float | None


class CellLocation(NamedTuple):
    factor_id: FactorId | None
    """None for the variable's prior."""
    variable_name: str
    row: int
    column: int


class ItemAction(NamedTuple):
    label: str
    command: Command


class ReportItem(NamedTuple):
    title: str
    detail: str
    variable_names: tuple[str, ...]
    kind: str = "plain"
    """The suffix of its CSS class."""
    cell: CellLocation | None = None
    walk: tuple[NodeKey, ...] = ()
    action: ItemAction | None = None


class Report(NamedTuple):
    summary: str
    items: tuple[ReportItem, ...] = ()
    kind: str = "hint"
    """The suffix of the summary's CSS class."""
    plot_svg: str = ""
    default_highlight: ReportItem | None = None
    """What the picture highlights while no item is selected."""
