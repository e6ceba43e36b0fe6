"""Helpers that drive a workbench through its widgets, with no browser."""

import threading

import pytest

from tests.support.reference import enumerate_marginals, to_probability_dict
from tonggraph_nb.widgets.controls import Notice

TIMEOUT_SECONDS = 60


def wait_until_idle(workbench):
    workbench.session.wait_until_idle(TIMEOUT_SECONDS)


def iterate_descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from iterate_descendants(child)


def get_error_messages(workbench):
    notices = (widget for widget in iterate_descendants(workbench) if isinstance(widget, Notice))
    return [notice.value for notice in notices if "alert" in notice.value]


def send_event(widget, **event):
    """Deliver a custom message as if from the widget's script."""
    widget._handle_custom_msg(event, [])


def assert_exact_posteriors(workbench):
    expected = enumerate_marginals(workbench.graph)
    assert to_probability_dict(workbench.posteriors) == pytest.approx(expected)


def run_concurrently(*functions):
    """Call each function on its own thread, and fail if one raises or does not return."""
    results = []
    threads = [
        threading.Thread(target=lambda f=function: results.append(f()), daemon=True)
        for function in functions
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(TIMEOUT_SECONDS)
    assert len(results) == len(functions)
