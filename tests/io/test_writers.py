"""A write either round-trips exactly, or fails and preserves the existing file."""

import os
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings

import tonggraph_nb as tg
from tests.support.reference import DATA, enumerate_marginals
from tests.support.samples import build_garden, summarize_graph
from tests.support.strategies import EDGE_CASE_NAMES, bayesian_networks, factor_graphs
from tonggraph_nb.io.files import READABLE_SUFFIXES, WRITABLE_FORMATS
from tonggraph_nb.model.editing import replace_prior

NETWORK_FORMATS = [".bif", ".net", ".xmlbif", ".xdsl"]


def write_and_read(graph, path):
    tg.write(graph, path)
    return tg.read(path)


def is_representable(suffix, name):
    if suffix == ".bif":
        return '"' not in name
    if suffix in (".xmlbif", ".xdsl") and {"\ufffe", "\uffff"} & set(name):
        return False
    return suffix != ".xmlbif" or name == name.strip()


@pytest.mark.slow
@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
@settings(max_examples=40)
@given(graph=bayesian_networks())
def test_round_trip_preserves_names_and_values_exactly(tmp_path, suffix, graph):
    names = [name for variable in graph.variables() for name in (variable.name, *variable.states)]
    if all(is_representable(suffix, name) for name in names):
        assert summarize_graph(write_and_read(graph, tmp_path / f"a{suffix}")) == summarize_graph(
            graph
        )
    else:
        with pytest.raises(tg.FormatError, match="cannot represent"):
            tg.write(graph, tmp_path / f"a{suffix}")


@pytest.mark.parametrize("suffix", READABLE_SUFFIXES)
def test_edge_case_names_round_trip_through_gzip(tmp_path, suffix):
    graph = tg.Graph()
    for index, name in enumerate(EDGE_CASE_NAMES):
        graph.add_variable(
            name=name, states=[name, EDGE_CASE_NAMES[index - 1]] if index else EDGE_CASE_NAMES
        )
        graph.set_parents(name, EDGE_CASE_NAMES[index - 1 : index])
    path = tmp_path / f"a{suffix.upper()}.gz"
    assert summarize_graph(
        write_and_read(graph, path), include_appearance=False
    ) == summarize_graph(graph, include_appearance=False)
    assert path.read_bytes()[:2] == b"\x1f\x8b"


@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
@pytest.mark.parametrize("name", ["interval_states.net", "latin1.xmlbif", "spaced_names.xdsl"])
def test_regression_case_names_round_trip(tmp_path, name, suffix):
    graph = tg.read(DATA / "cases" / name)
    for variable in graph.variables():
        graph.rename_variable(variable.id, variable.label or variable.name)
    assert summarize_graph(
        write_and_read(graph, tmp_path / f"a{suffix}"), include_appearance=False
    ) == summarize_graph(graph, include_appearance=False)


@pytest.mark.parametrize("suffix", [".net", ".xdsl"])
def test_a_node_renamed_in_another_program_keeps_its_new_name(tmp_path, suffix):
    graph, path = build_garden(), tmp_path / f"a{suffix}"
    graph.rename_variable("Shade", "Deep shade")
    tg.write(graph, path)
    path.write_text(path.read_text().replace("Deep_shade", "Gloom"))
    assert tg.read(path).get_parents("Sprout") == ["Soil", "Gloom"]


@given(graph=factor_graphs(loops=1, max_variables=4))
@settings(max_examples=30)
def test_uai_round_trips_any_factor_graph(tmp_path, graph):
    graph.remove_evidence()
    copy, expected = write_and_read(graph, tmp_path / "a.uai"), enumerate_marginals(graph)
    assert enumerate_marginals(copy) == (expected and pytest.approx(expected))


def test_uai_with_index_names_has_no_comments_and_writes_evidence(tmp_path):
    graph = tg.read(DATA / "cases/with_parents.uai")
    graph.add_evidence("2", "1")
    tg.write(graph, tmp_path / "a.uai", evidence=tmp_path / "a.evid")
    assert (tmp_path / "a.uai").read_text() == (DATA / "cases/with_parents.uai").read_text()
    assert (tmp_path / "a.evid").read_text() == "1 2 1\n"
    graph.add_evidence("1", {"0": 1, "1": 2})
    with pytest.raises(tg.FormatError, match="soft evidence"):
        tg.write(graph, tmp_path / "a.uai", evidence=tmp_path / "a.evid")


@pytest.mark.parametrize("suffix", [*NETWORK_FORMATS, ".uai"])
def test_priors_and_id_gaps_round_trip(tmp_path, suffix):
    graph = build_garden()
    graph.remove_variable("Soil")
    graph.remove_factor("Shade")
    graph.set_prior("Shade", [1, 3])
    copy = write_and_read(graph, tmp_path / f"a{suffix}")
    assert copy.get_factor("Shade").values == [0.25, 0.75]
    assert enumerate_marginals(copy) == pytest.approx(enumerate_marginals(graph))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda graph: graph.add_factor_table(["Shade"], [1, 2]), r"plain factor f3\(Shade\)"),
        (
            lambda graph: replace_prior(graph.model, "Sprout", [1, 2]),
            "prior and a CPD for 'Sprout'",
        ),
    ],
)
def test_non_bayesian_model_is_rejected_except_by_uai(tmp_path, edit, cause):
    edit(graph := build_garden())
    for suffix in NETWORK_FORMATS:
        with pytest.raises(tg.FormatError, match=cause):
            tg.write(graph, tmp_path / f"a{suffix}")
    assert not list(tmp_path.iterdir())
    with pytest.warns(tg.ModelWarning, match="written as MARKOV"):
        assert enumerate_marginals(write_and_read(graph, tmp_path / "a.uai")) == pytest.approx(
            enumerate_marginals(graph)
        )


@pytest.mark.parametrize("suffix", [*NETWORK_FORMATS, ".uai"])
def test_omitted_data_is_listed_in_a_warning(tmp_path, suffix):
    graph = build_garden()
    graph.add_node("bed")
    graph.add_evidence("Sprout", "yes")
    graph.belief_propagation(persist=True)
    with pytest.warns(tg.ModelWarning, match="evidence; the owner nodes.*posteriors; the trace"):
        tg.write(graph, tmp_path / f"a{suffix}")
    with warnings.catch_warnings(action="error"):
        assert write_and_read(graph, tmp_path / "a.db").get_evidence() == {"Sprout": "yes"}


@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
def test_failed_write_preserves_the_existing_file(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a{suffix}.gz"
    tg.write(build_garden(), path)
    original_bytes, write_bytes = path.read_bytes(), Path.write_bytes

    def raise_disk_full(self, data):
        write_bytes(self, data[:10])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        tg.write(tg.examples.load("sprinkler"), path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (original_bytes, [path])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")
def test_writing_through_a_link_keeps_the_link_and_the_mode(tmp_path):
    target, link = tmp_path / "target.bif", tmp_path / "link.bif"
    target.touch(mode=0o600)
    link.symlink_to(target)
    tg.write(build_garden(), link)
    assert link.is_symlink()
    assert (target.stat().st_mode & 0o777, tg.read(target).variable_count()) == (0o600, 3)


def test_empty_model_is_writable_only_as_sqlite(tmp_path):
    with pytest.raises(tg.FormatError, match="no variables"):
        tg.write(tg.Graph(), tmp_path / "a.bif")
    assert write_and_read(tg.Graph(), tmp_path / "a.db").variable_count() == 0
