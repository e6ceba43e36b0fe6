"""Manual messages, predictions, the race, elimination orders and advice, with no browser."""

import re
from itertools import permutations

import networkx as nx
import pytest

import tonggraph_nb as tg
from tests.widgets.support import get_error_messages, send_event, wait_until_idle
from tonggraph_nb.drawing.curves import compute_race_curves
from tonggraph_nb.inference.propagation.settings import SCHEDULES
from tonggraph_nb.model.problem import build_problem
from tonggraph_nb.widgets.panels.race import run_entries
from tonggraph_nb.widgets.state.advice import format_workbench_advice
from tonggraph_nb.widgets.state.elimination import EliminationRequest, compute_elimination
from tonggraph_nb.widgets.state.tasks import TaskReporter

SPRINKLER_ARROW = 3
REPORTER = TaskReporter(lambda _: None)


def click_arrow(workbench, arrow=SPRINKLER_ARROW):
    wait_until_idle(workbench)
    player = workbench.graph_view.player
    send_event(player, type="arrow", serial=player.scene["serial"], arrow=arrow)
    wait_until_idle(workbench)


def submit_guess(workbench, manual_mode):
    panel = workbench.panels["This message"]
    panel.manual_toggle.value, panel.predict_toggle.value = manual_mode, True
    click_arrow(workbench)
    panel.guess_box.value = "0.6 0.4"
    wait_until_idle(workbench)
    assert "your guess" in panel.page.value
    return panel


@pytest.mark.parametrize("manual_mode", [False, True])
@pytest.mark.parametrize(
    "apply_change",
    [
        lambda workbench: workbench.graph.add_evidence("Cloudy", True),
        lambda workbench: workbench.graph.set_states("Sprinkler", ["false", "true", "broken"]),
        lambda workbench: workbench.configure(damping=0.5),
    ],
)
def test_a_change_discards_the_guess(workbench, manual_mode, apply_change):
    panel = submit_guess(workbench, manual_mode)
    apply_change(workbench)
    wait_until_idle(workbench)
    assert "your guess" not in panel.page.value
    click_arrow(workbench)
    assert "Guess the new value" in panel.page.value
    assert not get_error_messages(workbench)


def test_a_retracted_message_must_be_predicted_again(workbench):
    panel = submit_guess(workbench, manual_mode=True)
    panel.retract_button.click()
    wait_until_idle(workbench)
    assert workbench.graph_view.player.classes["arrows"]["tg-picked"] == []
    click_arrow(workbench)
    assert "Guess the new value" in panel.page.value
    assert workbench.run.settings.first == ()


def test_a_prediction_hides_the_converged_old_value(workbench):
    panel = workbench.panels["This message"]
    panel.predict_toggle.value = True
    click_arrow(workbench)
    assert "Guess the new value" in panel.page.value
    assert "0.7<" not in panel.page.value


def test_manual_messages_are_reported_until_cleared(workbench):
    panel = workbench.panels["This message"]
    panel.manual_toggle.value = True
    click_arrow(workbench)
    panel.finish_button.click()
    workbench.configure(damping=0.1)
    wait_until_idle(workbench)
    assert "1 by hand" in workbench.toolbar.status.value
    assert panel.clear_button.layout.display is None
    panel.clear_button.click()
    assert workbench.run.settings.first == ()
    wait_until_idle(workbench)
    assert "by hand" not in workbench.toolbar.status.value
    assert panel.clear_button.layout.display == "none"


def test_manual_messages_are_not_counted_as_sweeps(workbench):
    panel, player = workbench.panels["This message"], workbench.graph_view.player
    workbench.configure(schedule="parallel")
    panel.manual_toggle.value = True
    for arrow in (1, SPRINKLER_ARROW):
        click_arrow(workbench, arrow)
    assert (player.frames["step_counts"], player.frames["counter_suffix"]) == ([0, 1, 2], "")
    panel.finish_button.click()
    wait_until_idle(workbench)
    sweep_count = workbench.run.iterations - 2
    assert player.frames["step_counts"] == [0, 0, *range(sweep_count + 1)]
    assert f"after {sweep_count} sweep" in workbench.toolbar.status.value


@pytest.mark.filterwarnings("ignore::tonggraph_nb.errors.ConvergenceWarning")
@pytest.mark.parametrize(
    ("options", "caption"),
    [
        ({"mode": "max"}, "Max-product"),
        ({"max_iters": 0}, "Budget 0"),
        ({"max_iters": 2}, "Budget 2"),
        ({"query_variables": ["Smoker"]}, "Query"),
        ({"query_variables": ["Either"], "radius": 1}, "Radius 1"),
    ],
)
def test_the_race_uses_the_run_settings(open_workbench, options, caption):
    graph = tg.examples.load("asia")
    graph.add_evidence("Dyspnoea", True)
    workbench = open_workbench(graph)
    workbench.configure(**options)
    workbench.show_tab("Race")
    wait_until_idle(workbench)
    panel = workbench.panels["Race"]
    assert caption in panel.page.value
    assert "max_iters" not in panel.page.value
    race = run_entries(workbench.session.analysis, panel.settings_list, REPORTER)
    error_curves = [curve for curve in compute_race_curves(race) if curve.is_dashed]
    for index, (schedule, label) in enumerate(SCHEDULES.items()):
        expected = graph.belief_propagation(schedule=schedule, **options)
        assert re.search(f"{label}</th><td>\\w+</td><td>{expected.update_count}<", panel.page.value)
        if expected.has_max_marginals:
            assert race.outcome["error"].isna().all()
            assert not error_curves
        else:
            error = (expected.posteriors - workbench.posteriors)["probability"].abs().max()
            assert race.outcome.loc[label, "error"] == pytest.approx(error)
            assert error_curves[index].values[-1] == pytest.approx(error)


@pytest.mark.parametrize("evidence", [{}, {"Bronchitis": True}])
@pytest.mark.parametrize("query", [["Dyspnoea"], ["Asia", "XRay"]])
def test_the_junction_tree_has_the_cliques_of_the_order(evidence, query):
    problem = build_problem(tg.examples.load("asia").model, None, evidence)
    find_ids = problem.model.find_ids
    prefixes = permutations(["Either", "Smoker", "LungCancer"])
    for order in ["min-fill", (), *(tuple(find_ids(names)) for names in prefixes)]:
        request = EliminationRequest(tuple(find_ids(query)), order, None, True)
        plan, _, _, tree = compute_elimination(problem, request, REPORTER)
        cliques = [set(clique.variables) for clique in tree.cliques]
        scopes = [set(query), *(set(step.scope) for step in plan)]
        assert all(any(scope <= clique for clique in cliques) for scope in scopes)
        assert plan.remaining or all(clique in scopes for clique in cliques)
        assert set().union(*cliques) == set(plan.variables)
        forest = nx.empty_graph(len(cliques))
        forest.add_edges_from((edge.child, edge.parent) for edge in tree.edges)
        for name in plan.variables:
            assert nx.is_tree(forest.subgraph(i for i in forest if name in cliques[i]))


def test_a_kept_order_can_be_removed(workbench):
    workbench.show_tab("Eliminate")
    panel = workbench.panels["Eliminate"]
    panel.compare_button.click()
    wait_until_idle(workbench)
    assert "kept: min-fill" in panel.costs_page.value
    panel.baseline_chips.children[0].click()
    wait_until_idle(workbench)
    assert "kept" not in panel.costs_page.value
    assert not panel.baseline_chips.children


def test_advice_names_fields_in_the_workbench_and_arguments_in_code(workbench, open_workbench):
    workbench.configure(max_iters=2)
    run = workbench.run
    assert run.advice.endswith("Raise max_iters.")
    assert format_workbench_advice(run) == run.advice.replace("max_iters", "Budget in the Run tab")
    wait_until_idle(workbench)
    assert "Raise Budget" in workbench.toolbar.advice.value
    oscillating = open_workbench(tg.examples.rivals(8))
    oscillating.configure(schedule="parallel")
    assert "Try damping=0.5" in oscillating.run.advice
    assert "Try Damping 0.5" in format_workbench_advice(oscillating.run)
