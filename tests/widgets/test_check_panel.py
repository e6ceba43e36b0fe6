"""The Check tab and the plots of the debugging calls, with no browser."""

from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_hex

import tonggraph_nb as tg
from tests.support.reference import CASES, DATA
from tests.widgets.support import wait_until_idle
from tonggraph_nb.drawing.style import COLORS
from tonggraph_nb.model.editing import replace_prior
from tonggraph_nb.widgets.state.diagnostics import TOPICS

MARKUP_NAME = r"<i>$\bad{$</i>"


def wait_for_report(workbench):
    wait_until_idle(workbench)
    return workbench.panels["Check"]


def request_report(workbench, topic, **parameters):
    workbench.show_tab("Check")
    panel = workbench.panels["Check"]
    panel.topic_menu.value = topic
    for name, value in parameters.items():
        panel.parameter_controls[name].value = value
    return wait_for_report(workbench)


def get_highlighted_titles(workbench):
    diagram, classes = workbench.session.diagram, workbench.graph_view.player.classes
    titles = [node.name for node in diagram.variables] + [node.title for node in diagram.factors]
    return {titles[index] for index in classes["nodes"]["tg-lit"]}


def test_the_badge_is_updated_while_the_tab_is_closed(open_workbench, sprinkler):
    def get_badge_classes():
        wait_for_report(workbench)
        return {name for name in workbench.editor_tabs._dom_classes if name.startswith("tg-badge-")}

    workbench = open_workbench(sprinkler)
    assert get_badge_classes() == set()
    sprinkler.add_variable(name="Moon")
    assert get_badge_classes() == {"tg-badge-2", "tg-badge-warning"}
    workbench.undo()
    assert get_badge_classes() == set()


def test_the_workbench_explains_a_conflict_as_the_call_does(open_workbench):
    graph = tg.read(DATA / "cases/locked_door.bif")
    for name, state in CASES["locked_door.bif"]["evidence"].items():
        graph.add_evidence(name, state)
    workbench = open_workbench(graph)
    workbench.show_tab("Eliminate")
    wait_until_idle(workbench)
    assert tg.find_conflict(graph).explanation in workbench.panels["Eliminate"].costs_page.value
    panel = request_report(workbench, "Is the evidence odd?")
    assert tg.find_conflict(graph).explanation in workbench.toolbar.advice.value
    assert get_highlighted_titles(workbench) == {"Key", "Card", "Open"}
    panel.item_list.children[0].children[1].click()
    assert "Key" not in graph.get_evidence()
    assert wait_for_report(workbench).report.summary.startswith("The evidence is possible")
    assert not workbench.retraction_view.chips.children


def test_the_table_of_a_finding_stays_open_after_the_fix(open_workbench, sprinkler):
    replace_prior(sprinkler.model, "Rain", [1, 3])
    workbench = open_workbench(sprinkler)
    panel = request_report(workbench, "Is anything wrong?")
    panel.item_list.children[0].children[0].click()
    assert get_highlighted_titles(workbench) == {"Rain"}
    assert panel.detail_view.table.grid.table["shape"]["title"] == "prior of Rain"
    panel.detail_view.table.remove_button.click()
    assert wait_for_report(workbench).report.summary == "Nothing is wrong."
    assert (get_highlighted_titles(workbench), panel.detail_view.layout.display) == (set(), None)


@pytest.mark.slow
def test_a_change_is_applied_at_its_cell_and_undone(open_workbench):
    graph = tg.Graph()
    graph.add_variable(name="Day", states=range(3000), prior=np.arange(3000) == 2999)
    graph.add_variable(name="Wet")
    graph.add_cpd("Wet", ["Day"], [[0.6, 0.4]] * 3000)
    workbench = open_workbench(graph)
    panel = request_report(workbench, "Which entry matters?", target_id=1, target_probability="1/2")
    panel.item_list.children[0].children[1].click()
    assert graph.query("Wet")["probability"].iloc[1] == pytest.approx(0.5)
    assert (
        panel.detail_view.table.page_box.value,
        panel.detail_view.table.grid.highlighted_cell,
    ) == (2, [2999, 0])
    assert "as wanted" in wait_for_report(workbench).report.summary
    workbench.undo()
    assert graph.query("Wet")["probability"].iloc[1] == pytest.approx(0.4)
    panel.parameter_controls["target_probability"].value = "7"
    assert "from 0 to 1" in panel.notice.value


def test_the_loop_of_an_inexact_belief_is_highlighted(open_workbench):
    workbench = open_workbench(tg.examples.load("misconception"))
    request_report(workbench, "Where is BP wrong?").item_list.children[0].children[0].click()
    assert len(workbench.graph_view.player.classes["arrows"]["tg-lit"]) == 16


@pytest.mark.slow
def test_every_topic_handles_removals_and_markup_in_names(open_workbench, sprinkler, caplog):
    sprinkler.rename_variable("Cloudy", MARKUP_NAME)
    sprinkler.add_evidence("WetGrass", {"true": 0.9, "false": 0.2})
    workbench = open_workbench(sprinkler)
    for topic in TOPICS:
        panel = request_report(workbench, topic)
        assert panel.task.error is None
        assert "<i>" not in panel.summary.value + panel.report.plot_svg
        if panel.report.plot_svg:
            assert MARKUP_NAME in "".join(ElementTree.fromstring(panel.report.plot_svg).itertext())
        for row in panel.item_list.children[: len(panel.report.items)]:
            row.children[0].click()
        assert not panel.notice.value
    for names in ([MARKUP_NAME, "Rain", "Sprinkler"], ["WetGrass"]):
        for name in names:
            sprinkler.remove_variable(name)
        assert all(request_report(workbench, topic).report.summary for topic in TOPICS)
    assert not caplog.records


def get_bar_widths(figure, color):
    bars = [p for p in figure.axes[0].patches if to_hex(p.get_facecolor()) == COLORS[color]]
    return np.array([bar.get_width() for bar in bars[1:]])  # the first is the legend's


def test_tornado_bar_widths_are_proportional_to_the_swings(sprinkler):
    sprinkler.rename_variable("Cloudy", MARKUP_NAME)
    result = tg.sensitivity(sprinkler, "Rain", True, {"WetGrass": True})
    subset = result[result["table"].str.startswith("P(Rain") & (result["column"] == 0)]
    figure = tg.draw(subset)
    figure._repr_png_()
    swings = np.sort((subset["raised"] - result.attrs["posterior"]).abs())
    drawn = np.sort(get_bar_widths(figure, "observed"))
    assert drawn / drawn.max() == pytest.approx(swings / swings.max())


def test_impact_bars_have_the_sign_of_the_shift(sprinkler):
    figure = tg.draw(tg.evidence_impact(sprinkler, "Rain", {"WetGrass": True, "Sprinkler": True}))
    ratio = get_bar_widths(figure, "accent") / get_bar_widths(figure, "observed")
    assert ratio == pytest.approx([0.3875 / 0.0204], rel=0.01)
    texts = [
        text.get_text() for text in tg.draw(tg.evidence_impact(sprinkler, "Rain")).axes[0].texts
    ]
    assert "Nothing is observed." in texts
    with pytest.raises(tg.ModelError, match="sensitivity"):
        tg.draw(sprinkler.query())


@pytest.mark.parametrize(("picture", "halo_count"), [("factor graph", 6), ("network", 2)])
def test_an_active_path_is_drawn(picture, halo_count):
    result = tg.independence(tg.examples.load("burglary"), "Burglary", "Earthquake", "JohnCalls")
    patches = tg.draw(result, picture=picture).axes[0].patches
    assert sum(patch.get_zorder() < 1 for patch in patches) == halo_count
