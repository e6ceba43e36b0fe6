"""The Tables and Variables tabs: pastes, complements, shades and the order of parents."""

import numpy as np
import pytest

import tonggraph_nb as tg
from tests.widgets.support import get_error_messages, send_event, wait_until_idle
from tonggraph_nb.widgets.state.table_editor import TableEditorState, parse_weights

RAIN, WET_GRASS = ("variable", 2), ("variable", 3)


def open_table(workbench, key):
    workbench.show_tab("Tables")
    panel = workbench.panels["Tables"]
    panel.menu.value = key
    return panel


def send_cell_event(panel, type, row, column, text=""):
    event = {"key": panel.menu.value, "row": row, "column": column, "text": text, "sequence": 1}
    send_event(panel.grid, type=type, **event)


def enter_cell(panel, row, column, text):
    for length in range(1, len(text) + 1):
        send_cell_event(panel, "type", row, column, text[:length])
    send_cell_event(panel, "commit", row, column)


@pytest.mark.parametrize("blank_line", ["", "\t", "  "])
def test_blank_lines_in_a_paste_leave_their_rows_unchanged(sprinkler, blank_line):
    expected = sprinkler.get_factor("WetGrass").rows.tolist()
    expected[1], expected[3] = [0.3, 0.7], [0.4, 0.6]
    editor = TableEditorState(sprinkler, WET_GRASS)
    lines = [blank_line, "0.3\t0.7", blank_line, "0.4\t0.6", blank_line, ""]
    editor.paste_cells(0, 0, "\r\n".join(lines))
    assert sprinkler.get_factor("WetGrass").rows.tolist() == expected
    assert not editor.drafts


def test_a_paste_that_overflows_names_its_blank_lines(sprinkler):
    with pytest.raises(tg.ModelError, match=r"3 × 2.*A blank line counts as a row"):
        TableEditorState(sprinkler, RAIN).paste_cells(0, 0, "1 0\n\n0 1")


def test_parse_weights_skips_leading_blank_lines():
    assert parse_weights("\n3 1") == [3, 1]


@pytest.mark.parametrize(
    ("column", "text", "expected"),
    [(0, "0.9", [0.9, 0.1]), (1, "25%", [0.75, 0.25]), (0, "1", [1, 0]), (0, "0", [0, 1])],
)
def test_one_cell_of_a_binary_row_commits_with_its_complement(workbench, column, text, expected):
    enter_cell(open_table(workbench, RAIN), 0, column, text)
    assert workbench.graph.get_factor("Rain").values[:2] == expected


def test_the_complement_is_displayed_before_the_commit(workbench):
    panel = open_table(workbench, RAIN)
    send_cell_event(panel, "type", 0, 0, "0.3")
    assert panel.grid.drafts["rows"]["0"]["cells"] == {"0": "0.3", "1": "0.7"}
    assert workbench.graph.get_factor("Rain").values[:2] == [0.8, 0.2]


@pytest.mark.parametrize("weights", [(3, 1), (1, 3), (1, 1), (0.2, 0.6), (0, 0.5)])
@pytest.mark.parametrize("order", ["rows", "columns", "pasted columns"])
def test_weights_in_both_cells_are_normalised_together(workbench, weights, order):
    panel = open_table(workbench, RAIN)
    if order == "pasted columns":
        for column, weight in enumerate(weights):
            send_cell_event(panel, "paste", 0, column, f"{weight}\n{weight}")
    else:
        for row, column in (cell if order == "rows" else cell[::-1] for cell in np.ndindex(2, 2)):
            enter_cell(panel, row, column, str(weights[column]))
    panel.normalize_button.click()
    expected = [weight / sum(weights) for weight in weights] * 2
    assert workbench.graph.get_factor("Rain").values == pytest.approx(expected)


def test_a_later_edit_of_the_other_cell_gets_its_own_complement(workbench):
    panel = open_table(workbench, RAIN)
    for column, text in ((0, "0.3"), (1, "0.7"), (1, "0.6")):
        enter_cell(panel, 0, column, text)
    assert workbench.graph.get_factor("Rain").values[:2] == [0.4, 0.6]
    panel.menu.value = WET_GRASS
    panel.menu.value = RAIN
    enter_cell(panel, 0, 0, "0.1")
    assert workbench.graph.get_factor("Rain").values[:2] == [0.1, 0.9]


def test_a_factor_has_no_complement_and_is_shaded_relative_to_its_maximum(workbench):
    factor_id = workbench.graph.add_factor_table(["Rain"], [2, 4])
    wait_until_idle(workbench)
    panel = open_table(workbench, ("factor", factor_id))
    enter_cell(panel, 0, 0, "1")
    assert panel.grid.table["cells"] == [["1", "4"]]
    assert panel.grid.table["shades"] == [[0.25, 1]]


def test_swapping_parents_keeps_each_conditional_probability(workbench):
    graph, panel = workbench.graph, workbench.panels["Variables"]
    table = np.array([[[0.1, 0.9], [0.2, 0.8]], [[0.3, 0.7], [0.4, 0.6]]])
    graph.set_table("WetGrass", table.ravel())
    panel.menu.value = WET_GRASS[1]
    _, swap_button, _ = panel.parents_picker.chips.children
    assert swap_button.description == "Move Rain before Sprinkler"
    swap_button.click()
    assert graph.get_parents("WetGrass") == ["Rain", "Sprinkler"]
    assert graph.get_factor("WetGrass").values == table.transpose(1, 0, 2).ravel().tolist()
    assert not get_error_messages(workbench)
    workbench.undo()
    assert graph.get_factor("WetGrass").values == table.ravel().tolist()
