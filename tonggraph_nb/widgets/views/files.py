"""The toolbar's Examples, Open and Save, and the label that says where the model is stored."""

import html
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import ipywidgets as widgets

from tonggraph_nb import examples
from tonggraph_nb.drawing.page import render_page_html
from tonggraph_nb.errors import FormatError, ModelError, ModelWarning, StoreError
from tonggraph_nb.graph import Graph
from tonggraph_nb.io import files
from tonggraph_nb.io.codegen import to_python
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_button,
    make_icon_button,
    set_options,
    set_visible,
)
from tonggraph_nb.widgets.state.autosave import Autosaver
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.commands import OpenGraph
from tonggraph_nb.widgets.state.model_files import BindFile, list_model_files, resolve_database_path
from tonggraph_nb.widgets.state.recovery import get_notebook_path
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.player import Player
from tonggraph_nb.widgets.views.prompt import Prompt
from tonggraph_nb.widgets.views.recovery import describe_closed_file, format_count
from tonggraph_nb.widgets.views.transfer import Transfer, Upload
from tonggraph_nb.widgets.views.view import View

_MAX_WARNINGS = 5
_BIND_ACTION = "bind"
# The end of a reader's message, if `normalize=True` would correct the error.
_NORMALIZE_HINT = " To scale each row to 1, read with normalize=True."


class FileView(View):
    """Its children are the prompts. The toolbar lays out `controls` and `location_label`."""

    def __init__(
        self, session: Session, player: Player, autosaver: Autosaver, notice: Notice
    ) -> None:
        """`player` delivers downloads to the browser."""
        super().__init__(session)
        self._player, self._autosaver, self._notice = player, autosaver, notice
        notebook_path = get_notebook_path()
        self._directory = notebook_path.parent if notebook_path else None
        self._normalized: OpenGraph | None = None
        self._path_to_replace: Path | None = None
        self._prompts: list[Prompt] = []
        self._prompt_document = session.document

        self.location_label = add_classes(widgets.HTML(), "tg-location")
        example_options = [(name.replace("_", " "), name) for name in examples.names()]
        self.examples_menu = _make_action_menu("Examples", example_options)
        self.transfer = Transfer(
            f"Upload a model: {', '.join(files.READABLE_SUFFIXES)}",
            lambda upload: self.submit_input(self._open_upload, notice, upload),
            lambda: self.submit_input(autosaver.enable_backup, notice),
        )
        self.browse_button = make_icon_button("Open from the server", "tg-browse")
        set_visible(self.browse_button, self._directory)
        save_options = [
            *([("To a file beside the notebook…", _BIND_ACTION)] if self._directory else []),
            *((f"{name} ({suffix})", suffix) for suffix, name in files.WRITABLE_FORMATS.items()),
            ("Web page of this run (.html)", ".html"),
            ("Copy as Python", ".py"),
        ]
        self.save_menu = _make_action_menu("Save", save_options)
        self.controls = self.examples_menu, self.transfer, self.browse_button, self.save_menu

        self.file_menu = widgets.Dropdown(description="File on the server")
        self.name_box = widgets.Text(description="Save each edit to")
        self.open_button, self.bind_button = make_button("Open file"), make_button("Save file")
        self.replace_button = add_classes(make_button("Replace"), "tg-single-click")
        self.normalize_button = make_button("Normalise and open")
        self.replace_label = widgets.Label()
        normalize_label = widgets.Label("Scaling each row to sum to 1 makes this file valid.")
        self.open_prompt = self._make_prompt(self.file_menu, self.open_button)
        self.bind_prompt = self._make_prompt(self.name_box, self.bind_button)
        self.replace_prompt = self._make_prompt(self.replace_label, self.replace_button)
        self.normalize_prompt = self._make_prompt(normalize_label, self.normalize_button)
        self.children = self._prompts
        for control, handler in (
            (self.examples_menu, self._open_example),
            (self.browse_button, self._list_files),
            (self.open_button, self._open_server_file),
            (self.normalize_button, self._open_normalized),
            (self.save_menu, self._save_file),
            (self.bind_button, self._bind_file),
            (self.replace_button, self._replace_file),
        ):
            self.bind_control(control, handler, notice)
        self.name_box.on_msg(lambda *_: self.submit_input(self._bind_file, notice))  # On Enter

    def render_widgets(self) -> None:
        document = self.session.document
        if document is not self._prompt_document:
            self._show_prompt(None)
        path, error = document.graph.path, self._autosaver.error
        location = f"saved to {path.name}" if path else "in memory"
        tooltip = f"Each edit is saved to {path}." if path else "This model has no file."
        if error:
            location += ", no recovery file"
            tooltip += f" The recovery file was not written: {error}."
        self.location_label.value = (
            f'<div title="{html.escape(tooltip)}" class="tg-{"warning" if error else "hint"}">'
            f"<b>{html.escape(document.name)}</b><span> · {html.escape(location)}</span></div>"
        )
        name, content = self._autosaver.backup
        with self.transfer.hold_sync():
            self.transfer.backup_name, self.transfer.backup = f"{name}.db", content

    def _make_prompt(self, *controls: widgets.Widget) -> Prompt:
        cancel_button = make_button("Cancel")
        self.bind_control(cancel_button, lambda: self._show_prompt(None), self._notice)
        self._prompts.append(prompt := Prompt(*controls, cancel_button))
        return prompt

    def _show_prompt(self, prompt: Prompt | None) -> None:
        """Close the other prompts, and drop what they would have acted on."""
        self._normalized = self._path_to_replace = None
        self._prompt_document = self.session.document
        for child in self._prompts:
            child.set_open(child is prompt)

    # Opening

    def _open_example(self, name: str) -> Iterator[Command]:
        self.examples_menu.value = ""
        return self._open_graph(OpenGraph(examples.load(name), name))

    def _open_graph(self, command: OpenGraph, notes: list[str] | None = None) -> Iterator[Command]:
        previous_path, notes = self.session.graph.path, notes or []
        yield command
        if previous_path:
            notes.append(describe_closed_file(previous_path))
        self._notice.set_message(" ".join(notes), "warning")

    def _open_upload(self, upload: Upload) -> Iterator[Command]:
        if upload.byte_count > (limit := self.transfer.max_upload_bytes):
            raise ModelError(f"An upload is limited to {limit / 2**20:g} MiB. Use tg.read(path).")
        if sum(len(content) for _, content in upload.files) != upload.byte_count:
            raise ModelError("The upload was incomplete. Choose the file again.")
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, Path(name).name) for name, _ in upload.files]
            for path, (_, content) in zip(paths, upload.files, strict=True):
                path.write_bytes(content)
            model_paths = [path for path in paths if path.suffix.lower() != ".evid"]
            if len(model_paths) != 1 or len(paths) > 2:
                raise ModelError("Choose one model file, with its .evid file if it has one.")
            evidence_path = next((path for path in paths if path not in model_paths), None)
            return self._read_file(model_paths[0], evidence_path)

    def _list_files(self) -> None:
        if not (names := list_model_files(self._directory) if self._directory else []):
            raise ModelError("There is no model file under the notebook's directory.")
        set_options(self.file_menu, zip(names, names, strict=True), names[0])
        self._show_prompt(self.open_prompt)

    def _open_server_file(self) -> Iterator[Command] | None:
        if not (self._directory and self.open_prompt.is_open):
            return None
        path = self._directory / self.file_menu.value
        if self.session.graph.path and self.session.graph.path.resolve() == path.resolve():
            raise ModelError(f"{path.name} is already open.")
        try:
            if path.stat().st_size and os.access(path, os.W_OK):
                with suppress(StoreError):  # Any other format is read into memory.
                    return self._open_graph(OpenGraph(Graph.open(path), path.stem))
            evidence_path = path.with_name(f"{path.name}.evid")
            return self._read_file(path, evidence_path if evidence_path.is_file() else None)
        except OSError as error:
            raise ModelError(f"Cannot open {path.name}: {error.strerror or error}.") from error

    def _read_file(self, path: Path, evidence_path: Path | None) -> Iterator[Command]:
        name = path.name.partition(".")[0] or "model"
        self._show_prompt(None)
        try:
            with _collect_warnings() as notes:
                graph = files.read(path, evidence=evidence_path)
        except FormatError as error:
            if _NORMALIZE_HINT not in str(error):
                raise
            with _collect_warnings():
                graph = files.read(path, evidence=evidence_path, normalize=True)
            self._show_prompt(self.normalize_prompt)
            self._normalized = OpenGraph(graph, name)
            raise FormatError(str(error).replace(_NORMALIZE_HINT, "")) from None
        return self._open_graph(OpenGraph(graph, name), notes)

    def _open_normalized(self) -> Iterator[Command] | None:
        if not self._normalized:
            return None
        return self._open_graph(self._normalized, ["Each row was scaled to sum to 1."])

    # Saving

    def _save_file(self, suffix: str) -> None:
        self.save_menu.value = ""
        session, name = self.session, self.session.document.name + suffix
        if suffix == _BIND_ACTION:
            self.name_box.value = f"{session.document.name}.db"
            self._show_prompt(self.bind_prompt)
            return
        with _collect_warnings() as notes:
            if suffix == ".py":
                self._player.send_file(name, to_python(session.graph).encode(), copy=True)
            elif suffix == ".html":
                if not (analysis := session.analysis):
                    raise ModelError("There is no current run to save.")
                page = render_page_html(
                    analysis.run, session.document.center_id, analysis.exact_marginals
                )
                self._player.send_file(name, page.encode())
            else:
                with tempfile.TemporaryDirectory() as directory:
                    files.write(session.graph, Path(directory, name))
                    self._player.send_file(name, Path(directory, name).read_bytes())
        self._report_omissions(notes)

    def _bind_file(self) -> Iterator[Command]:
        if not (self._directory and self.bind_prompt.is_open):
            return
        path = resolve_database_path(self._directory, self.name_box.value)
        if os.path.lexists(path) and path != self.session.graph.path:
            self._show_prompt(self.replace_prompt)
            self._path_to_replace = path
            self.replace_label.value = f"{path.name} already exists. Replace it with this model?"
        else:
            yield from self._finish_binding(BindFile(path))

    def _replace_file(self) -> Iterator[Command]:
        if self._path_to_replace:
            yield from self._finish_binding(BindFile(self._path_to_replace, replace=True))

    def _finish_binding(self, command: BindFile) -> Iterator[Command]:
        yield command
        self._show_prompt(None)
        self._report_omissions([])

    def _report_omissions(self, notes: list[str]) -> None:
        if drafts := self.session.document.copy_drafts():
            titles = {self.session.get_table_editor(table).title: None for table, _ in drafts}
            notes.append(
                f"Not saved: {format_count(len(drafts), 'draft row')} of "
                f"{', '.join(islice(titles, _MAX_WARNINGS))}. Finish or normalise drafts in Tables."
            )
        self._notice.set_message(" ".join(notes), "warning")


@contextmanager
def _collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the block's `ModelWarning`s, which no cell's output would show."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=ModelWarning) as caught:
        yield notes
    texts = (str(item.message) for item in caught if issubclass(item.category, ModelWarning))
    notes.extend(islice(texts, _MAX_WARNINGS))


def _make_action_menu(title: str, options: list[tuple[str, str]]) -> widgets.Dropdown:
    """A menu of actions. CSS hides its label, and its first option shows `title`."""
    menu = widgets.Dropdown(options=[(title, ""), *options], description=title)
    return add_classes(menu, "tg-menu")
