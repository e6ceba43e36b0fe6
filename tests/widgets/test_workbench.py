"""The workbench's state, driven through its widgets with no browser."""

import gc
import tempfile
import weakref
from pathlib import Path

import ipywidgets
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from matplotlib.figure import Figure

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals, to_probability_dict
from tests.widgets.support import (
    assert_exact_posteriors,
    get_error_messages,
    iterate_descendants,
    send_event,
    wait_until_idle,
)
from tonggraph_nb.widgets.controls import Notice, make_button, make_page
from tonggraph_nb.widgets.panels.panel import PANEL_REGISTRY, Panel, register_panel
from tonggraph_nb.widgets.state.commands import RemoveEvidence
from tonggraph_nb.widgets.views.view import View


def find_live_instances(types):
    gc.collect()
    return weakref.WeakSet(item for item in gc.get_objects() if issubclass(type(item), types))


def test_a_registered_panel_gets_a_tab_its_views_and_commands(open_workbench, sprinkler, request):
    class CountView(View):
        def __init__(self, session):
            super().__init__(session)
            self.children = [make_page()]

        def render_widgets(self):
            self.children[0].value = str(len(self.session.graph.get_evidence()))

    @register_panel("Count", "editors", 15)
    class CountPanel(Panel):
        def __init__(self, session):
            super().__init__(session)
            self.detail_view, notice = CountView(session), Notice()
            self.children = [
                self.bind_control(make_button("Clear"), RemoveEvidence, notice),
                notice,
            ]

        def render_widgets(self):
            pass

    request.addfinalizer(lambda: PANEL_REGISTRY.pop("Count"))
    sprinkler.add_evidence("Rain", True)
    workbench = open_workbench(sprinkler)
    panel = workbench.panels["Count"]
    assert workbench.editor_tabs.titles[:3] == ("Variables", "Count", "Tables")
    assert panel.detail_view.layout.display == "none"
    workbench.show_tab("Count")
    assert (panel.detail_view.layout.display, workbench.result_tabs.layout.display) == (
        None,
        "none",
    )
    assert panel.detail_view.children[0].value == "1"
    panel.children[0].click()
    assert panel.detail_view.children[0].value == "0"


def test_canvas_events_become_commands_unless_their_scene_was_replaced(workbench):
    player = workbench.graph_view.player
    serial = player.scene["serial"]
    send_event(player, type="observe", serial=serial, node=0, row=1)
    assert workbench.graph.get_evidence() == {"Cloudy": "true"}
    send_event(player, type="move", serial=serial, node=0, offset=[0, -200])
    assert ("variable", 0) in workbench.graph.model.positions
    send_event(player, type="observe", serial=serial, node=0, row=1)
    assert workbench.graph.get_evidence() == {"Cloudy": "true"}
    send_event(player, type="select", serial=player.scene["serial"], node=4)
    assert workbench.editor_tabs.open_panel is workbench.panels["Tables"]
    workbench.panels["This message"].manual_toggle.value = True
    send_event(player, type="arrow", serial=player.scene["serial"], arrow=1)
    assert workbench.result_tabs.open_panel is workbench.panels["This message"]
    assert "By hand: 1 sent" in workbench.toolbar.status.value
    assert_exact_posteriors(workbench)
    assert not get_error_messages(workbench)


def test_a_contradiction_that_only_exact_inference_finds_leaves_no_posteriors():
    graph = tg.Graph()
    graph.add_variables(3)
    graph.add_factor_tables([[0, 1], [1, 2], [2, 0]], [0, 1, 1, 0])
    workbench = tg.Workbench(graph)
    with pytest.raises(tg.ImpossibleEvidenceError):
        _ = workbench.posteriors
    assert "impossible" in get_error_messages(workbench)[0]
    workbench.close()


def test_configure_applies_all_settings_or_none(workbench):
    workbench.configure(schedule="parallel", query_variables="Rain", radius=0)
    assert (workbench.run["schedule"], workbench.run["active"]["truncated"]) == ("parallel", True)
    with pytest.raises(tg.ModelError, match="less than 1"):
        workbench.configure(radius=5, damping=1)
    with pytest.raises(tg.ModelError, match="Did you mean 'radius'"):
        workbench.configure(raduis=5)
    assert workbench.session.radius == 0


def test_persist_stores_each_run_in_the_file(sprinkler, tmp_path):
    tg.write(sprinkler, tmp_path / "lawn.db")
    with tg.Graph(tmp_path / "lawn.db") as graph:
        workbench = tg.Workbench(graph)
        workbench.panels["Run"].persist_checkbox.value = True
        assert workbench.run["trace_id"] == 0
        graph.add_evidence("Cloudy", True)
        assert workbench.run["trace_id"] == 1
        before = graph.path.read_bytes()
        workbench.toolbar.examples_menu.value = "asia"
        assert workbench.run["trace_id"] == 0
        assert graph.path.read_bytes() == before
        workbench.close()
    assert tg.read(tmp_path / "lawn.db").posterior("Rain")["true"] == pytest.approx(0.8)


def test_a_failure_to_persist_is_reported(sprinkler, tmp_path):
    tg.write(sprinkler, tmp_path / "lawn.db")
    with tg.Graph(tmp_path / "lawn.db") as graph:
        workbench = tg.Workbench(graph)
    workbench.configure(persist=True)
    with pytest.raises(tg.StoreError):
        _ = workbench.run
    assert get_error_messages(workbench)
    workbench.close()


def open_variables_tab(graph, name):
    workbench = tg.Workbench(graph)
    workbench.panels["Variables"].menu.value = graph.get_variable(name).id
    return workbench, workbench.panels["Variables"]


def paste_into_table(workbench, key, text):
    workbench.show_tab("Tables")
    panel = workbench.panels["Tables"]
    panel.menu.value = key
    send_event(panel.grid, type="paste", key=key, sequence=1, row=0, column=0, text=text)


@pytest.mark.parametrize("selected", ["Earthquake", "Alarm"])
def test_removing_a_parent_in_a_panel_keeps_the_marginal_of_the_child(selected):
    workbench, panel = open_variables_tab(tg.examples.load("burglary"), selected)
    (
        panel.delete_button if selected == "Earthquake" else panel.parents_picker.chips.children[-1]
    ).click()
    assert workbench.graph.get_parents("Alarm") == ["Burglary"]
    assert to_probability_dict(workbench.posteriors)["Alarm", "true"] == pytest.approx(
        0.002516, abs=1e-6
    )
    workbench.close()


def test_a_state_added_in_a_panel_gets_the_mean_likelihood(sprinkler):
    sprinkler.add_evidence("Rain", {"false": 0.2, "true": 0.6})
    workbench, panel = open_variables_tab(sprinkler, "Rain")
    panel.new_state_box.value = "drizzle"
    likelihoods = sprinkler.get_evidence()["Rain"]
    assert likelihoods["drizzle"] == pytest.approx(2 * likelihoods["false"])
    workbench.close()


@pytest.mark.parametrize("parents", [[], ["A"]])
def test_a_prior_and_a_cpd_of_one_variable_are_edited_separately(parents):
    graph = tg.Graph()
    graph.add_variable(name="A")
    child = graph.add_variable(name="B", prior=[0.2, 0.8])
    graph.add_cpd("B", parents, [0.6, 0.4] * 2 ** len(parents), keep_prior=True)
    workbench = tg.Workbench(graph)
    paste_into_table(workbench, ("prior", child), "0.3 0.7")
    assert graph.get_table("B").to_numpy()[0] == pytest.approx([0.6, 0.4])
    paste_into_table(workbench, ("variable", child), "0.9 0.1")
    assert graph.get_variable("B").prior == pytest.approx((0.3, 0.7))
    workbench.panels["Tables"].menu.value = ("prior", child)
    workbench.panels["Tables"].remove_button.click()
    assert graph.get_variable("B").prior is None
    assert graph.get_table("B").to_numpy()[0] == pytest.approx([0.9, 0.1])
    assert not get_error_messages(workbench)
    workbench.close()


@pytest.mark.slow
@pytest.mark.parametrize("name", tg.examples.names())
def test_every_tab_renders_every_example_under_every_schedule(name):
    workbench = tg.Workbench(tg.examples.load(name))
    workbench.graph.rename_variable(0, "<script>")
    for schedule, mode in [("parallel", "max"), ("sequential", "sum")]:
        workbench.panels["Run"].schedule_menu.value, workbench.panels["Run"].mode_menu.value = (
            schedule,
            mode,
        )
        for title in workbench.panels:
            workbench.show_tab(title)
            assert workbench.run.settings.schedule == schedule
            assert not get_error_messages(workbench)
            pages = [
                w.value for w in iterate_descendants(workbench) if isinstance(w, ipywidgets.HTML)
            ]
            assert "<script>" not in "".join(pages)
    workbench.close()


def test_a_large_table_is_paginated():
    graph = tg.Graph()
    child, *parents = graph.add_variables(13)
    graph.set_parents(child, parents)
    workbench = tg.Workbench(graph)
    workbench.show_tab("Tables")
    tables = workbench.panels["Tables"]
    tables.page_box.value = 2
    assert (tables.grid.table["shape"]["first_row"], len(tables.grid.table["cells"])) == (
        2500,
        1596,
    )
    workbench.close()


@pytest.mark.slow
def test_500_edits_leak_no_widget_and_close_frees_all_widgets(sprinkler):
    types = (ipywidgets.Widget, Figure)
    existing_instances = find_live_instances(types)

    def count_new_instances():
        return len(find_live_instances(types) - existing_instances)

    workbench = tg.Workbench(sprinkler)
    wait_until_idle(workbench)
    initial_count = count_new_instances()
    for edit in range(250):
        if edit % 25 == 0:
            workbench.panels["Variables"].new_state_box.value = "hazy"
        else:
            sprinkler.add_evidence(edit % 4, edit % 3 == 0)
        assert workbench.run["converged"]
        workbench.undo()
    assert workbench.run["converged"]
    # Undo selects the variable that it reverts, and each parent of that variable has a chip.
    wait_until_idle(workbench)
    workbench.panels["Variables"].menu.index = 0
    wait_until_idle(workbench)
    assert count_new_instances() == initial_count > 0
    workbench.close()
    wait_until_idle(workbench)
    del workbench
    assert count_new_instances() == 0


class EditingMachine(RuleBasedStateMachine):
    """Random edits in the panels, with undo, redo, saving and reopening, against enumeration."""

    choice = st.integers(0, 11)

    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.workbench = tg.Workbench(tg.Graph(Path(self.directory.name, "model.db")))
        self.variables_panel = self.workbench.panels["Variables"]

    def teardown(self):
        self.workbench.close()
        self.workbench.graph.close()
        self.directory.cleanup()

    def select_option(self, menu, choice):
        menu.index = choice % len(menu.options)

    def has_variables(self):
        return self.workbench.graph.variable_count()

    @rule(name=st.sampled_from("ABCD"), parent=choice)
    def add_variable(self, name, parent):
        self.workbench.show_tab("Variables")
        self.variables_panel.new_name_box.value = name
        self.select_option(self.variables_panel.parents_picker.menu, parent)

    @precondition(has_variables)
    @rule(variable=choice, edit=st.integers(0, 6), other=choice)
    def edit_structure(self, variable, edit, other):
        self.workbench.show_tab("Variables")
        panel = self.variables_panel
        self.select_option(panel.menu, variable)
        _, up, remove = panel.state_rows.children[other % len(panel.state_rows.children)].children
        if edit < 4:
            [up, remove, panel.delete_button, *panel.parents_picker.chips.children, up][
                edit
            ].click()
        elif edit == 4:
            panel.new_state_box.value = "maybe"
        elif edit == 5:
            self.select_option(panel.parents_picker.menu, other)
        else:
            self.select_option(panel.scope_picker.menu, other)
            panel.add_factor_button.click()

    @precondition(has_variables)
    @rule(table=choice, row=choice, text=st.sampled_from(["0", "1/3", "7", "x"]))
    def paste_and_normalize(self, table, row, text):
        self.workbench.show_tab("Tables")
        panel = self.workbench.panels["Tables"]
        self.select_option(panel.menu, table)
        shape = panel.grid.table["shape"]
        row %= len(shape["labels"])
        send_event(
            panel.grid, type="paste", key=shape["key"], sequence=1, row=row, column=0, text=text
        )
        panel.normalize_button.click()

    @precondition(has_variables)
    @rule(variable=choice, state=choice)
    def observe(self, variable, state):
        self.workbench.show_tab("Evidence")
        self.select_option(self.workbench.panels["Evidence"].menu, variable)
        self.select_option(self.workbench.panels["Evidence"].state_menu, state)

    @precondition(lambda self: self.workbench.session.can_undo)
    @rule(redo=st.booleans())
    def undo(self, redo):
        before = tg.to_python(self.workbench.graph)
        self.workbench.toolbar.undo_button.click()
        if redo:
            self.workbench.toolbar.redo_button.click()
            assert tg.to_python(self.workbench.graph) == before

    @rule()
    def save_and_reopen(self):
        tg.write(self.workbench.graph, copy := Path(self.directory.name, "copy.db"))
        for path in (copy, self.workbench.graph.path):
            assert tg.to_python(tg.read(path)) == tg.to_python(self.workbench.graph)

    @invariant()
    def assert_matches_enumeration(self):
        assert not [text for text in get_error_messages(self.workbench) if "went wrong" in text]
        if (expected := enumerate_marginals(self.workbench.graph)) is None:
            with pytest.raises(tg.ImpossibleEvidenceError):
                _ = self.workbench.posteriors
            return
        table = self.workbench.comparison
        assert table["exact"].to_dict() == pytest.approx(expected)
        assert to_probability_dict(self.workbench.posteriors) == pytest.approx(expected)
        if self.workbench.run["diagnostics"]["exact"]:
            assert to_probability_dict(table) == pytest.approx(expected, abs=1e-5)


TestEditing = pytest.mark.slow(EditingMachine.TestCase)
TestEditing.settings = settings(max_examples=12, stateful_step_count=25)
