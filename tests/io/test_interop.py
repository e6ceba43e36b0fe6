"""Conversion to and from pgmpy, pyAgrum and networkx, and file exchange with them."""

import sys

import numpy as np
import pyagrum as gum
import pytest
from hypothesis import given, settings

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals
from tests.support.samples import build_garden, summarize_graph
from tests.support.strategies import (
    NARROW_RANGE_WEIGHTS,
    PLAIN_NAMES,
    bayesian_networks,
    factor_graphs,
)
from tonggraph_nb.model.editing import replace_prior

HAS_PGMPY_BUILD = sys.version_info < (3, 15)
requires_pgmpy = pytest.mark.skipif(not HAS_PGMPY_BUILD, reason="pgmpy has no Python 3.15 build")
if HAS_PGMPY_BUILD:
    from pgmpy import inference, readwrite
    from pgmpy import models as pgmpy_models
    from pgmpy.factors import discrete

LIBRARIES = [pytest.param("pgmpy", marks=requires_pgmpy), "pyagrum"]
ROUND_TRIPS = {
    "pgmpy": lambda graph: tg.from_pgmpy(tg.to_pgmpy(graph)),
    "pyagrum": lambda graph: tg.from_pyagrum(tg.to_pyagrum(graph)),
}
EVIDENCE = {"Sprout": "yes"}
EXPECTED_SOIL_POSTERIOR = [
    enumerate_marginals(build_garden(), EVIDENCE)["Soil", state]
    for state in ("sand", "loam", "clay")
]


@requires_pgmpy
def test_pgmpy_posterior_matches_enumeration():
    network = tg.to_pgmpy(build_garden())
    assert network.check_model()
    actual = inference.VariableElimination(network).query(["Soil"], EVIDENCE, show_progress=False)
    assert actual.values == pytest.approx(EXPECTED_SOIL_POSTERIOR)


def test_pyagrum_posterior_matches_enumeration():
    actual = gum.getPosterior(tg.to_pyagrum(build_garden()), evs=EVIDENCE, target="Soil")
    assert actual.tolist() == pytest.approx(EXPECTED_SOIL_POSTERIOR)


@pytest.mark.slow
@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=25)
@given(graph=bayesian_networks())
def test_networks_round_trip(library, graph):
    assert summarize_graph(
        ROUND_TRIPS[library](graph), include_appearance=False
    ) == summarize_graph(graph, include_appearance=False)


@pytest.mark.parametrize("library", LIBRARIES)
@settings(max_examples=25)
@given(graph=factor_graphs(NARROW_RANGE_WEIGHTS, loops=2, max_variables=4))
def test_factor_graphs_round_trip_as_markov_networks(library, graph):
    graph.remove_evidence()
    copy = ROUND_TRIPS[library](graph)
    assert enumerate_marginals(copy) == pytest.approx(enumerate_marginals(graph))
    assert copy.log_partition() == pytest.approx(graph.log_partition())


@pytest.mark.parametrize("library", LIBRARIES)
def test_omitted_directions_and_evidence_emit_warnings(library):
    graph = build_garden()
    replace_prior(graph.model, "Sprout", [1, 2])
    with pytest.warns(tg.ModelWarning, match="as a Markov network"):
        assert enumerate_marginals(ROUND_TRIPS[library](graph)) == pytest.approx(
            enumerate_marginals(graph)
        )
    (graph := build_garden()).add_evidence("Sprout", "yes")
    with pytest.warns(tg.ModelWarning, match="stored evidence"):
        ROUND_TRIPS[library](graph)


@requires_pgmpy
def test_pgmpy_tables_are_aligned_by_their_own_state_names():
    network = pgmpy_models.DiscreteBayesianNetwork([("A", 7)])
    states = {7: [0, 1], "A": ["y", "x"]}
    network.add_cpds(discrete.TabularCPD(7, 2, [[0.1, 0.6], [0.9, 0.4]], ["A"], [2], states))
    with pytest.raises(tg.ModelError, match="'A' has no table"):
        tg.from_pgmpy(network)
    network.add_cpds(discrete.TabularCPD("A", 2, [[0.2], [0.8]], state_names={"A": ["x", "y"]}))
    assert tg.from_pgmpy(network).get_table("7").loc["x"].to_dict() == {"0": 0.6, "1": 0.4}


@requires_pgmpy
def test_pgmpy_factor_graph_is_converted():
    network, factor = (
        pgmpy_models.FactorGraph(),
        discrete.DiscreteFactor(["A", "B"], [2, 3], range(6)),
    )
    network.add_edges_from([("A", factor), ("B", factor)])
    network.add_factors(factor)
    assert tg.from_pgmpy(network).get_factor(0).values == [0, 1, 2, 3, 4, 5]


def test_pyagrum_range_labeled_and_discretized_variables_are_converted():
    network = gum.fastBN("A[1,3]->C{x|y}<-B[0.0,0.5,1.0]")
    table = tg.from_pyagrum(network).get_table("C").reorder_levels(["A", "B"])
    assert table.loc[("3", "[0;0.5[")].tolist() == pytest.approx(network.cpt("C")[{"A": 2, "B": 0}])


@requires_pgmpy
def test_continuous_pgmpy_model_is_rejected():
    with pytest.raises(tg.ModelError, match="LinearGaussian"):
        tg.from_pgmpy(pgmpy_models.LinearGaussianBayesianNetwork())


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        *[(kind, ()) for kind in ("OR", "AND", "MIN", "MAX", "SUM", "MEDIAN", "AMPLITUDE")],
        *[(kind, (1,)) for kind in ("COUNT", "EXISTS", "FORALL")],
        *[(kind, (0.1,)) for kind in ("NoisyOR", "NoisyORNet", "NoisyORCompound", "NoisyAND")],
        ("Logit", (0.1,)),
    ],
)
def test_pyagrum_aggregators_and_noisy_nodes_are_tabulated(kind, arguments):
    network = gum.BayesNet()
    maximum = 2 if kind in ("MIN", "MAX", "SUM", "MEDIAN", "AMPLITUDE", "COUNT") else 1
    getattr(network, f"add{kind}")(gum.RangeVariable("Gate", "", 0, maximum), *arguments)
    for name, prior in {"B": [0.3, 0.7], "A": [0.1, 0.3, 0.6]}.items():
        network.add(gum.RangeVariable(name, "", 0, len(prior) - 1))
        network.cpt(name).fillWith(prior)
        if kind.startswith(("Noisy", "Logit")):
            network.addWeightedArc(name, "Gate", prior[-1])
        else:
            network.addArc(name, "Gate")
    table, tensor = tg.from_pyagrum(network).get_factor(0).table, network.cpt("Gate")
    for cell in tensor.loopIn():
        index = tuple(cell.val(name) for name in ("Gate", "B", "A"))
        assert table[index] == pytest.approx(tensor.get(cell))


def test_pyagrum_round_trip_preserves_outer_spaces():
    graph = tg.Graph()
    graph.add_variable(name=" A ", states=[" a", "b "], label=" two  spaces ")
    variable = ROUND_TRIPS["pyagrum"](graph).get_variable(" A ")
    assert (variable.states, variable.label) == ((" a", "b "), " two  spaces ")


@requires_pgmpy
@pytest.mark.parametrize("normalize", [False, True])
def test_uai_written_by_pgmpy_is_rejected(tmp_path, normalize):
    readwrite.UAIWriter(tg.to_pgmpy(build_garden())).write(str(tmp_path / "a.uai"))
    with pytest.raises(tg.FormatError, match="child varies slowest"):
        tg.read(tmp_path / "a.uai", normalize=normalize)


def test_unsupported_model_type_and_missing_library_raise(monkeypatch):
    with pytest.raises(tg.ModelError, match="InfluenceDiagram"):
        tg.from_pyagrum(gum.InfluenceDiagram())
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install pyagrum"):
        tg.to_pyagrum(build_garden())


def read_with_pyagrum(path):
    return tg.from_pyagrum(gum.loadBN(path))


def read_with_pgmpy(path):
    class_name = {"xml": "XMLBIF"}.get(suffix := path.rpartition(".")[2], suffix.upper())
    return tg.from_pgmpy(getattr(readwrite, f"{class_name}Reader")(path).get_model())


EXTERNAL_READERS = [
    *[(suffix, read_with_pyagrum) for suffix in ("bif", "net", "bifxml")],
    *[
        pytest.param(suffix, read_with_pgmpy, marks=requires_pgmpy)
        for suffix in ("bif", "xml", "xdsl", "net")
    ],
]


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "read_file"), EXTERNAL_READERS)
@settings(max_examples=6)
@given(
    graph=bayesian_networks(PLAIN_NAMES, NARROW_RANGE_WEIGHTS, sizes=(2, 3), label_text="A label")
)
def test_external_readers_load_written_files(tmp_path, suffix, read_file, graph):
    tg.write(graph, path := str(tmp_path / f"a.{suffix}"))
    assert enumerate_marginals(read_file(path)) == pytest.approx(
        enumerate_marginals(graph), abs=1e-6
    )


def test_pyagrum_reads_uai_with_metadata_comments(tmp_path):
    graph = build_garden()
    graph.remove_variable("Shade")  # with two parents pyAgrum uses another axis order
    tg.write(graph, path := str(tmp_path / "a.uai"))
    actual = enumerate_marginals(tg.from_pyagrum(gum.loadBN(path)))
    assert list(actual.values()) == pytest.approx(
        list(enumerate_marginals(graph).values()), abs=1e-6
    )


@pytest.mark.parametrize("suffix", ["bif", "net", "bifxml", "xdsl", "uai"])
def test_files_from_pyagrum_are_read_correctly_or_rejected(tmp_path, suffix):
    gum.saveBN(tg.to_pyagrum(build_garden()), path := str(tmp_path / f"a.{suffix}"))
    if suffix in ("xdsl", "uai"):
        with pytest.raises(tg.FormatError, match="Ambiguous axis order"):
            tg.read(path)
    else:
        assert enumerate_marginals(tg.read(path)) == pytest.approx(
            enumerate_marginals(build_garden())
        )


def test_networkx_factor_directed_and_moral_graphs_match_the_model():
    graph = build_garden()
    graph.add_evidence("Sprout", "yes")
    factors = tg.to_networkx(graph)
    assert set(factors[2]) == {"Sprout", "Soil", "Shade"}
    assert np.array_equal(factors.nodes[2]["table"], graph.get_factor(2).table)
    assert factors.nodes["Sprout"]["evidence"] == "yes"
    assert set(tg.to_networkx(graph, "directed").edges) == {("Soil", "Sprout"), ("Shade", "Sprout")}
    assert tg.to_networkx(graph, "moral").has_edge("Soil", "Shade")
    graph.add_factor_table(["Soil", "Shade"], np.ones(6))
    with pytest.raises(tg.ModelError, match="no direction"):
        tg.to_networkx(graph, "directed")
