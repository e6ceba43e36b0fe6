"""SQLite files through `read` and `write`: the native schema, and TongGraph's."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals, to_probability_dict
from tests.support.samples import SAMPLES, build_garden, summarize_graph


@pytest.fixture
def greenhouse(tmp_path):
    return shutil.copyfile(SAMPLES / "greenhouse.db", tmp_path / "greenhouse.db")


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def test_tonggraph_file_gives_reference_posteriors_and_is_not_modified(greenhouse):
    original_state = greenhouse.read_bytes(), greenhouse.stat().st_mtime_ns
    graph = tg.read(greenhouse)
    expected = {
        ("weather", "sun"): 0.1439539347,
        ("weather", "rain"): 0.4299424184,
        ("vent", "true"): 0.5239923225,
        ("x3", "true"): 0.5822136916,
    }
    actual = to_probability_dict(graph.query())
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-10)
    assert graph.get_evidence() == {"leaf": "true"}
    assert graph.get_node("vent").properties == {"floor": 2, "note": "two\tparts\nand a line"}
    assert graph.get_variable(3).posterior == (0.75, 0.25)
    assert graph.posterior("weather")["snow"] == pytest.approx(0.4261036468)
    assert graph.get_trace(0).payload["converged"] is True
    with pytest.raises(tg.FormatError, match="is read-only"):
        tg.write(graph, greenhouse)
    assert (greenhouse.read_bytes(), greenhouse.stat().st_mtime_ns) == original_state
    assert list(greenhouse.parent.iterdir()) == [greenhouse]


def test_tonggraph_file_converts_to_the_native_schema(greenhouse, tmp_path):
    graph = tg.read(greenhouse)
    tg.write(graph, tmp_path / "native.db")
    with tg.Graph.open(tmp_path / "native.db") as copy:
        assert (copy.variables(), enumerate_marginals(copy)) == (
            graph.variables(),
            enumerate_marginals(graph),
        )


def test_commits_in_the_write_ahead_log_are_read(greenhouse):
    with closing(sqlite3.connect(greenhouse, isolation_level=None)) as connection:
        connection.execute("INSERT INTO evidence VALUES (1, 2, 'state\tstring\tfalse')")
        assert tg.read(greenhouse).get_evidence() == {"leaf": "false"}


def test_id_gaps_shared_owners_and_partial_priors_are_read(greenhouse):
    script = """
        UPDATE factor_tables SET factor_id = 7 WHERE factor_id = 1;
        UPDATE variables SET owner_id = 2, domain = 'flag' WHERE id = 3;
        UPDATE variables SET prior = 'note\tstring\thi\nrain\tfloat\t0.3' WHERE id = 0;
    """
    graph = tg.read(execute_script(greenhouse, script))
    assert [variable.name for variable in graph.variables()][2:] == ["leaf.2", "leaf.3"]
    assert [factor.id for factor in graph.factors()] == [0, 7]
    assert graph.get_variable("weather").prior == (0, 1, 0)


def test_duplicate_cpd_and_stateless_evidence_emit_warnings(greenhouse):
    script = """
        INSERT INTO factor_tables VALUES (2, '2,1', '0.9,0.1,0.3,0.7', 1);
        INSERT INTO evidence VALUES (1, 2, 'seen\tbool\ttrue');
    """
    expected = tg.read(greenhouse)
    expected.add_factor_table([1, 2], [0.9, 0.1, 0.3, 0.7])
    with pytest.warns(tg.ModelWarning, match="plain factors|have no state") as caught:
        graph = tg.read(execute_script(greenhouse, script))
    assert (len(caught), enumerate_marginals(graph)) == (2, enumerate_marginals(expected))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("UPDATE metadata SET value = 'v2'", "storage_format='v2'"),
        ("DROP TABLE metadata", "Unknown SQLite schema: application_id=0, storage_format=None"),
        ("UPDATE factor_tables SET values_text = '1,2'", "table factor_tables, row 0: .*12 values"),
        ("UPDATE variables SET id = 1e15 WHERE id = 3", "exceeds the limit"),
        ("UPDATE nodes SET properties = 'a'", "table nodes, row 0: The file is corrupt"),
    ],
)
def test_unknown_schemas_and_corrupt_rows_are_rejected(greenhouse, script, cause):
    with pytest.raises(tg.FormatError, match=f"^greenhouse.db.*{cause}"):
        tg.read(execute_script(greenhouse, script))


def test_editing_a_loaded_graph_does_not_modify_the_file(tmp_path):
    tg.write(build_garden(), path := tmp_path / "a.db")
    graph = tg.read(path)
    graph.remove_variable("Soil")
    assert (graph.path, summarize_graph(tg.read(path))) == (None, summarize_graph(build_garden()))


def test_graph_stays_editable_after_write_to_its_own_path(tmp_path):
    with tg.Graph(path := tmp_path / "a.db") as graph:
        graph.add_variable(name="A")
        tg.write(graph, path)
        graph.add_variable(name="B")
    assert tg.read(path).variable_count() == 2
