"""Parsing of typed cells, and the drafts of the table editor."""

import pytest

import tonggraph_nb as tg
from tonggraph_nb.model.numbers import parse_number
from tonggraph_nb.widgets.state.table_editor import TableEditorState, split_block


@pytest.mark.parametrize("text", ["0.25", ".25", "0,25", "1/4", "1 / 4", "25%", "25 %", "2,5E-1"])
def test_parse_number_accepts_each_notation(text):
    assert parse_number(text) == 0.25


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1/0", "-1", "1.2.3", "1_0", "1+1"])
def test_parse_number_rejects_invalid_text(text):
    with pytest.raises(tg.ModelError):
        parse_number(text)


def test_an_ambiguous_thousands_separator_is_rejected():
    assert parse_number("1,000") == 1
    with pytest.raises(tg.ModelError, match=r"could be 1000 or 1\.000"):
        parse_number("1,000", is_probability=False)


@pytest.mark.parametrize("text", ["0.9\t0.1\r\n", "0.9 0.1", "0.9, 0.1", "0.9,0.1", "0,9;0,1"])
def test_split_block_accepts_each_separator(text):
    assert [list(map(parse_number, line)) for line in split_block(text)] == [[0.9, 0.1]]


def test_a_draft_stays_out_of_the_model_and_is_never_rescaled(sprinkler):
    editor = TableEditorState(sprinkler, ("variable", 2))
    editor.paste_cells(0, 0, "0.5\t0.499\n0.3\t0.7")
    assert sprinkler.get_factor("Rain").values == [0.8, 0.2, 0.3, 0.7]
    assert editor.drafts == {0: {0: "0.5", 1: "0.499"}}
    editor.normalize_drafts()
    assert sprinkler.get_factor("Rain").values[0] == pytest.approx(0.5 / 0.999)


def test_a_draft_follows_its_labels_through_structural_edits(sprinkler):
    editor = TableEditorState(sprinkler, ("variable", 2))
    editor.set_draft_cell(1, 1, "0.4")
    for edit, expected in [
        (lambda: sprinkler.set_states("Cloudy", ["true", "false"]), {0: {1: "0.4"}}),
        (lambda: sprinkler.rename_state("Rain", "true", "wet"), {0: {1: "0.4"}}),
        (lambda: sprinkler.set_states("Rain", ["hail", "false", "wet"]), {0: {2: "0.4"}}),
        (lambda: sprinkler.set_parents("Rain", [1, 0]), {0: {2: "0.4"}, 2: {2: "0.4"}}),
        (lambda: sprinkler.set_parents("Rain", []), {0: {2: "0.4"}}),
    ]:
        edit()
        editor.reload_table()
        assert editor.drafts == expected
