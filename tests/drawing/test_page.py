"""An exported page has the exact posteriors where they are fast and comparable with the run."""

import pytest

from tonggraph_nb.drawing import page


@pytest.mark.parametrize("query_variables", [None, ["Rain"]])
def test_a_page_has_exact_ticks_and_an_exact_column(sprinkler, query_variables):
    run = sprinkler.belief_propagation(query_variables, evidence={"WetGrass": True})
    text = page.render_page_html(run)
    assert "<th>belief</th><th>exact</th><th>error</th>" in text
    assert "<td>0.7841</td><td>0.7079</td>" in text
    assert '"exact_marginals": [0.424' in text


@pytest.mark.parametrize(
    "options", [{"mode": "max"}, {"query_variables": ["Rain"], "radius": 0}], ids=str
)
def test_max_marginals_and_truncated_runs_have_no_exact_values(sprinkler, options):
    text = page.render_page_html(sprinkler.belief_propagation(**options))
    assert '"exact_marginals"' not in text
    assert "<th>exact</th>" not in text


def test_slow_exact_inference_is_skipped(sprinkler, monkeypatch):
    monkeypatch.setattr(page, "is_exact_fast", lambda _: False)
    assert '"exact_marginals"' not in page.render_page_html(sprinkler.belief_propagation())
