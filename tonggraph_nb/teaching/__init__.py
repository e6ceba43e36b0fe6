"""Check a student's answers to the exercises of the course."""

import html
from dataclasses import dataclass

from tonggraph_nb.errors import ModelError, TongGraphError, suggest_choices
from tonggraph_nb.teaching.assertions import WrongAnswerError
from tonggraph_nb.teaching.exercises import EXERCISES

__all__ = ["Verdict", "check_answer"]

_HEADINGS = {True: "right", False: "not right yet", None: "not answered yet"}
_COLORS = {True: "#0a8f6a", False: "#e8690b", None: "#adb5bd"}


@dataclass(frozen=True, repr=False)
class Verdict:
    """The result of `check_answer`. It is true if the answer is correct.

    Attributes
    ----------
    exercise : str
        The exercise's number.
    right : bool or None
        Whether the answer is correct; None if there was no answer.
    message : str
        A remark on a correct answer, or a hint.
    """

    exercise: str
    right: bool | None
    message: str

    def __bool__(self) -> bool:
        return bool(self.right)

    def __repr__(self) -> str:
        return f"Exercise {self.exercise}: {_HEADINGS[self.right]}. {self.message}"

    def _repr_html_(self) -> str:
        style = f"border-left: 4px solid {_COLORS[self.right]}; padding: 4px 8px"
        classes = "tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}" style="{style}">{html.escape(repr(self))}</div>'


def check_answer(exercise: str, answer: object) -> Verdict:
    """Check an answer to an exercise of the course.

    Parameters
    ----------
    exercise : str
        The exercise's number, such as "3.2".
    answer : object
        The student's answer, or None if there is none yet.

    Returns
    -------
    Verdict
        An incorrect answer gives a verdict with a hint, and raises no exception.

    Raises
    ------
    ModelError
        If `exercise` does not exist.

    Examples
    --------
    >>> check_answer("3.2", None)
    Exercise 3.2: not answered yet. Put your answer in place of None, and run the cell again.
    >>> check_answer("3.2", 9)
    Exercise 3.2: not right yet. That is the number of edges, and each carries two messages.
    """
    exercise = str(exercise)
    if exercise not in EXERCISES:
        raise ModelError(
            f"There is no exercise {exercise!r}. {suggest_choices(exercise, EXERCISES)}"
        )
    if answer is None or answer is ...:
        return Verdict(exercise, None, "Put your answer in place of None, and run the cell again.")
    try:
        return Verdict(exercise, True, EXERCISES[exercise](answer))
    except (WrongAnswerError, TongGraphError) as error:
        return Verdict(exercise, False, str(error))
