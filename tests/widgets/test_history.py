"""Undo and redo with drafts and several documents, and the lifetime of error messages."""

import pytest

from tests.widgets.support import get_error_messages, wait_until_idle
from tonggraph_nb.widgets.state import commands


def type_draft(workbench, name, row=0, text="lots"):
    key = ("variable", workbench.graph.get_variable(name).id)
    workbench.session.queue.execute_command(commands.SetDraftCell(key, row, 0, text))
    return key


def get_open_editor(workbench):
    return workbench.editor_tabs.titles[workbench.editor_tabs.selected_index]


def test_undo_takes_drafts_and_edits_in_order_and_shows_them(workbench):
    document = workbench.session.document
    rain = type_draft(workbench, "Rain")
    workbench.graph.add_evidence("Cloudy", True)
    sprinkler = type_draft(workbench, "Sprinkler", row=1)
    workbench.undo()
    assert list(document.copy_drafts()) == [(rain, 0)]
    assert (document.selection, get_open_editor(workbench)) == (sprinkler, "Tables")
    assert workbench.graph.get_evidence()
    workbench.undo()
    assert not workbench.graph.get_evidence()
    workbench.undo()
    assert not document.copy_drafts()
    assert workbench.toolbar.undo_button.disabled
    for _ in range(3):
        workbench.redo()
    assert document.copy_drafts() == {(rain, 0): {0: "lots"}, (sprinkler, 1): {0: "lots"}}
    assert workbench.graph.get_evidence()


@pytest.mark.parametrize(
    ("edit", "expected_tab"),
    [
        (lambda graph: graph.set_cpd("Rain", ["Cloudy"], [[0.5, 0.5], [0.1, 0.9]]), "Tables"),
        (lambda graph: graph.rename_variable("Rain", "Storm"), "Variables"),
        (lambda graph: graph.set_parents("Rain", []), "Variables"),
        (lambda graph: graph.remove_variable("Rain"), "Variables"),
        (lambda graph: graph.add_evidence("Rain", True), "Run"),
    ],
)
def test_undo_selects_what_it_reverts(workbench, edit, expected_tab):
    edit(workbench.graph)
    workbench.show_tab("Run")
    workbench.undo()
    assert workbench.session.selected_variable_id == workbench.graph.get_variable("Rain").id
    assert get_open_editor(workbench) == expected_tab


@pytest.mark.parametrize("first", ["example", "evidence"])
@pytest.mark.parametrize("second", ["example", "evidence", "draft"])
def test_a_new_edit_discards_redo(workbench, first, second):
    edits = {
        "example": lambda: setattr(workbench.toolbar.examples_menu, "value", "asia"),
        "evidence": lambda: workbench.graph.add_evidence("Rain", True),
        "draft": lambda: type_draft(workbench, "Rain"),
    }
    edits[first]()
    workbench.undo()
    edits[second]()
    wait_until_idle(workbench)
    assert workbench.toolbar.redo_button.disabled
    workbench.undo()
    workbench.redo()
    assert workbench.toolbar.redo_button.disabled


@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_error_is_cleared_when_the_model_changes(workbench, is_replaced):
    workbench.panels["Evidence"].likelihoods_box.value = "1 2 3"
    wait_until_idle(workbench)
    assert get_error_messages(workbench)
    if is_replaced:
        workbench.toolbar.examples_menu.value = "asia"
    else:
        workbench.graph.add_evidence("Rain", True)
    wait_until_idle(workbench)
    assert not get_error_messages(workbench)


@pytest.mark.parametrize("suffix", [".db", ".bif", ".py", ".html"])
def test_save_names_the_drafts_that_it_omits(workbench, suffix):
    type_draft(workbench, "Rain")
    wait_until_idle(workbench)
    workbench.toolbar.save_menu.value = suffix
    assert "Not saved: 1 draft row of P(Rain | Cloudy)" in workbench.toolbar.notice.value
