"""The other ways in: the command, Notebook 7 and Voila."""

import shutil
import sysconfig
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import pytest

from harness.jupyterlab import NotebookPage, serve_jupyterlab
from tests.support.reference import DATA
from tonggraph_nb import cli

COMMAND = shutil.which("tonggraph-nb", path=sysconfig.get_path("scripts"))
DEMO = Path(__file__).parents[2] / "notebooks" / "workbench.ipynb"


def observe_smoker(workbench, name):
    workbench.get_bar("Smoker", "true").click()
    workbench.expect_belief("Bronchitis", "true", "0.600")
    workbench.get_button("Rewind").click()
    workbench.expect_belief("Bronchitis", "true", "0.500")
    workbench.save_screenshot(name)


def test_the_command_opens_a_model_behind_a_token(page, tmp_path):
    with serve_jupyterlab(tmp_path, [COMMAND, DATA / "cases/diamond.bif"]) as lab:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="403"):
            opener.open(f"{lab.url}/api/contents")
        workbench = lab.open_path(page, "").find_workbench()
        workbench.expect_belief("Coin", "yes", "0.500")
        workbench.get_bar("Coin", "yes").click()
        workbench.expect_belief("Coin", "yes", "1")
        workbench.save_screenshot("command")
        page.reload()
        NotebookPage(page).find_workbench().expect_belief("Coin", "yes", "1")
    assert (tmp_path / "tonggraph-lessons" / DEMO.name).exists()


@pytest.mark.parametrize("edit", ["", "\nopen('edit ran', 'w')"], ids=["added to", "edited"])
def test_the_command_keeps_what_was_typed_and_runs_only_its_own_cell(page, tmp_path, edit):
    model = DATA / "cases/diamond.bif"
    path = tmp_path / cli.ensure_model_notebook(model, tmp_path)
    document = nbformat.read(path, 4)
    document.cells[0].source += edit
    document.cells.insert(0, nbformat.v4.new_code_cell("open('addition ran', 'w')"))
    nbformat.write(document, path)
    with serve_jupyterlab(tmp_path, [COMMAND, model, "--folder=."]) as lab:
        notebook = lab.open_path(page, "")
        if not edit:
            notebook.find_workbench().expect_belief("Coin", "yes", "0.500")
    assert [c.source for c in nbformat.read(path, 4).cells] == [c.source for c in document.cells]
    assert not list(tmp_path.glob("* ran"))


def test_notebook_7(lab, page):
    notebook = lab.open_notebook(page, DEMO, app="notebooks")
    notebook.run_cell("tg.Workbench")
    observe_smoker(notebook.find_workbench(), "notebook-7")
    lab.stop_kernels()


def test_voila(lab, page):
    shutil.copy(DEMO, lab.directory)
    page.goto(f"{lab.url}/voila/render/{DEMO.name}?token={lab.token}")
    observe_smoker(NotebookPage(page).find_workbench(), "voila")
    for kernel in lab.call_api("kernels"):
        lab.call_api(f"kernels/{kernel['id']}", "DELETE")
