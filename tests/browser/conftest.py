import os

import pytest
from playwright.sync_api import sync_playwright

from harness.jupyterlab import FLAGS, SCREEN, find_browser, serve_jupyterlab


@pytest.fixture(scope="package")
def browser():
    if not (executable := find_browser()):
        skip_or_fail = pytest.fail if os.environ.get("CI") else pytest.skip
        skip_or_fail(
            "Put Chromium or Chrome on PATH (on Debian: apt install chromium) to run this."
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture(scope="package")
def lab(browser, tmp_path_factory):
    with serve_jupyterlab(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture
def page(browser):
    context = browser.new_context(
        viewport=SCREEN, permissions=["clipboard-read", "clipboard-write"]
    )
    page, errors = context.new_page(), []
    # Our scripts are loaded from blobs or files; JupyterLab's own errors are not ours to fail on.
    page.on("pageerror", lambda error: errors.append(error.stack or ""))
    yield page
    context.close()
    assert not [error for error in errors if "blob:" in error or "file:" in error]


@pytest.fixture
def open_notebook(lab, page):
    yield lambda notebook: lab.open_notebook(page, notebook)
    lab.stop_kernels()


@pytest.fixture
def start_workbench(open_notebook):
    """Show a workbench on the graph that some code makes, with more cells to run later."""

    def start_workbench(graph, *cells):
        code = f"import tonggraph_nb as tg; g = {graph}; wb = tg.Workbench(g); wb"
        notebook = open_notebook([code, *cells])
        assert notebook.run_cell(0).startswith("<Workbench")
        return notebook, notebook.find_workbench()

    return start_workbench
