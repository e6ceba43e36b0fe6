"""The Eliminate, This message and Race tabs and the toolbar, with no browser."""

import threading

from tests.widgets.support import TIMEOUT_SECONDS, get_error_messages, send_event, wait_until_idle
from tonggraph_nb.widgets.state import session


def test_the_eliminate_tab_steps_compares_and_rejects_the_query(workbench):
    def click_variable(index):
        send_event(panel.canvas_view.player, type="select", node=index)
        wait_until_idle(workbench)

    workbench.show_tab("Eliminate")
    wait_until_idle(workbench)
    panel = workbench.panels["Eliminate"]
    assert "Variable elimination" in workbench.toolbar.status.value
    assert workbench.graph_view.layout.display == "none"
    panel.next_button.click()
    assert "Step 1 of 3" in panel.detail_view.summary.value
    send_event(panel.detail_view.sum_grid, type="select", key="sum", row=0, column=0)
    assert "tg-working" in panel.detail_view.derivation.value
    send_event(panel.canvas_view.player, type="step", delta=-1)
    panel.compare_button.click()
    wait_until_idle(workbench)
    click_variable(2)
    assert (panel.order_menu.value, panel.result.plan.order[0]) == ("my own", "Rain")
    assert "kept: min-fill" in panel.costs_page.value
    click_variable(3)
    assert "Cannot eliminate query variable" in panel.notice.value
    panel.tree_toggle.value = True
    wait_until_idle(workbench)
    assert "The junction tree has 1 clique, width 3" in panel.detail_view.summary.value


def test_a_predicted_message_is_sent_after_the_guess(workbench):
    panel, player = workbench.panels["This message"], workbench.graph_view.player
    panel.manual_toggle.value = panel.predict_toggle.value = True
    wait_until_idle(workbench)
    send_event(player, type="arrow", serial=player.scene["serial"], arrow=3)
    assert "Guess the new value" in panel.page.value
    assert player.classes["arrows"]["tg-picked"] == [3]
    panel.guess_box.value = "0.6 0.4"
    wait_until_idle(workbench)
    assert "You are off by 0.10" in panel.page.value
    panel.finish_button.click()
    assert workbench.run.converged
    first = workbench.run.settings.first
    assert len(first) == 1
    workbench.configure(first=())
    workbench.configure(first=first, radius=3)
    assert workbench.run.settings.first == first


def test_the_race_reruns_with_added_settings(workbench):
    workbench.show_tab("Race")
    panel = workbench.panels["Race"]
    panel.add_button.click()
    wait_until_idle(workbench)
    assert len(panel.chips.children) == 4
    assert "tg-race" in panel.page.value
    panel.add_button.click()
    assert "already in the race" in get_error_messages(workbench)[0]


def test_a_slow_run_can_be_stopped_and_restarted(workbench, monkeypatch):
    is_stopped, toolbar = threading.Event(), workbench.toolbar

    def wait_for_stop(request, reporter):
        is_stopped.wait(TIMEOUT_SECONDS)
        reporter.report_progress()

    with monkeypatch.context() as patch:
        patch.setattr(session, "compute_analysis", wait_for_stop)
        workbench.configure(damping=0.5)
        assert "Running" in toolbar.status.value
        toolbar.stop_button.click()
        is_stopped.set()
        wait_until_idle(workbench)
    assert "Stopped" in toolbar.status.value
    toolbar.restart_button.click()
    assert workbench.run.converged


def test_save_sends_a_file_and_resets_the_menu(workbench):
    messages, menu = [], workbench.toolbar.save_menu
    workbench.graph_view.player.send = messages.append
    wait_until_idle(workbench)
    for suffix in (".bif", ".html", ".py"):
        menu.value = suffix
        assert (messages[-1]["name"], menu.value) == (f"model{suffix}", "")
