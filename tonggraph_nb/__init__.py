"""Build discrete graphical models in Jupyter, and watch belief propagation run."""

from importlib import import_module
from typing import TYPE_CHECKING

from tonggraph_nb import examples
from tonggraph_nb.diagnose import (
    Independence,
    apply_change,
    check,
    evidence_impact,
    find_conflict,
    independence,
    propagation_errors,
    radius_sweep,
    sensitivity,
    suggest_changes,
    surprise,
    value_of_information,
)
from tonggraph_nb.errors import (
    ConvergenceWarning,
    FormatError,
    ImpossibleEvidenceError,
    ModelError,
    ModelTooLargeError,
    ModelWarning,
    StoreError,
    TongGraphError,
)
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.elimination.buckets import variable_elimination
from tonggraph_nb.inference.elimination.factor import Factor
from tonggraph_nb.inference.elimination.plan import EliminationPlan, Step
from tonggraph_nb.inference.elimination.run import Elimination
from tonggraph_nb.inference.exact import Cost, JunctionTree, MostProbable
from tonggraph_nb.inference.feasibility.conflict import Conflict
from tonggraph_nb.inference.propagation import Run, Trace
from tonggraph_nb.inference.propagation.explain import Explanation
from tonggraph_nb.inference.race import Race
from tonggraph_nb.io.codegen import to_python
from tonggraph_nb.io.files import read, write
from tonggraph_nb.io.interop import (
    from_pgmpy,
    from_pyagrum,
    to_networkx,
    to_pgmpy,
    to_pyagrum,
)
from tonggraph_nb.io.tables import read_table, write_table
from tonggraph_nb.model.records import FactorTable, Node, TraceRecord, Variable
from tonggraph_nb.teaching import Verdict, check_answer
from tonggraph_nb.warmup import warm_up

if TYPE_CHECKING:
    from tonggraph_nb.drawing.figures import animate, draw
    from tonggraph_nb.drawing.page import export_html
    from tonggraph_nb.widgets.workbench import Workbench

__version__ = "0.2.0.dev0"

__all__ = [
    "Conflict",
    "ConvergenceWarning",
    "Cost",
    "Elimination",
    "EliminationPlan",
    "Explanation",
    "Factor",
    "FactorTable",
    "FormatError",
    "Graph",
    "ImpossibleEvidenceError",
    "Independence",
    "JunctionTree",
    "ModelError",
    "ModelTooLargeError",
    "ModelWarning",
    "MostProbable",
    "Node",
    "Race",
    "Run",
    "Step",
    "StoreError",
    "TongGraphError",
    "Trace",
    "TraceRecord",
    "Variable",
    "Verdict",
    "Workbench",
    "animate",
    "apply_change",
    "check",
    "check_answer",
    "draw",
    "evidence_impact",
    "examples",
    "export_html",
    "find_conflict",
    "from_pgmpy",
    "from_pyagrum",
    "independence",
    "propagation_errors",
    "radius_sweep",
    "read",
    "read_table",
    "sensitivity",
    "suggest_changes",
    "surprise",
    "to_networkx",
    "to_pgmpy",
    "to_pyagrum",
    "to_python",
    "value_of_information",
    "variable_elimination",
    "warm_up",
    "write",
    "write_table",
]

# These need matplotlib or ipywidgets, which are slow to import, so they load on first use.
_LAZY_MODULES = {
    "Workbench": "widgets.workbench",
    "animate": "drawing.figures",
    "draw": "drawing.figures",
    "export_html": "drawing.page",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
