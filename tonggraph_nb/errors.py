"""The package's exceptions and warnings, and the helpers that format their messages.

This is the lowest layer: it imports nothing from the package.
"""

import difflib
import html
import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import pandas as pd

# Looking up every name of a large evidence set would take longer than the failed call.
_MAX_OBSERVED_VARIABLES = 100
# Comparing with more names than this would delay the error noticeably.
_MAX_COMPARED_CHOICES = 5000


class TongGraphError(Exception):
    """The base class of every error that the package raises deliberately."""


class ModelError(TongGraphError, ValueError):
    """A variable, table, observation or setting is invalid. The model is unchanged."""


class FormatError(TongGraphError, ValueError):
    """A file cannot be parsed, or its format cannot represent the model."""


@dataclass(frozen=True, eq=False, repr=False)
class Conflict:
    """Observations and zero entries that together have probability zero.

    `find_conflict` returns one, and `ImpossibleEvidenceError.conflict` holds one.

    Attributes
    ----------
    evidence : dict
        Observations, by variable name, that are impossible together and possible without any one
        of them. It is empty if the tables are contradictory without evidence.
    cells : pandas.DataFrame
        Zero entries that suffice to make `evidence` impossible, at most 2,000. The columns are
        `entry`, `value`, `table`, `factor`, `variable`, `row` and `column`.
    minimal : bool
        False if the search exhausted its work budget. `evidence` and `cells` are then still
        contradictory, but may have redundant members.
    cause : str
        A sentence that names the observations and the zero entries.
    fix : str
        A sentence that says how to resolve the conflict.
    """

    evidence: dict[str, str | dict[str, float]]
    cells: pd.DataFrame
    minimal: bool
    cause: str
    fix: str

    @property
    def explanation(self) -> str:
        """`cause`, followed by `fix`."""
        return f"{self.cause} {self.fix}"

    def __str__(self) -> str:
        return self.explanation

    def __repr__(self) -> str:
        return f"<Conflict. {self.explanation}>"

    def _repr_html_(self) -> str:
        text = f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(self.explanation)}</p>'
        return text + self.cells.to_html(max_rows=20, classes="tex2jax_ignore mathjax_ignore")


class ImpossibleEvidenceError(TongGraphError, ValueError):
    """The evidence has probability zero, so the posterior is undefined.

    Parameters
    ----------
    message : str, optional
        The whole message. By default it is built from the other parameters.
    variable : str, optional
        The name of a variable that has no possible state left.
    observed_variables : iterable of str, optional
        The names of the observed variables. Only the first 100 are read.
    reason : str, optional
        The clause of the default message that gives the cause, where `variable` does not.

    Attributes
    ----------
    variable : str or None
        The name of a variable that has no possible state left, if the algorithm identified one.
    observed_variables : tuple of str
        The names of the observed variables that the algorithm took into account, at most 100.
    conflict : Conflict or None
        The conflicting observations and zero entries, as `find_conflict` returns them. Calls on a
        graph set it, unless the search would exceed the memory limit.

    Examples
    --------
    >>> error = ImpossibleEvidenceError(variable="Rain", observed_variables=["Grass"])
    >>> str(error).partition(":")[0], error.variable
    ("The evidence on 'Grass' is impossible", 'Rain')
    """

    def __init__(
        self,
        message: str | None = None,
        *,
        variable: str | None = None,
        observed_variables: Iterable[str] = (),
        reason: str | None = None,
    ) -> None:
        # pickle and copy call the class with `args`, and then restore these attributes.
        self.variable = variable
        self.observed_variables = tuple(islice(observed_variables, _MAX_OBSERVED_VARIABLES))
        self.conflict: Conflict | None = None
        super().__init__(self._format_message(reason) if message is None else message)

    def attach_conflict(self, conflict: Conflict) -> None:
        """Set `conflict`, and replace the message with its explanation.

        Parameters
        ----------
        conflict : Conflict
            The conflict that caused this error.
        """
        self.conflict, self.args = conflict, (conflict.explanation,)

    def _format_message(self, reason: str | None) -> str:
        if reason is None:
            states = "joint state" if self.variable is None else f"state of {self.variable!r}"
            reason = f"zeros in the tables rule out every {states}"
        if not self.observed_variables:
            return f"The model is impossible: {reason}. Replace a zero with a small number."
        return (
            f"The evidence on {format_list(self.observed_variables)} is impossible: with it, "
            f"{reason}. Retract an observation, or replace a zero with a small number."
        )


class ModelTooLargeError(TongGraphError):
    """A computation needs more memory than the limit allows."""


class StoreError(TongGraphError):
    """A graph's SQLite file cannot be opened or written."""


class ModelWarning(UserWarning):
    """An input value was adjusted, or its interpretation is ambiguous."""


class ConvergenceWarning(ModelWarning):
    """Belief propagation stopped before its messages converged."""


def emit_warning(message: str, category: type[Warning] = ModelWarning) -> None:
    """Issue a warning that is attributed to the first stack frame outside the package."""
    frame, stack_level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(message, category, stacklevel=stack_level)


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Join the reprs of the first `max_count` items, with an ellipsis if there are more.

    >>> format_list("abc", 2)
    "'a', 'b', …"
    """
    reprs = [repr(item) for item in islice(items, max_count + 1)]
    return ", ".join(reprs[:max_count] + ["…"] * (len(reprs) > max_count))


def suggest_choices(unknown_name: str, choices: Iterable[str]) -> str:
    """Format the end of an error message: the closest match to `unknown_name`, and the choices.

    >>> suggest_choices("rian", ["Rain", "Grass"])
    "Did you mean 'Rain'? The choices are 'Rain', 'Grass'."
    """
    candidates = list(islice(choices, _MAX_COMPARED_CHOICES))
    if not candidates:
        return "There are none yet."
    by_casefold = {choice.casefold(): choice for choice in candidates}
    matches = difflib.get_close_matches(unknown_name.casefold(), by_casefold, n=1)
    hint = f"Did you mean {by_casefold[matches[0]]!r}? " if matches else ""
    return f"{hint}The choices are {format_list(candidates)}."
