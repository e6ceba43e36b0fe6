"""Recovery files, with a stand-in for the kernel's cell id."""

import stat

import pytest

import tonggraph_nb as tg
from tests.widgets.support import TIMEOUT_SECONDS, get_error_messages
from tests.widgets.test_history import type_draft
from tonggraph_nb.widgets.state import autosave, commands, recovery


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "notes.ipynb"))
    monkeypatch.setattr(recovery, "get_cell_id", lambda: "first")
    monkeypatch.setattr(autosave, "DELAY_SECONDS", 0)
    return tmp_path / "data/tonggraph_nb/recovery"


@pytest.fixture
def run_cell(directory, open_workbench):
    def run_cell(graph=None):
        workbench = open_workbench(graph or tg.examples.load("sprinkler"))
        wait_until_saved(workbench)
        return workbench

    return run_cell


def wait_until_saved(workbench):
    workbench.toolbar.autosaver.join_worker(TIMEOUT_SECONDS)


def add_variable(workbench, name):
    workbench.session.queue.execute_command(commands.AddVariable(name))
    wait_until_saved(workbench)


def list_offers(workbench):
    view = workbench.toolbar.recovery_view
    return [label.split(" · ")[0] for label, _ in view.menu.options if view.prompt.is_open]


def test_restore_brings_back_edits_and_drafts_and_is_undoable(run_cell, directory):
    first = run_cell()
    assert not list_offers(first)
    assert not directory.exists()
    add_variable(first, "Wind")
    key = type_draft(first, "Rain")
    second = run_cell()
    original = second.graph
    assert list_offers(second) == ["model: 5 variables, 1 draft"]
    assert [stat.S_IMODE(p.stat().st_mode) for p in (directory, *directory.iterdir())] == [
        0o700,
        0o600,
    ]
    second.toolbar.recovery_view.restore_button.click()
    assert tg.to_python(second.graph) == tg.to_python(first.graph)
    assert second.session.document.copy_drafts() == {(key, 0): {0: "lots"}}
    assert not list_offers(second)
    second.undo()
    assert second.graph is original
    assert original.variable_count() == 4
    assert list_offers(second)
    wait_until_saved(second)


def test_an_edit_before_restoring_keeps_the_earlier_work(run_cell):
    first = run_cell()
    add_variable(first, "Wind")
    add_variable(first, "Sun")
    add_variable(run_cell(), "Other")
    assert list_offers(run_cell()) == ["model: 5 variables", "model: 6 variables"]


def test_nothing_is_offered_for_code_edits_or_the_open_model(run_cell, directory):
    first = run_cell()
    first.graph.add_evidence("Rain", True)
    first.toolbar.examples_menu.value = "asia"
    wait_until_saved(first)
    assert not directory.exists()
    add_variable(first, "Wind")
    assert not list_offers(run_cell(first.graph))


def test_other_cells_and_notebooks_are_separate(run_cell, monkeypatch):
    add_variable(run_cell(), "Wind")
    with monkeypatch.context() as patch:
        patch.setattr(recovery, "get_cell_id", lambda: "second")
        assert not list_offers(run_cell())
    monkeypatch.setenv("JPY_SESSION_NAME", "other.ipynb")
    assert not list_offers(run_cell())


@pytest.mark.parametrize("context", ["voila", "no notebook", "no cell"])
def test_nothing_is_read_or_written_without_an_identity(run_cell, directory, monkeypatch, context):
    add_variable(run_cell(), "Wind")
    if context == "voila":
        monkeypatch.setenv("VOILA_KERNEL_ID", "1")
    elif context == "no notebook":
        monkeypatch.delenv("JPY_SESSION_NAME")
    else:
        monkeypatch.setattr(recovery, "get_cell_id", lambda: None)
    workbench = run_cell()
    add_variable(workbench, "Sun")
    assert not list_offers(workbench)
    assert len(list(directory.iterdir())) == 1


@pytest.mark.parametrize("limit", ["MAX_FILES_PER_CELL", "MAX_FILES", "MAX_TOTAL_BYTES"])
def test_the_history_is_bounded(run_cell, directory, monkeypatch, limit):
    monkeypatch.setattr(recovery, limit, 2)
    for index in range(4):
        add_variable(run_cell(), f"V{index}")
    names = {tg.read(path).variables()[-1].name for path in directory.iterdir()}
    assert names == {"V2", "V3"}


def test_a_damaged_file_is_skipped_or_reported(run_cell, directory):
    add_variable(run_cell(), "Wind")
    workbench = run_cell()
    (path,) = directory.iterdir()
    path.write_bytes(path.read_bytes()[:5000])
    workbench.toolbar.recovery_view.restore_button.click()
    assert "Cannot restore model" in get_error_messages(workbench)[0]
    assert not list_offers(run_cell())


def test_an_unwritable_directory_is_reported_and_editing_continues(run_cell, directory):
    directory.parent.mkdir(parents=True)
    directory.touch()
    workbench = run_cell()
    add_variable(workbench, "Wind")
    assert "no recovery file" in workbench.toolbar.file_view.location_label.value
    directory.unlink()
    add_variable(workbench, "Sun")
    assert "no recovery file" not in workbench.toolbar.file_view.location_label.value
