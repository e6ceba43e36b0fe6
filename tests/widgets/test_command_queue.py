"""The command queue: ordering, debouncing, deadlock freedom and thread lifetime."""

import contextlib
import random
import re
import subprocess
import sys
import threading

import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals, to_probability_dict
from tests.widgets.support import (
    TIMEOUT_SECONDS,
    assert_exact_posteriors,
    get_error_messages,
    run_concurrently,
    send_event,
    wait_until_idle,
)
from tonggraph_nb.widgets.state import command_queue, session, tasks
from tonggraph_nb.widgets.state.command_queue import Refresh
from tonggraph_nb.widgets.state.commands import SetEvidence


def apply_random_input(workbench, rng):
    """Use one control or public call. The variables with ids 0 to 3 are never removed."""
    player, variable_id = workbench.graph_view.player, rng.randrange(4)
    match rng.randrange(9):
        case 0:
            serial, row = player.scene["serial"], rng.randrange(2)
            send_event(player, type="observe", serial=serial, node=variable_id, row=row)
        case 1:
            probability = rng.randrange(1, 10) / 10
            event = {"key": ["variable", variable_id], "sequence": 1, "row": 0, "column": 0}
            text = f"{probability} {1 - probability:.1f}"
            send_event(workbench.panels["Tables"].grid, type="paste", text=text, **event)
        case 2:
            workbench.panels["Evidence"].clear_button.click()
        case 3:
            workbench.panels["Run"].damping_box.value = str(rng.randrange(5) / 10)
        case 4:
            workbench.show_tab(rng.choice(list(workbench.panels)))
        case 5:
            rng.choice([workbench.undo, workbench.toolbar.undo_button.click])()
        case 6:
            workbench.redo()
        case 7:
            workbench.configure(schedule=rng.choice(["parallel", "residual_async"]))
        case 8:
            assert workbench.posteriors.attrs["is_exact"]


def apply_random_edit(workbench, rng):
    """Edit from code: alone, or in a transaction that calls the workbench and may roll back."""
    graph = workbench.graph
    match rng.randrange(4):
        case 0:
            graph.add_evidence(rng.randrange(4), rng.random() < 0.5)
        case 1:
            with graph.transaction():
                if graph.variable_count() > 4:
                    graph.remove_variable("Extra")
                else:
                    graph.add_variable(name="Extra")
                    graph.add_cpd("Extra", [rng.randrange(4)], [0.3, 0.7, 0.6, 0.4])
        case _:
            with contextlib.suppress(KeyError), graph.transaction():
                graph.remove_evidence()
                graph.add_evidence(rng.randrange(4), rng.random() < 0.5)
                workbench.configure(damping=rng.randrange(5) / 10)
                workbench.show_tab(rng.choice(list(workbench.panels)))
                if rng.random() < 0.3:
                    raise KeyError


@pytest.mark.slow
@pytest.mark.timeout(2 * TIMEOUT_SECONDS)
@pytest.mark.parametrize("seed", range(2))
def test_random_commands_from_four_threads_leave_exact_posteriors(
    open_workbench, sprinkler, caplog, seed
):
    # With no zero entry, no evidence is impossible.
    sprinkler.set_table("WetGrass", [0.95, 0.05, 0.1, 0.9, 0.1, 0.9, 0.01, 0.99])
    workbenches = open_workbench(sprinkler), open_workbench(sprinkler)

    def build_actor(action, workbench, index):
        rng = random.Random(4 * seed + index)
        return lambda: [action(workbench, rng) for _ in range(40)]

    pairs = [(a, w) for a in (apply_random_input, apply_random_edit) for w in workbenches]
    run_concurrently(*(build_actor(*pair, index) for index, pair in enumerate(pairs)))
    for workbench in workbenches:
        workbench.show_tab("Variables")
        workbench.show_tab("Posteriors")
        wait_until_idle(workbench)
        page = workbench.panels["Posteriors"].page.value
        displayed = list(map(float, re.findall('class="tg-meter"[^>]* title="(.*?)"', page)))
        assert displayed == pytest.approx(list(enumerate_marginals(sprinkler).values()))
        assert_exact_posteriors(workbench)
        assert not [text for text in get_error_messages(workbench) if "went wrong" in text]
    assert not caplog.records


def test_a_burst_of_edits_clears_the_result_at_once_and_runs_inference_once(workbench, monkeypatch):
    wait_until_idle(workbench)
    monkeypatch.setattr(command_queue, "DEBOUNCE_SECONDS", TIMEOUT_SECONDS)
    requests, compute_analysis = [], session.compute_analysis
    monkeypatch.setattr(
        session, "compute_analysis", lambda *args: requests.append(args) or compute_analysis(*args)
    )
    page, page_changed = workbench.panels["Posteriors"].page, threading.Event()
    assert "0.5985" in page.value
    page.observe(lambda _: page_changed.set(), "value")
    workbench.graph.add_evidence("Cloudy", True)
    assert page_changed.wait(TIMEOUT_SECONDS)
    assert "0.5985" not in page.value
    assert workbench.graph_view.player.frames == {}
    for index in range(21):
        workbench.graph.add_evidence("Cloudy", index % 2 == 0)
    assert_exact_posteriors(workbench)
    assert "0.8000" in page.value
    assert len(requests) == 1


def test_an_edit_from_code_is_rendered_after_the_debounce_delay(workbench):
    page, is_rendered = workbench.panels["Posteriors"].page, threading.Event()
    page.observe(lambda change: "0.8000" in change.new and is_rendered.set(), "value")
    workbench.graph.add_evidence("Cloudy", True)
    assert is_rendered.wait(TIMEOUT_SECONDS)


def test_a_fast_run_is_rendered_with_no_intermediate_state(workbench, monkeypatch):
    monkeypatch.setattr(tasks, "SYNC_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    wait_until_idle(workbench)
    player, payloads = workbench.graph_view.player, []
    player.observe(lambda change: payloads.append(change.new), "frames")
    send_event(player, type="observe", serial=player.scene["serial"], node=0, row=1)
    assert [bool(payload) for payload in payloads] == [True]


def test_a_repeated_listener_call_records_one_undo_step(workbench):
    workbench.graph.add_evidence("Rain", True)
    wait_until_idle(workbench)
    document = workbench.session.document
    document.enqueue_changes(document.history.undo_stack[-1])
    workbench.undo()
    assert workbench.toolbar.undo_button.disabled


def test_input_from_another_thread_during_a_render_is_applied(workbench):
    workbench.show_tab("Run")
    wait_until_idle(workbench)
    panel = workbench.panels["Run"]
    is_rendering, is_entered = threading.Event(), threading.Event()
    render = panel.render_widgets

    def render_after_input():
        is_rendering.set()
        is_entered.wait(TIMEOUT_SECONDS)
        render()  # Overwrites the input with the old setting.

    def type_damping():
        is_rendering.wait(TIMEOUT_SECONDS)
        panel.damping_box.value = "0.25"

    panel.render_widgets = render_after_input
    execute = workbench.session.queue.execute_command
    workbench.session.queue.execute_command = lambda command: (is_entered.set(), execute(command))
    run_concurrently(lambda: execute(Refresh()), type_damping)
    assert (workbench.run.settings.damping, panel.damping_box.value) == (0.25, "0.25")


def test_an_idle_or_closed_workbench_has_no_thread(sprinkler):
    existing_threads = set(threading.enumerate())
    workbench = tg.Workbench(sprinkler)
    for action in (lambda: sprinkler.add_evidence("Rain", True), workbench.close):
        workbench.show_tab("Check")
        action()
        wait_until_idle(workbench)
        for thread in set(threading.enumerate()) - existing_threads:
            thread.join(TIMEOUT_SECONDS)
            assert not thread.is_alive()


@pytest.mark.slow
def test_a_busy_workbench_does_not_delay_exit():
    script = (
        "import threading, tonggraph_nb as tg\n"
        "from tonggraph_nb.widgets.state import session\n"
        "session.compute_analysis = lambda *_: threading.Event().wait()\n"
        "tg.Workbench(tg.examples.load('sprinkler')).graph.add_evidence('Rain', True)"
    )
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, check=True)
    assert not result.stderr


@pytest.mark.slow
def test_two_workbenches_edit_and_undo_concurrently(sprinkler):
    first, second = tg.Workbench(sprinkler), tg.Workbench(sprinkler)
    first.configure(persist=True)

    def edit_and_undo(workbench):
        for index in range(10):
            workbench.session.queue.execute_command(SetEvidence(2, ("true", "false")[index % 2]))
            workbench.undo()

    def configure_in_transactions():
        for index in range(10):
            with sprinkler.transaction():
                sprinkler.add_evidence("Cloudy", index % 2 == 0)
                second.configure(damping=index / 20)
            assert second.run.settings.damping == index / 20

    run_concurrently(
        lambda: edit_and_undo(first), lambda: edit_and_undo(second), configure_in_transactions
    )
    for workbench in (first, second):
        assert to_probability_dict(workbench.posteriors) == pytest.approx(
            enumerate_marginals(sprinkler)
        )
        workbench.close()


@pytest.mark.parametrize("example_name", [None, "asia"])
@pytest.mark.parametrize(
    "call",
    [
        lambda workbench: workbench.configure(damping=0.5),
        lambda workbench: workbench.show_tab("Tables"),
        lambda workbench: tg.Workbench(workbench.graph).close(),
        tg.Workbench.close,
    ],
    ids=["configure", "show_tab", "construct", "close"],
)
def test_a_call_in_a_transaction_returns_during_a_render(sprinkler, call, example_name):
    workbench = tg.Workbench(sprinkler)
    if example_name:
        workbench.toolbar.examples_menu.value = example_name
    graph, in_transaction, rendering = workbench.graph, threading.Event(), threading.Event()

    def call_in_transaction():
        with graph.transaction():
            graph.add_evidence(0, graph.get_variable(0).states[0])
            in_transaction.set()
            rendering.wait()
            call(workbench)

    def request_render():
        in_transaction.wait()
        rendering.set()
        workbench.session.queue.execute_command(Refresh())

    run_concurrently(call_in_transaction, request_render)
    assert to_probability_dict(workbench.posteriors) == pytest.approx(enumerate_marginals(graph))
    workbench.close()


def test_a_rolled_back_edit_is_not_in_the_result(sprinkler):
    workbench = tg.Workbench(sprinkler)
    with contextlib.suppress(KeyError), sprinkler.transaction():
        sprinkler.add_evidence("WetGrass", True)
        workbench.configure(damping=0.5)
        raise KeyError
    assert to_probability_dict(workbench.posteriors) == pytest.approx(
        enumerate_marginals(sprinkler)
    )
    assert workbench.run.settings.damping == 0.5
    workbench.close()


@pytest.mark.parametrize("call", [tg.Workbench.undo, tg.Workbench.redo, lambda w: w.posteriors])
def test_history_and_results_are_refused_in_a_transaction(sprinkler, call):
    workbench = tg.Workbench(sprinkler)
    sprinkler.add_evidence("Rain", True)
    with sprinkler.transaction(), pytest.raises(tg.ModelError, match="transaction"):
        call(workbench)
    workbench.undo()
    assert sprinkler.get_evidence() == {}
    workbench.close()


def test_a_task_finishes_while_the_consumer_is_blocked(workbench, monkeypatch):
    monkeypatch.setattr(tasks, "PROGRESS_INTERVAL_SECONDS", -1)
    with workbench.graph.transaction():
        task = tasks.Task(
            lambda reporter: reporter.report_progress("halfway"),
            workbench.session.queue.enqueue_command,
        )
        task.join_worker(TIMEOUT_SECONDS)
        assert not task.is_worker_alive
    wait_until_idle(workbench)
    assert (task.status, task.is_done) == ("halfway", True)
