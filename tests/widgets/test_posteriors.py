"""The workbench and the figures give exact posteriors, and label beliefs as approximate."""

import re

import pytest

import tonggraph_nb as tg
from tests.drawing.test_figures import get_texts
from tests.support.reference import enumerate_marginals, to_probability_dict
from tests.widgets.support import wait_until_idle
from tonggraph_nb.inference import comparison
from tonggraph_nb.widgets.state import analysis


@pytest.fixture
def loopy_graph(sprinkler):
    """P(Rain) is 0.7079, and its belief is 0.784."""
    sprinkler.add_evidence("WetGrass", True)
    return sprinkler


@pytest.fixture
def workbench(open_workbench, loopy_graph):
    return open_workbench(loopy_graph)


@pytest.fixture
def no_automatic_exact(monkeypatch):
    monkeypatch.setattr(analysis, "is_exact_fast", lambda _: False)


@pytest.fixture
def unaffordable(monkeypatch, no_automatic_exact):
    monkeypatch.setattr(comparison, "MAX_AFFORDABLE_CELLS", -1)


def set_run_options(workbench, manual_mode=False, **settings):
    workbench.configure(**settings)
    workbench.panels["This message"].manual_toggle.value = manual_mode


def get_table_html(workbench):
    wait_until_idle(workbench)
    return workbench.panels["Posteriors"].page.value


def get_column_names(workbench):
    return list(dict.fromkeys(re.findall("<th>(.*?)</th>", get_table_html(workbench))))


@pytest.mark.parametrize("is_fast", [True, False])
@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "max"}, {"radius": 0}, {"max_iters": 1}, {"manual_mode": True}],
    ids=str,
)
def test_posteriors_are_exact_for_any_run(workbench, monkeypatch, options, is_fast):
    monkeypatch.setattr(analysis, "is_exact_fast", lambda _: is_fast)
    names = ["Rain", "Sprinkler"] if "radius" not in options else ["WetGrass", "Rain"]
    set_run_options(workbench, query_variables=names, **options)
    frame = workbench.posteriors
    expected = {
        key: p for key, p in enumerate_marginals(workbench.graph).items() if key[0] in names
    }
    assert to_probability_dict(frame) == pytest.approx(expected)
    assert list(frame.index.unique("variable")) == names
    assert frame.attrs == {"evidence": {"WetGrass": "true"}, "is_exact": True}
    assert workbench.run.problem.truncated == ("radius" in options)


def test_run_and_comparison_have_the_beliefs(workbench):
    assert to_probability_dict(workbench.run.posteriors)["Rain", "true"] == pytest.approx(
        0.784, abs=1e-3
    )
    assert workbench.comparison.loc["Rain", "true"].to_dict() == pytest.approx(
        {"probability": 0.784, "exact": 0.708, "error": 0.076}, abs=1e-3
    )


@pytest.mark.parametrize("options", [{}, {"mode": "max"}, {"manual_mode": True}], ids=str)
def test_unaffordable_posteriors_are_sum_product_beliefs(unaffordable, workbench, options):
    set_run_options(workbench, **options)
    frame = workbench.posteriors
    assert to_probability_dict(frame)["Rain", "true"] == pytest.approx(0.784, abs=1e-3)
    assert frame.attrs == {"evidence": {"WetGrass": "true"}, "is_exact": False}


def test_a_closed_workbench_has_current_posteriors(workbench):
    workbench.close()
    assert to_probability_dict(workbench.posteriors) == pytest.approx(
        enumerate_marginals(workbench.graph)
    )
    workbench.graph.remove_evidence()
    assert to_probability_dict(workbench.posteriors) == pytest.approx(
        enumerate_marginals(workbench.graph)
    )


def test_the_tab_shows_the_exact_value_as_the_posterior(workbench):
    assert get_column_names(workbench) == ["posterior", "belief", "error"]
    assert re.search(r"0\.7079</span></td><td>0\.78", get_table_html(workbench))
    workbench.configure(mode="max")
    assert get_column_names(workbench) == ["max-marginal", "this run", "most probable"]


def test_the_tab_labels_approximate_beliefs(no_automatic_exact, workbench):
    assert get_column_names(workbench) == ["belief"]
    assert "Approximate beliefs: the graph has loops" in get_table_html(workbench)
    workbench.toolbar.exact_button.click()
    assert get_column_names(workbench) == ["posterior", "belief", "error"]


def test_a_graph_is_drawn_with_exact_posteriors(loopy_graph):
    assert {"0.708", "0.430", "Exact posteriors"} <= set(get_texts(tg.draw(loopy_graph)))


def test_a_graph_with_impossible_evidence_is_drawn_without_posteriors(loopy_graph):
    loopy_graph.add_evidence("Rain", False)
    loopy_graph.add_evidence("Sprinkler", False)
    assert "No posteriors: the evidence is impossible" in get_texts(tg.draw(loopy_graph))


def test_an_unaffordable_graph_is_drawn_without_posteriors(unaffordable, loopy_graph):
    labels = "\n".join(get_texts(tg.draw(loopy_graph)))
    assert "too expensive" in labels
    assert not re.search(r"0\.\d", labels)


@pytest.mark.parametrize(
    ("settings", "at", "expected"),
    [
        ({}, None, "Approximate beliefs: the graph has loops"),
        ({"evidence": {"Cloudy": True}}, None, "Exact posteriors"),
        ({"evidence": {"Cloudy": True}}, 1, "Approximate beliefs: the run has not finished"),
        ({"mode": "max"}, None, "Approximate max-marginals, not posteriors"),
    ],
)
def test_a_figure_of_a_run_says_whether_it_is_exact(loopy_graph, settings, at, expected):
    assert expected in get_texts(tg.draw(loopy_graph.belief_propagation(**settings), at))


def test_animations_and_exported_pages_label_approximate_beliefs(loopy_graph, tmp_path):
    run, expected = loopy_graph.belief_propagation(), "Approximate beliefs: the graph has loops"
    animation = tg.animate(run, most_frames=2)
    animation.save(tmp_path / "run.gif", writer="pillow")
    assert expected in get_texts(animation._fig)
    tg.export_html(run, tmp_path / "run.html")
    assert f"<summary>{expected}</summary>" in (tmp_path / "run.html").read_text("utf-8")
