import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import tonggraph_nb as tg
from tests.support.reference import DATA


def populate_graph(graph):
    """Add a record to each collection. `data/format-1.db` stores the result."""
    shed, lawn = graph.add_node("shed", ["Site"], {"floor": 2}), graph.add_node()
    graph.add_edge(shed, lawn, "NEAR", {"metres": 1.5})
    graph.add_variable(name="Rain'; DROP TABLE variables; --", owner_id=shed, prior={"p": 0.2})
    graph.add_variable(name="Grass", states=["dry", "wet"], posterior=[1, 3], label="草")
    graph.add_cpd("Grass", [0], [0.9, 0.1, 0.2, 0.8])
    graph.add_factor_tables([graph.add_variables(2, [1, 2, 3], [[1, 2, 5], [1, 1, 2]])], range(9))
    graph.remove_variable(graph.add_variable())
    graph.add_evidence("Grass", "wet")
    graph.add_evidence(2, {1: 0.5, 2: 1, 3: 2})
    graph.set_position("Grass", (10, -20.5))
    return graph.belief_propagation([0], damping=0.25, tolerance=1e-9, persist=True)


def assert_populated(graph):
    run = populate_graph(expected_graph := tg.Graph())
    assert tg.to_python(graph) == tg.to_python(expected_graph)
    assert graph.posterior(0, infer=False)["true"] == pytest.approx(2 / 3)
    record = graph.get_trace(0)
    assert (record.payload["damping"], record.payload["evidence"]) == (0.25, {"Grass": "wet"})
    assert record.residuals == pytest.approx(run.trace.steps["residual"].to_numpy())
    assert graph.add_variable() == 5


@pytest.fixture
def path(tmp_path):
    with tg.Graph(tmp_path / "lawn.db") as graph:
        populate_graph(graph)
    return graph.path


def test_reopening_restores_every_collection(path):
    with tg.Graph.open(path) as graph:
        assert_populated(graph)
        graph.set_table("Grass", [0.5] * 4)
        assert [file.name for file in path.parent.iterdir()] == ["lawn.db"]
    with tg.Graph(path) as graph:
        assert graph.posterior(0, infer=False)["true"] == pytest.approx(2 / 3)
        assert graph.posterior(0)["true"] == pytest.approx(0.2)
    with pytest.raises(tg.StoreError, match="is closed"):
        graph.add_variable()


def test_format_version_1_opens(tmp_path):
    with tg.Graph.open(shutil.copy(DATA / "format-1.db", tmp_path)) as graph:
        assert_populated(graph)


def test_open_refuses_a_missing_file(tmp_path):
    with pytest.raises(tg.StoreError, match="There is no file"):
        tg.Graph.open(tmp_path / "none.db")
    assert not list(tmp_path.iterdir())


def corrupt_with_sql(statement):
    def corrupt_file(path):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(statement)

    return corrupt_file


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (lambda path: path.write_text("network x {}"), "not a tonggraph_nb file"),
        (corrupt_with_sql("PRAGMA application_id = 0"), "not a tonggraph_nb file"),
        (corrupt_with_sql("PRAGMA user_version = 2"), "format version 2"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "malformed|damaged"),
        (corrupt_with_sql("UPDATE factors SET cells = x'00'"), "damaged"),
        (corrupt_with_sql("UPDATE factors SET cells = cells || zeroblob(8)"), "damaged"),
        (corrupt_with_sql("UPDATE variables SET prior = zeroblob(8) WHERE id = 0"), "damaged"),
        (corrupt_with_sql("UPDATE variables SET owner = 9 WHERE id = 0"), "damaged"),
        (corrupt_with_sql("DELETE FROM variables WHERE id = 0"), "damaged"),
        (corrupt_with_sql("UPDATE variables SET states = '['"), "damaged"),
        (corrupt_with_sql("DROP TABLE traces"), "no such table|damaged"),
    ],
)
def test_other_newer_and_damaged_files_are_rejected_and_not_modified(path, corrupt_file, message):
    corrupt_file(path)
    before = path.read_bytes()
    with pytest.raises(tg.StoreError, match=message):
        tg.Graph(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_two_writers_never_overwrite_each_other(path):
    with tg.Graph(path) as first, tg.Graph(path) as second:
        first.add_variable(name="Mine")
        with pytest.raises(tg.StoreError, match="changed by another"):
            second.add_variable(name="Yours")
        assert second.variable_count() == 4
    assert tg.read(path).variables()[-1].name == "Mine"


@pytest.mark.parametrize(
    ("pragma", "message"), [("max_page_count = 1", "full"), ("query_only = 1", "readonly")]
)
def test_a_full_disk_or_read_only_file_rolls_back_the_edit(path, pragma, message):
    with tg.Graph(path) as graph:
        before = tg.to_python(graph)
        graph._store._connection.execute(f"PRAGMA {pragma}")
        with pytest.raises(tg.StoreError, match=message):
            graph.add_variables(5000)
        assert tg.to_python(graph) == tg.to_python(tg.read(path)) == before


WRITER = """
import sys, tonggraph_nb as tg
graph = tg.Graph(sys.argv[1])
while True:
    with graph.transaction():
        graph.add_factor_tables(graph.add_variables(200).reshape(-1, 1), [1, 2])
    print(graph.variable_count(), flush=True)
"""


@pytest.mark.slow
def test_a_killed_writer_loses_no_acknowledged_transaction(tmp_path):
    rng = random.Random(0)
    for _ in range(4):
        command = [sys.executable, "-c", WRITER, tmp_path / "busy.db"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            output = "".join(writer.stdout.readline() for _ in range(rng.randint(1, 20)))
            # Kill it during a write if possible, which is while its rollback journal exists.
            journal_path = tmp_path / "busy.db-journal"
            deadline = time.monotonic() + 1
            while not journal_path.exists() and time.monotonic() < deadline:
                pass
            writer.kill()
            acknowledged = int((output + writer.stdout.read()).split()[-1])
        with tg.Graph.open(tmp_path / "busy.db") as graph:
            assert graph.factor_count() == graph.variable_count() >= acknowledged


def test_the_memory_path_creates_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tg.Graph(":memory:") as graph:
        graph.add_variable()
    assert graph.path is None
    assert not list(tmp_path.iterdir())
