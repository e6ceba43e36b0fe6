"""Do in JupyterLab what each lesson's text tells a student to, and then run the rest of it.

The first lesson is in test_story.py.
"""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from harness.jupyterlab import WorkbenchPage
from harness.paths import LESSONS


class LessonRunner:
    def __init__(self, notebook, lesson):
        self.notebook, self.name = notebook, f"lesson-{lesson.stem}"
        cells = enumerate(nbformat.read(lesson, as_version=4).cells)
        self.pending_cells = (index for index, cell in cells if cell.cell_type == "code")

    def run_to_workbench(self):
        next(
            index
            for index in self.pending_cells
            if self.notebook.run_cell(index).startswith("<Workbench")
        )
        page = self.notebook.page
        self.workbench = WorkbenchPage(page, page.locator(".jp-mod-active .tg-workbench"))
        expect(self.workbench.picture.locator(".tg-node").first).to_be_visible()
        self.workbench.scroll_into_view()
        return self.workbench

    def run_remaining_cells(self):
        self.workbench.save_screenshot(self.name)
        for index in self.pending_cells:
            self.notebook.run_cell(index)
        outputs = self.notebook.page.evaluate(
            "jupyterapp.shell.currentWidget.model.toJSON().cells.flatMap(c => c.outputs ?? [])"
        )
        assert [out for out in outputs if "ename" in out or out.get("name") == "stderr"] == []


@pytest.fixture
def open_lesson(open_notebook):
    return lambda number: LessonRunner(open_notebook(LESSONS[number]), LESSONS[number])


def play_to_end(workbench):
    workbench.get_button("Play").click()
    expect(workbench.get_button("Pause")).to_be_visible()
    workbench.select_option("Speed", "250 / s")
    expect(workbench.counter).to_have_text(re.compile(r"^(\S+) / \1( sweeps)?$"))
    workbench.select_option("Speed", "auto speed")


def test_start(open_lesson):
    runner = open_lesson(0)
    workbench = runner.run_to_workbench()
    workbench.expect_belief("Burglary", "true", "0.001")
    workbench.get_bar("JohnCalls", "true").click()
    workbench.expect_belief("Burglary", "true", "0.016")
    play_to_end(workbench)
    runner.run_remaining_cells()


def test_variable_elimination(open_lesson):
    runner = open_lesson(2)
    workbench = runner.run_to_workbench()
    below = workbench.root.locator(".tg-elimination")
    for step in range(1, 8):
        workbench.get_button("Next step").click()
        expect(below).to_contain_text(f"Step {step} of 7")
    expect(below).to_contain_text("0.436")
    workbench.get_button("Compare").click()
    for step in range(6, -1, -1):
        workbench.get_button("Back").click()
        expect(below).to_contain_text(f"Step {step} of 7" if step else "The factors")
    workbench.get_node("Either").click()
    expect(workbench.picture.locator(".tg-fill")).to_have_count(8)
    expect(below).to_contain_text("ψ1: Either")
    tables = [table.bounding_box() for table in below.locator("table:visible").all()]
    product = tables[-2]
    assert max(box["x"] + box["width"] for box in tables[:-2]) <= product["x"]
    runner.run_remaining_cells()


def test_messages_on_a_tree(open_lesson, page):
    runner = open_lesson(3)
    workbench = runner.run_to_workbench()
    workbench.get_button("By hand").click()
    expect(workbench.status).to_have_text("By hand: 0 sent")
    # From the first umbrella to its table, and on to the first day.
    for sent, arrow in enumerate([6, 9], start=1):
        page.mouse.click(*workbench.locate_arrow(arrow))
        expect(workbench.status).to_have_text(f"By hand: {sent} sent")
    workbench.expect_belief("Rain1", "true", "0.818")
    workbench.get_button("Let it finish").click()
    workbench.expect_belief("Rain3", "true", "0.191")
    runner.run_remaining_cells()


def test_loops(open_lesson):
    runner = open_lesson(4)
    workbench = runner.run_to_workbench()
    play_to_end(workbench)
    expect(workbench.results).to_contain_text("true error")
    workbench.get_bar("B", "b0").click()
    expect(workbench.status).to_contain_text("exact: evidence cuts every loop")

    workbench = runner.run_to_workbench()
    workbench.select_option("Schedule", "parallel")
    expect(workbench.root).to_contain_text("It oscillates")
    play_to_end(workbench)
    workbench.save_screenshot("oscillating")
    expect(workbench.results).to_contain_text("12,000")
    workbench.enter_text("Damping", "0.5")
    expect(workbench.status).to_contain_text("Converged")
    expect(workbench.results).not_to_contain_text("12,000")  # The plot's axis is the new run's.
    runner.run_remaining_cells()


def test_schedules(open_lesson):
    runner = open_lesson(5)
    workbench = runner.run_to_workbench()
    workbench.get_button("Play").click()
    expect(workbench.results.locator("tbody tr").first).to_be_visible()
    for schedule in ("parallel", "sequential"):
        before = workbench.status.text_content()
        workbench.select_option("Schedule", schedule)
        expect(workbench.status).not_to_have_text(before)
        expect(workbench.status).to_contain_text("sweeps")
        play_to_end(workbench)
    workbench.open_tab("Race")
    expect(workbench.results.locator("tbody th")).to_have_count(3)
    runner.run_remaining_cells()


def test_codes_and_pictures(open_lesson, page):
    runner = open_lesson(6)
    workbench = runner.run_to_workbench()
    workbench.get_button("Rewind").click()
    workbench.expect_belief("Bit2", "1", "0.100")
    play_to_end(workbench)
    workbench.expect_belief("Bit2", "1", "0.613")
    workbench.open_tab("Tables")
    workbench.select_option("Table", "prior of Bit2")
    workbench.root.get_by_role("table", name="Bit2").locator("input").first.click()
    for number in ("0.1", "0.9"):
        page.keyboard.type(number)
        page.keyboard.press("Tab")
    workbench.expect_belief("Bit2", "1", re.compile(r"0\.99"))
    runner.run_remaining_cells()


def test_debug_a_network(open_lesson):
    runner = open_lesson(7)
    workbench = runner.run_to_workbench()
    findings = workbench.root.locator(".tg-finding:visible")
    findings.filter(has_text="uniform table").click()
    expect(workbench.root.get_by_role("table", name="P(WhiteFlakes | Scale)")).to_be_visible()
    for name in ("PumpHums", "Drips", "Steam"):
        workbench.get_bar(name, "true").click()
    workbench.get_bar("Crema", "false").click()
    workbench.select_option("Ask", "Which entry matters?")
    workbench.select_option("About", "GasketWorn")
    expect(findings.filter(has_text="P(Drips=").first).to_be_visible()
    runner.run_remaining_cells()


def test_large_graphs(open_lesson):
    runner = open_lesson(8)
    workbench = runner.run_to_workbench()
    workbench.select_option("Query", "Polluted2")
    workbench.enter_text("Radius", "0")
    expect(workbench.get_node("Polluted0")).to_contain_class("tg-inactive")
    workbench.save_screenshot("river")
    workbench.enter_text("Radius", "1")
    expect(workbench.get_node("Polluted0")).to_contain_class("tg-boundary")
    workbench.enter_text("Radius", "2")
    expect(workbench.status).to_contain_text("exact: no loops")
    runner.run_remaining_cells()
