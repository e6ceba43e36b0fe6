"""The posterior table and the picture compare each result with the previous or the pinned one."""

import html
import re

import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals
from tests.widgets.support import get_error_messages, wait_until_idle
from tonggraph_nb.drawing.style import CAPTIONS
from tonggraph_nb.widgets.panels import posteriors
from tonggraph_nb.widgets.state import analysis, assignments
from tonggraph_nb.widgets.state.commands import OpenGraph


def get_panel(workbench):
    wait_until_idle(workbench)
    assert not get_error_messages(workbench)
    return workbench.panels["Posteriors"]


def read_rows(workbench):
    """The text of each cell, by (variable, state) and column."""
    page, rows, variable = get_panel(workbench).page.value, {}, None
    columns = list(dict.fromkeys(re.findall("<th>(.*?)</th>", page)))
    for row in re.findall("<tr.*?</tr>", re.sub("<thead>.*?</thead>", "", page)):
        cells = re.findall("<t[hd].*?>(.*?)</t[hd]>", row)
        name, state, *texts = (html.unescape(re.sub("<.*?>", "", cell)) for cell in cells)
        variable = name or variable
        rows[variable, state] = dict(zip(columns, texts, strict=True))
    return rows


def read_column(workbench, column):
    return {key: float(row[column]) for key, row in read_rows(workbench).items()}


def list_variables(workbench):
    return list(dict.fromkeys(variable for variable, _ in read_rows(workbench)))


def get_classes(workbench):
    wait_until_idle(workbench)
    return workbench.graph_view.player.classes


def observe(workbench, **evidence):
    wait_until_idle(workbench)
    with workbench.graph.transaction():
        for name, state in evidence.items():
            workbench.graph.add_evidence(name, state)
    wait_until_idle(workbench)


def approximate(expected):
    return pytest.approx(expected, abs=6e-5)


def test_before_and_change_are_exact_and_other_settings_keep_them(workbench):
    before = enumerate_marginals(workbench.graph)
    assert list(read_rows(workbench)["Rain", "true"]) == ["posterior", "belief", "error"]
    observe(workbench, WetGrass=True)
    after = enumerate_marginals(workbench.graph)
    workbench.configure(damping=0.5)
    workbench.graph.rename_variable("Rain", "Drizzle")
    wait_until_idle(workbench)
    workbench.graph.rename_variable("Drizzle", "Rain")
    columns = ["posterior", "before", "change", "belief", "error"]
    assert list(read_rows(workbench)["Rain", "true"]) == columns
    assert read_column(workbench, "before") == approximate(before)
    assert read_column(workbench, "change") == approximate({k: after[k] - before[k] for k in after})


def test_the_baseline_survives_impossible_evidence(workbench):
    observe(workbench, WetGrass=True, Rain=False)
    expected = enumerate_marginals(workbench.graph)
    observe(workbench, Sprinkler=False)
    assert "no current result" in workbench.panels["Posteriors"].page.value
    workbench.graph.remove_evidence("Rain")
    assert read_column(workbench, "before") == approximate(expected)


def test_variables_are_matched_by_id_and_states_by_label(open_workbench):
    graph = tg.Graph()
    graph.add_variable(name="Removed")
    graph.add_variable(name="A", states=["x", "y", "z"], prior=[0.5, 0.3, 0.2])
    workbench = open_workbench(graph)
    wait_until_idle(workbench)
    with graph.transaction():
        graph.remove_variable("Removed")
        graph.rename_variable("A", "B")
        graph.set_states("B", ["z", "x"])
        graph.set_states("B", ["z", "new", "x"])
        graph.add_variable(name="A", states=["x", "y"])
    assert {key: row["before"] for key, row in read_rows(workbench).items()} == {
        ("B", "z"): "0.2000",
        ("B", "new"): "–",
        ("B", "x"): "0.5000",
        ("A", "x"): "–",
        ("A", "y"): "–",
    }


def test_a_pin_keeps_its_scenario_until_another_model_is_opened(workbench):
    observe(workbench, Cloudy=True)
    expected, panel = enumerate_marginals(workbench.graph), get_panel(workbench)
    panel.pin_toggle.value = True
    observe(workbench, Cloudy=False)
    observe(workbench, WetGrass=True)
    assert read_column(workbench, "before") == approximate(expected)
    assert "Pinned: Cloudy = true" in panel.baseline_label.value
    panel.pin_toggle.value = False
    assert "Before: Cloudy = false" in panel.baseline_label.value
    panel.pin_toggle.value, panel.filter_box.value = True, "cloud"
    workbench.session.queue.execute_command(OpenGraph(tg.examples.load("sprinkler"), "other"))
    assert "before" not in read_rows(workbench)["Rain", "true"]
    assert (panel.pin_toggle.value, panel.baseline_label.value) == (False, "")
    assert "changes" not in get_classes(workbench)


def test_only_values_of_one_kind_are_compared(monkeypatch, open_workbench, sprinkler):
    monkeypatch.setattr(analysis, "is_exact_fast", lambda _: False)
    workbench = open_workbench(sprinkler)
    observe(workbench, WetGrass=True)
    workbench.toolbar.exact_button.click()
    row = read_rows(workbench)["Rain", "true"]
    assert "before" not in row
    assert float(row["belief change"]) == pytest.approx(float(row["belief"]) - 0.5, abs=1e-3)
    assert get_classes(workbench)["changes"]["title"] == "belief change"
    workbench.configure(mode="max")
    assert list(read_rows(workbench)["Rain", "true"]) == [
        "max-marginal",
        "this run",
        "most probable",
    ]
    assert "(no max-marginals)" in get_panel(workbench).baseline_label.value


def test_sorting_and_filtering(open_workbench, sprinkler):
    sprinkler.add_variable(name="Alone", label="Straße <b>")
    workbench = open_workbench(sprinkler)
    observe(workbench, WetGrass=True)
    panel = get_panel(workbench)
    panel.sort_menu.value = "name"
    assert list_variables(workbench) == ["Cloudy", "Rain", "Sprinkler", "Straße <b>", "WetGrass"]
    panel.sort_menu.value = "size of change"
    assert list_variables(workbench) == ["WetGrass", "Rain", "Sprinkler", "Cloudy", "Straße <b>"]
    panel.sort_menu.value = "error"
    assert list_variables(workbench)[:3] == ["Rain", "Cloudy", "Sprinkler"]
    for text, expected in [("RIN", ["Sprinkler"]), ("lone", ["Straße <b>"]), ("<i>", [])]:
        panel.filter_box.value = text
        assert list_variables(workbench) == expected
    assert "&lt;i&gt;" in panel.page.value
    panel.filter_box.value, panel.sort_menu.value = "STRASSE", "size of change"
    assert list_variables(workbench) == ["Straße <b>"]


@pytest.mark.parametrize("max_inline_variables", [0, 5000])
def test_pages_cover_all_variables(monkeypatch, open_workbench, max_inline_variables):
    monkeypatch.setattr(posteriors, "_MAX_INLINE_VARIABLES", max_inline_variables)
    graph, names = tg.Graph(), [f"v{index}" for index in range(170)]
    for name in names:
        graph.add_variable(name=name)
    workbench = open_workbench(graph)
    panel, displayed = get_panel(workbench), list_variables(workbench)
    while not panel.next_button.disabled:
        panel.next_button.click()
        displayed += list_variables(workbench)
    assert displayed == names
    assert panel.range_label.value == "151–170 of 170"
    observe(workbench, v160=True)
    panel.sort_menu.value = "size of change"
    assert list_variables(workbench)[:2] == ["v160", "v0"]


def test_the_picture_marks_changes_by_size(open_workbench, sprinkler):
    sprinkler.add_variable(name="Alone")
    workbench = open_workbench(sprinkler)
    observe(workbench, WetGrass=True)
    changes = get_classes(workbench)["changes"]
    assert changes["levels"] == [2, 3, 3, 3, 0]
    assert "posterior before 0.5, change +0.2079" in changes["descriptions"]


def test_the_network_shows_exact_posteriors_if_they_are_known(workbench):
    observe(workbench, WetGrass=True)
    values = get_classes(workbench)["values"]
    assert "exact_captions" not in values
    assert values["descriptions"][1] == "Approximate beliefs: the graph has loops"
    workbench.toolbar.network_toggle.value = True
    values = get_classes(workbench)["values"]
    assert set(values["descriptions"]) == {"Exact posteriors"}
    assert "0.708" in [CAPTIONS[code] for code in values["exact_captions"]]
    workbench.configure(mode="max")
    assert "exact_captions" not in get_classes(workbench)["values"]


def test_max_product_shows_both_assignments(open_workbench):
    workbench = open_workbench(tg.examples.load("misconception"))
    workbench.configure(mode="max")
    rows = read_rows(workbench)
    assert dict(key for key in rows if rows[key]["this run"]) == workbench.run.assignment
    expected = workbench.graph.most_probable().assignment
    assert dict(key for key in rows if rows[key]["most probable"]) == expected
    assert "0.0139; the exact most probable one has 0.694" in get_panel(workbench).page.value


def test_an_unchecked_assignment_is_labelled(monkeypatch, workbench):
    monkeypatch.setattr(assignments, "is_exact_fast", lambda _: False)
    workbench.configure(mode="max")
    assert list(read_rows(workbench)["Rain", "true"]) == ["max-marginal", "this run"]
    assert "may not be the most probable" in get_panel(workbench).page.value


def test_max_product_on_an_empty_model(open_workbench):
    workbench = open_workbench(tg.Graph())
    workbench.configure(mode="max")
    assert "once there is a variable" in get_panel(workbench).page.value
    workbench.graph.add_variable(name="A")
    assert "0.5, the exact maximum" in get_panel(workbench).page.value.replace("0.500", "0.5")
