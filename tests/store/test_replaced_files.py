"""A file that changes under an open graph, and writing a graph to its own file."""

import os
import shutil
from contextlib import nullcontext

import pytest

import tonggraph_nb as tg


def get_names(graph):
    return [variable.name for variable in graph.variables()]


def create_file(path, name):
    """The files made here have equal sizes and revision counters."""
    with tg.Graph(path) as graph:
        graph.add_variable(name=name)
    return path


def copy_with_equal_modification_time(source, target):
    status = target.stat()
    shutil.copyfile(source, target)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def edit_with_another_graph(_, target):
    with tg.Graph(target) as graph:
        graph.add_variable(name="Snow")


FILE_CHANGES = {
    "copied": shutil.copyfile,
    "copied with equal mtime": copy_with_equal_modification_time,
    "moved": os.replace,
    "written": lambda source, target: tg.write(tg.read(source), target),
    "edited": edit_with_another_graph,
    "text": lambda _, target: target.write_text("network x {}"),
    "truncated": lambda _, target: target.write_bytes(b""),
    "deleted": lambda _, target: target.unlink(),
    "renamed": lambda source, target: target.replace(source),
}


@pytest.fixture
def graph(tmp_path):
    with tg.Graph(create_file(tmp_path / "model.db", "Rain")) as graph:
        yield graph


@pytest.fixture(params=FILE_CHANGES)
def change_file(request, graph, tmp_path):
    other_path = create_file(tmp_path / "other.db", "Hail")
    return lambda: FILE_CHANGES[request.param](other_path, graph.path)


def test_an_edit_is_refused_and_leaves_the_changed_file_intact(graph, change_file, tmp_path):
    change_file()
    expected = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        with pytest.raises(tg.StoreError, match="replaced or deleted"):
            graph.add_variable(name="Grass")
    assert get_names(graph) == ["Rain"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_a_change_of_permissions_does_not_prevent_edits(tmp_path):
    tg.write(tg.examples.load("asia"), tmp_path / "asia.db")
    with tg.Graph(tmp_path / "asia.db") as graph:
        graph.belief_propagation(persist=True)
        graph.path.chmod(0o600)
        with graph.transaction():
            graph.remove_variable(0)
            graph.add_variables(2)
        assert tg.to_python(tg.read(graph.path)) == tg.to_python(graph)


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("name", ["model.db", "link.db"])
def test_write_restores_the_graph_s_own_file(graph, change_file, tmp_path, name, is_closed):
    (tmp_path / "link.db").symlink_to(graph.path)
    if is_closed:
        graph.close()
    change_file()
    tg.write(graph, tmp_path / name)
    assert get_names(tg.read(graph.path)) == ["Rain"]
    with pytest.raises(tg.StoreError, match="is closed") if is_closed else nullcontext():
        graph.add_variable(name="Grass")
    assert get_names(tg.read(graph.path)) == get_names(graph)
    assert (tmp_path / "link.db").is_symlink()


def test_write_to_an_unchanged_own_file_leaves_other_graphs_editable(graph):
    with tg.Graph(graph.path) as other_graph:
        tg.write(graph, graph.path)
        other_graph.add_variable(name="Grass")
    assert get_names(tg.read(graph.path)) == ["Rain", "Grass"]


def test_write_to_the_own_file_is_refused_inside_a_transaction(graph):
    with graph.transaction():
        graph.add_variable(name="Grass")
        with pytest.raises(tg.StoreError, match="inside a transaction"):
            tg.write(graph, graph.path)
    assert get_names(tg.read(graph.path)) == ["Rain", "Grass"]
