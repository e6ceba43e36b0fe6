"""The `tonggraph-nb` command: open the lessons, or a model, in JupyterLab."""

import argparse
import atexit
import itertools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tonggraph_nb.errors import TongGraphError
from tonggraph_nb.io.files import read

if TYPE_CHECKING:
    from jupyter_server.serverapp import ServerApp

START_PAGE = "00-start.ipynb"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="tonggraph-nb",
        description="Copy the lessons to a directory and open JupyterLab there.",
        epilog="Other options, such as --port 8890, are passed to JupyterLab.",
        allow_abbrev=False,
    )
    parser.add_argument("model", nargs="?", type=Path, help="a model file to open instead")
    parser.add_argument(
        "--folder",
        dest="output_directory",
        metavar="DIRECTORY",
        type=Path,
        default=Path("tonggraph-lessons"),
        help="where the notebooks go (default: %(default)s); none is ever overwritten",
    )
    options, jupyter_arguments = parser.parse_known_args(
        _join_option_values(sys.argv[1:] if arguments is None else arguments)
    )
    try:
        if options.model:
            read(options.model)  # so that a bad file is reported here, and not in the browser
        copy_lessons(options.output_directory)
        model = options.model and options.model.resolve()
        notebook_name = (
            ensure_model_notebook(model, options.output_directory) if model else START_PAGE
        )
        os.chdir(options.output_directory)
    except (TongGraphError, OSError) as error:
        sys.exit(f"tonggraph-nb: {error}")

    # Fill numba's cache while the browser opens, so that no lesson waits for the compiler.
    warm_up_process = subprocess.Popen(
        [sys.executable, "-c", "import tonggraph_nb as t; t.warm_up()"]
    )
    atexit.register(warm_up_process.kill)

    from jupyterlab.labapp import LabApp

    default_url_option = f"--LabApp.default_url=/lab/tree/{quote(notebook_name)}"
    server = LabApp.initialize_server([default_url_option, *jupyter_arguments])
    if model:
        server.io_loop.run_sync(
            lambda: _run_cell(server, notebook_name, _generate_opening_code(model))
        )
    server.start()


def _join_option_values(arguments: Sequence[str]) -> list[str]:
    """Rewrite `--port 8890` as `--port=8890`, so that the value is not parsed as the model."""
    joined: list[str] = []
    for argument in arguments:
        if joined and not argument.startswith("-") and _is_missing_value(joined[-1]):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _is_missing_value(argument: str) -> bool:
    """Whether `argument` is a long option with no value, other than one of JupyterLab's flags."""
    if not argument.startswith("--") or argument == "--" or "=" in argument:
        return False
    from jupyterlab.labapp import LabApp

    return argument.removeprefix("--") not in LabApp.flags


def copy_lessons(output_directory: Path) -> None:
    """Copy each installed lesson that `output_directory` does not have yet."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for file in metadata.files("tonggraph-nb") or ():
        if file.parent.name == "lessons" and not (output_directory / file.name).exists():
            shutil.copyfile(str(file.locate()), output_directory / file.name)


def ensure_model_notebook(model: Path, output_directory: Path) -> str:
    """Return the name of a notebook that opens `model`, writing it if none exists."""
    from nbformat import v4  # Slow to import, so help and errors do not wait for it.

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = v4.new_notebook(
        cells=[v4.new_code_cell(_generate_opening_code(model))], metadata=kernel
    )
    escaped_path = json.dumps(repr(str(model)))[1:-1]
    for number in itertools.count(1):
        path = output_directory / f"{model.name.partition('.')[0]}-{number}.ipynb"
        if not path.exists():
            path.write_text(v4.writes(notebook), encoding="utf-8")
        with suppress(ValueError):  # A damaged notebook is left alone, and the next name is tried.
            if escaped_path in json.dumps(json.loads(path.read_bytes())):
                break
    return path.name


def _generate_opening_code(model: Path) -> str:
    return (
        f"import tonggraph_nb as tg\n\ngraph = tg.read({str(model)!r})\n"
        "workbench = tg.Workbench(graph)\nworkbench"
    )


async def _run_cell(server: ServerApp, notebook_name: str, code: str) -> None:
    """Execute the cell whose source is `code`, in the kernel that the notebook will connect to.

    No other cell is executed, nor this one if the user has edited it. JupyterLab has no option that
    executes a cell on opening, so this calls the server's contents, session and kernel managers, as
    a server extension would.
    """
    from jupyter_core.utils import ensure_async
    from nbformat import v4

    contents = await ensure_async(server.contents_manager.get(notebook_name))
    cells = (cell for cell in contents["content"].cells if cell.cell_type == "code")
    if not (cell := next((cell for cell in cells if cell.source == code), None)):
        return
    session = await server.session_manager.create_session(
        notebook_name, notebook_name, "notebook", "python3"
    )
    client = server.kernel_manager.get_kernel(session["kernel"]["id"]).client()
    client.session.metadata = {"cellId": cell.id}  # The key of the workbench's recovery files.
    client.start_channels()
    await ensure_async(client.wait_for_ready())
    messages: list[dict[str, Any]] = []
    await ensure_async(client.execute_interactive(code, output_hook=messages.append))
    client.stop_channels()
    outputs = (
        message
        for message in messages
        if message["msg_type"] in ("stream", "execute_result", "error")
    )
    cell.outputs, cell.execution_count = list(map(v4.output_from_msg, outputs)), 1
    cell.metadata.trusted = True  # or JupyterLab would not show the widget
    await ensure_async(server.contents_manager.save(contents, notebook_name))
