"""The notebooks as they are stored, and their worked solutions. nbval checks their outputs."""

import re

import nbformat
import pytest

import tonggraph_nb as tg
from harness.paths import LESSONS
from tonggraph_nb.teaching.exercises import EXERCISES

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)
SOLUTION = re.compile(r"<details><summary>Solution to (\S+)</summary>.*```python\n(.*)```", re.S)
# No solution needs the cells that only show something, and they take most of the time.
DISPLAY_CALL = re.compile(r"plt\.show|tg\.draw|^show\(", re.M)


def list_sources(lesson, kind):
    return [
        cell.source for cell in nbformat.read(lesson, as_version=4).cells if cell.cell_type == kind
    ]


def list_exercises(lesson):
    return re.findall(r'check_answer\("(\S+)"', "\n".join(list_sources(lesson, "code")))


def test_each_checker_has_one_exercise():
    assert [number for lesson in LESSONS for number in list_exercises(lesson)] == list(EXERCISES)


@pytest.mark.slow
@each_lesson
@pytest.mark.filterwarnings("ignore::tonggraph_nb.ConvergenceWarning")
def test_the_worked_solutions_pass_and_no_file_is_left(lesson, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    scope = {}
    for code in list_sources(lesson, "code"):
        if not DISPLAY_CALL.search(code):
            exec(code, scope)
    solutions = [
        match for text in list_sources(lesson, "markdown") for match in SOLUTION.findall(text)
    ]
    assert [number for number, _ in solutions] == list_exercises(lesson)
    for number, code in solutions:
        scope["answer"] = None
        exec(code, scope)
        assert tg.check_answer(number, scope["answer"])
    for value in scope.values():
        if isinstance(value, tg.Workbench):
            value.close()
    assert not list(tmp_path.iterdir())


@each_lesson
def test_a_static_page_has_figures_and_no_dead_widget(lesson):
    notebook = nbformat.read(lesson, as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert "image/png" in kinds
    assert kinds <= {"image/png", "text/html", "text/plain"}
    assert "widgets" not in notebook.metadata
    assert not [out for out in outputs if out.output_type == "error" or out.get("name") == "stderr"]


def test_links_lead_from_the_start_to_every_lesson_and_on_to_the_next():
    def list_links(lesson):
        return re.findall(r"\]\((.*?)\)", "\n".join(list_sources(lesson, "markdown")))

    names = [lesson.name for lesson in LESSONS]
    assert set(list_links(LESSONS[0])) == set(names[1:])
    assert [list_links(lesson) for lesson in LESSONS[1:]] == [
        [name] for name in [*names[2:], names[0]]
    ]
