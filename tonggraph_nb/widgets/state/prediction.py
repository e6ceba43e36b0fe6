"""A guess of a message's value, and the one result that it is valid for."""

from dataclasses import dataclass
from typing import NamedTuple

from tonggraph_nb.model.records import Floats
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.tasks import Task


class Update(NamedTuple):
    """The sending of one message."""

    preceding_update_count: int
    directed_edge: int


class Guess(NamedTuple):
    analysis_task: Task[Analysis] | None
    """Any change of the model, the evidence, the settings or the sent messages replaces it."""
    update: Update
    probabilities: Floats


@dataclass(frozen=True)
class StartAnalysis(Command):
    """Start a stale analysis before the end of the cycle, so that a `Guess` can refer to it."""

    def apply_to_session(self, session: Session) -> None:
        session.start_analysis_if_stale()
