"""The checker of answers: what it says to likely mistakes, and that no answer makes it raise."""

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.teaching.exercises import EXERCISES

GRID_FROM_THE_MIDDLE = [f"x{number}" for number in [*range(14, 35), *range(14)]]


@pytest.mark.slow
@pytest.mark.parametrize("exercise", EXERCISES)
def test_no_answer_and_nonsense_are_told_apart_and_never_raise(exercise):
    assert tg.check_answer(exercise, None).right is None
    for nonsense in ["?", -7, float("nan"), True, [], [[1], 2], {"?": 1}, np.eye(2), tg.Graph()]:
        assert tg.check_answer(exercise, nonsense).right is False


@pytest.mark.parametrize(
    ("exercise", "answer", "advice"),
    [
        ("0.1", 0.716, "no burglary"),
        ("0.1", 0.28, "close"),
        ("0.1", "0.284", "Give one number"),
        ("1.1", 0.708, "WetGrass alone"),
        ("1.2", "Rain", "cuts the loop"),
        ("1.2", "wetgrass", "Did you mean 'WetGrass'"),
        ("1.3", tg.examples.load("sprinkler"), "Slippery"),
        ("2.1", 0.047, "left out P(Smoker)"),
        ("2.2", ["Asia"], "XRay"),
        ("2.3", GRID_FROM_THE_MIDDLE, "has width"),
        ("3.1", 0.3075, "days 4 and 5"),
        ("3.1", 0.653, "forecast"),
        ("3.3", [False, True, False, False, False], "at least three"),
        ("3.3", [True, True, False, True, True], "agree on every day"),
        ("4.1", 0.446, "loop whole"),
        ("4.2", 0.1, "damp more"),
        ("4.2", 0.7, "damp less"),
        ("4.2", 1, "less than 1"),
        ("4.3", "(C)", "same fixed point"),
        ("5.1", 0.6, "before it is sent"),
        ("5.2", 2, "converges on that grid too"),
        ("6.1", [1, 0, 0, 1, 0, 0, 0], "fails a check"),
        ("6.1", [0] * 7, "another is nearer"),
        ("6.2", 0.89, "below one half"),
        ("6.3", 2, "pixels wrong"),
        ("7.1", "Crema", "is sound"),
        ("7.1", "Drips", "already"),
        ("7.2", tg.examples.espresso_machine(broken=True), "a prior as well"),
        ("7.3", {"Steam": True, "Sour": True, "Crema": True}, "can happen"),
        ("7.3", {"Unplugged": True, "LightOn": True, "Sour": True}, "without Sour"),
        ("7.3", {"Unplugged": True, "LightOn": True}, "not three"),
        ("8.1", 14, "beyond the radius"),
        ("8.2", 38, "off by"),
        ("8.2", 40, "a smaller one"),
    ],
)
def test_a_likely_mistake_gets_its_own_advice(exercise, answer, advice):
    verdict = tg.check_answer(exercise, answer)
    assert verdict.right is False
    assert advice in verdict.message


@pytest.mark.parametrize(
    ("exercise", "answer"),
    [
        ("0.1", 0.284),
        ("1.1", 0.320),
        ("3.1", np.array([0.191])),
        ("4.2", 0.2),
        ("4.2", 0.6),
        ("4.3", "(B)"),
        ("6.1", np.array([1, 1, 0, 1, 0, 0, 0])),
        ("6.2", 0.110),
        ("6.3", 0.4),
        ("6.3", 0.8),
        ("8.1", 16),
        ("8.2", 39),
    ],
)
def test_the_answers_that_the_solutions_quote_are_right(exercise, answer):
    assert tg.check_answer(exercise, answer)


def test_an_answer_stays_text():
    page = tg.check_answer("1.2", "<script>")._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_unknown_exercise_is_refused():
    with pytest.raises(tg.ModelError, match=r"no exercise '9\.1'"):
        tg.check_answer("9.1", 0)
