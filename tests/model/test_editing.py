"""Structural edits preserve the parameters that remain meaningful."""

import copy
import pickle

import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals


def get_rows(graph, child):
    return graph.get_factor(child).rows.round(12).tolist()


def test_set_parents_broadcasts_reorders_and_marginalizes_the_cpd(sprinkler):
    before = enumerate_marginals(sprinkler)
    sprinkler.set_parents("WetGrass", ["Rain", "Cloudy", "Sprinkler"])
    assert enumerate_marginals(sprinkler) == pytest.approx(before)
    sprinkler.set_parents("WetGrass", ["Sprinkler", "Rain"])
    assert get_rows(sprinkler, "WetGrass") == [[1, 0], [0.1, 0.9], [0.1, 0.9], [0.01, 0.99]]
    sprinkler.set_parents("Rain", [])
    assert get_rows(sprinkler, "Rain") == [[0.5, 0.5]]


def test_a_prior_becomes_the_rows_of_a_new_cpd():
    graph = tg.Graph()
    cause, effect = graph.add_variable(), graph.add_variable(prior={"p": 0.2})
    graph.set_parents(effect, [cause])
    assert graph.get_variable(effect).prior is None
    assert get_rows(graph, "x1") == [[0.8, 0.2]] * 2


def test_state_edits_remap_tables_and_evidence(sprinkler):
    sprinkler.add_factor_table(["Rain"], [2, 3])
    sprinkler.add_evidence("Rain", True)
    before = enumerate_marginals(sprinkler)
    sprinkler.set_states("Rain", ["true", "hail", "false"])
    assert enumerate_marginals(sprinkler) == pytest.approx(before | {("Rain", "hail"): 0})
    assert get_rows(sprinkler, "WetGrass")[:3] == [[0.1, 0.9], [0.5, 0.5], [1, 0]]
    assert sprinkler.get_factor(4).values == [3, 1, 2]
    sprinkler.rename_state("Rain", "true", "drizzle")
    assert sprinkler.get_evidence() == {"Rain": "drizzle"}
    sprinkler.set_states("Rain", ["hail", "false"])
    assert sprinkler.get_evidence() == {}
    assert get_rows(sprinkler, "Rain") == [[0, 1], [0, 1]]


def test_remove_variable_marginalizes_it_from_its_children(sprinkler):
    sprinkler.add_evidence("Rain", True)
    sprinkler.remove_variable("Rain")
    assert sprinkler.get_parents("WetGrass") == ["Sprinkler"]
    # P(Rain | Sprinkler) is 0.41 / 0.7 for false and 0.09 / 0.3 for true.
    expected = [0.9 * 0.41 / 0.7, 0.9 * 0.7 + 0.99 * 0.3]
    assert [row[1] for row in get_rows(sprinkler, "WetGrass")] == pytest.approx(expected)
    assert (sprinkler.factor_count(), sprinkler.get_evidence()) == (3, {})
    assert sprinkler.add_variable(name="Rain") == 4


def test_a_failed_transaction_is_rolled_back(sprinkler):
    before = tg.to_python(sprinkler)

    def edit_graph():
        with sprinkler.transaction():
            sprinkler.add_factor_tables([sprinkler.add_variables(2)], [1, 2, 3, 4])
            sprinkler.set_states("Rain", ["true", "hail"])
            sprinkler.remove_variable("Cloudy")
            sprinkler.add_evidence("Rain", "snow")

    with pytest.raises(tg.ModelError, match="snow"):
        edit_graph()
    assert tg.to_python(sprinkler) == before


def test_buffer_compaction_preserves_every_table(sprinkler):
    before = tg.to_python(sprinkler)
    for _ in range(100):
        sprinkler.set_parents("WetGrass", ["Sprinkler", "Rain", "Cloudy"])
        sprinkler.set_parents("WetGrass", ["Sprinkler", "Rain"])
    assert tg.to_python(sprinkler) == before


def test_a_copy_is_independent_of_the_graph_and_its_file(tmp_path):
    with tg.Graph(tmp_path / "lawn.db") as graph:
        graph.add_variable(name="<Rain>")
        for clone in (graph.copy(), copy.copy(graph), pickle.loads(pickle.dumps(graph))):
            clone.add_cpd("<Rain>", [], [0.8, 0.2])
            assert (clone.factor_count(), clone.path) == (1, None)
        assert graph.factor_count() == tg.read(graph.path).factor_count() == 0
        assert "<th>&lt;Rain&gt;</th>" in graph._repr_html_()
