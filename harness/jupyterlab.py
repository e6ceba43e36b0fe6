"""Drive real JupyterLab in Chromium: a server on loopback, and a page with a notebook open."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
from jupyter_core.paths import jupyter_path
from playwright.sync_api import expect

from harness.paths import ROOT
from harness.polling import wait_until

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
SCREEN = {"width": 1366, "height": 768}
SCREENSHOTS = ROOT / "test-output"

expect.set_options(timeout=30_000)


def find_browser():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


class LabServer:
    def __init__(self, directory, port, token):
        self.directory, self.url, self.token = directory, f"http://127.0.0.1:{port}", token

    def call_api(self, path, method="GET"):
        request = urllib.request.Request(
            f"{self.url}/api/{path}",
            method=method,
            headers={"Authorization": f"token {self.token}"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.loads(response.read() or "null")

    def is_responding(self):
        with suppress(OSError):
            return bool(self.call_api("status"))
        return False

    def stop_kernels(self):
        for session in self.call_api("sessions"):
            self.call_api(f"sessions/{session['id']}", "DELETE")

    def open_notebook(self, page, notebook, app="lab"):
        """Open a notebook, given as a file or as its cells' code, and wait for its kernel."""
        name = f"n{secrets.token_hex(4)}"
        if isinstance(notebook, Path):
            name = notebook.stem
            shutil.copy(notebook, self.directory)
        else:
            kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
            cells = list(map(nbformat.v4.new_code_cell, notebook))
            document = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
            nbformat.write(document, self.directory / f"{name}.ipynb")
        prefix = f"lab/workspaces/w{secrets.token_hex(4)}/tree" if app == "lab" else app
        return self.open_path(page, f"{prefix}/{name}.ipynb")

    def open_path(self, page, path):
        page.goto(f"{self.url}/{path}?token={self.token}")
        page.wait_for_function(
            """() => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel
                ?.status === "idle" && !document.getElementById("jupyterlab-splash")""",
            timeout=90_000,
        )
        return NotebookPage(page)


@contextmanager
def serve_jupyterlab(directory, command=(sys.executable, "-m", "jupyterlab"), **environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    lab = LabServer(directory, port, secrets.token_hex(16))
    directory_variables = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "IPYTHONDIR",
    )
    directories = {
        name: str(directory / f".{name}")
        for name in (*directory_variables, "JUPYTERLAB_WORKSPACES_DIR")
    }
    # Recovery files go to the temporary data directory. The real one remains on the search path,
    # for the kernelspecs and extensions that are installed there.
    directories["JUPYTER_PATH"] = os.pathsep.join(jupyter_path())
    notifications = Path(directories["JUPYTERLAB_SETTINGS_DIR"], "@jupyterlab/apputils-extension")
    notifications.mkdir(parents=True)
    (notifications / "notification.jupyterlab-settings").write_text(
        '{"fetchNews": "false", "checkForUpdates": false}'
    )
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
        *("--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"),
        "--JupyterNotebookApp.expose_app_in_browser=True",
        f"--IdentityProvider.token={lab.token}",
    ]
    with open(directory / ".server.log", "w") as log:
        server = subprocess.Popen(
            [*command, *options],
            cwd=directory,
            env=os.environ | directories | environment,
            stdout=log,
            stderr=log,
        )
    try:
        # The server writes this file when it would open a browser.
        wait_until(lambda: any(Path(directories["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json")))
        wait_until(lab.is_responding)
        yield lab
    finally:
        server.terminate()
        server.wait(30)


class NotebookPage:
    def __init__(self, page):
        self.page = page

    def execute_command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def run_cell(self, index_or_text):
        """Run the first code cell with this index or text, and return its text output."""
        return self.page.evaluate(
            """async (key) => {
                const content = jupyterapp.shell.currentWidget.content;
                content.activeCellIndex = content.widgets.findIndex((cell, index) =>
                    index === key ||
                    cell.model.type === "code" && typeof key === "string" &&
                    cell.model.sharedModel.source.includes(key));
                content.deselectAll();
                await jupyterapp.commands.execute("notebook:run-cell");
                return content.activeCell.model.toJSON().outputs
                    .map((out) => out.text ?? out.data?.["text/plain"] ?? out.evalue).join("");
            }""",
            index_or_text,
        )

    def restart_kernel(self):
        self.page.evaluate(
            "async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel(); }"
        )

    def find_workbench(self, nth=0):
        workbench = WorkbenchPage(self.page, self.page.locator(".tg-workbench").nth(nth))
        expect(workbench.root.locator(".tg-picture").first).to_be_visible()
        workbench.scroll_into_view()
        return workbench

    def set_theme(self, theme):
        self.execute_command("apputils:change-theme", theme=f"JupyterLab {theme.title()}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-light", str(theme == "light").lower()
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


class WorkbenchPage:
    """A workbench in the page. Elements are located by their names, labels and roles."""

    def __init__(self, page, root):
        self.page, self.root = page, root
        self.status = root.locator(".tg-status")
        self.counter = root.locator(".tg-counter").first
        self.picture = root.locator(".tg-picture:visible")
        self.results = root.locator(".tg-results .tg-panel:visible")
        self.alert = root.get_by_role("alert")

    def scroll_into_view(self):
        self.root.evaluate("root => root.scrollIntoView({block: 'end'})")

    def open_tab(self, title):
        self.root.get_by_role("tab", name=title, exact=True).click()

    def get_button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def get_field(self, label):
        return self.root.get_by_label(label, exact=True).locator("visible=true")

    def select_option(self, label, option):
        self.get_field(label).select_option(label=option)

    def enter_text(self, label, text):
        self.get_field(label).fill(text)
        self.get_field(label).press("Enter")

    def get_bar(self, variable, state):
        return self.root.locator(f'[data-variable="{variable}"][data-state="{state}"]')

    def get_node(self, name):
        return self.picture.locator(f'.tg-node[data-name="{name}"]')

    def expect_belief(self, variable, state, caption):
        expect(self.get_bar(variable, state).locator(".tg-value")).to_have_text(caption)

    def locate_arrow(self, arrow):
        """The screen coordinates of the midpoint of an arrow's shaft."""
        return self.picture.locator(f'[data-message="{arrow}"]').evaluate(
            """path => {
                const point = path.getPointAtLength((path.getTotalLength() - 12) / 2);
                const {x, y} = point.matrixTransform(path.getScreenCTM());
                return [x, y];
            }"""
        )

    def save_screenshot(self, name):
        SCREENSHOTS.mkdir(exist_ok=True)
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")
