"""Parse a student's answer and compare it with the expected value."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


class WrongAnswerError(Exception):
    """The answer is incorrect. The message is shown to the student."""


def require_condition(condition: object, message: str) -> None:
    if not condition:
        raise WrongAnswerError(message)


def parse_instance[Value](answer: object, expected_type: type[Value], description: str) -> Value:
    if not isinstance(answer, expected_type):
        raise WrongAnswerError(f"Give {description}. This is of type {type(answer).__name__}.")
    return answer


def parse_answer_number(answer: object) -> float:
    if isinstance(answer, np.ndarray | pd.Series | pd.DataFrame) and answer.size == 1:
        answer = np.asarray(answer).item()
    if isinstance(answer, bool) or not isinstance(answer, Real):
        raise WrongAnswerError(f"Give one number. This is of type {type(answer).__name__}.")
    require_condition(math.isfinite(answer), "Give a finite number.")
    return float(answer)


def parse_count(answer: object) -> int:
    number = parse_answer_number(answer)
    require_condition(number >= 0 and number.is_integer(), "Give a whole number, 0 or more.")
    return int(number)


def parse_list(
    answer: object, expected_type: type | tuple[type, ...], description: str
) -> list[Any]:
    items = answer.tolist() if isinstance(answer, np.ndarray) else answer
    if not isinstance(items, list | tuple | range):
        raise WrongAnswerError(f"Give {description}.")
    require_condition(
        all(isinstance(item, expected_type) for item in items), f"Give {description}."
    )
    return list(items)


def expect_number(
    answer: object,
    expected: float,
    hint: str,
    known_mistakes: Mapping[float, str] | None = None,
    tolerance: float = 0.001,
) -> None:
    """`known_mistakes` maps the result of each likely mistake to its message."""
    number = parse_answer_number(answer)
    if math.isclose(number, expected, abs_tol=tolerance):
        return
    for mistake, message in (known_mistakes or {}).items():
        require_condition(not math.isclose(number, mistake, abs_tol=tolerance), message)
    require_condition(not math.isclose(number, expected, rel_tol=0.03), f"That is close. {hint}")
    raise WrongAnswerError(hint)


def expect_choice(answer: object, expected: str, messages_by_choice: Mapping[str, str]) -> None:
    letters = ", ".join(f'"{letter}"' for letter in sorted([expected, *messages_by_choice]))
    letter = parse_instance(answer, str, f"one of {letters}").strip("() ").lower()
    require_condition(letter == expected, messages_by_choice.get(letter, f"Give one of {letters}."))
