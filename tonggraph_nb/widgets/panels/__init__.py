"""The workbench's tabs. Importing a module registers its panels: see `panel.register_panel`."""

from tonggraph_nb.widgets.panels import (
    check,
    elimination,
    evidence,
    message,
    race,
    results,
    run,
    tables,
    variables,
)

__all__ = [
    "check",
    "elimination",
    "evidence",
    "message",
    "race",
    "results",
    "run",
    "tables",
    "variables",
]
