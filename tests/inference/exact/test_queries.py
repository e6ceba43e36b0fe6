"""The junction tree algorithm, checked against enumeration and stored reference values."""

import itertools
import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support import reference
from tests.support.reference import (
    CASES,
    DATA,
    MODELS,
    build_tight_approx,
    enumerate_joint,
    needs_models,
    to_probability_dict,
)
from tests.support.strategies import (
    ANY_MODEL,
)
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.exact import calibration, kernel, planning
from tonggraph_nb.inference.runtime import jit
from tonggraph_nb.inference.runtime.memory import format_bytes
from tonggraph_nb.model.problem import build_problem


def check_against_enumeration(graph, data):
    names = [variable.name for variable in graph.variables()]
    query = data.draw(st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True))
    expected = reference.enumerate_marginals(graph)
    if expected is None:
        for call in (graph.query, graph.log_partition, graph.most_probable):
            with pytest.raises(tg.ImpossibleEvidenceError):
                call()
        return
    weights = reference.enumerate_joint_weights(graph)
    total, max_weight = sum(weights.values()), max(weights.values())
    assert to_probability_dict(graph.query()) == build_tight_approx(expected)
    assert to_probability_dict(graph.query(query)) == build_tight_approx(
        {k: p for k, p in expected.items() if k[0] in query}
    )
    assert to_probability_dict(graph.query(query, joint=True)) == build_tight_approx(
        enumerate_joint(graph, query)
    )
    expected_log = reference.compute_log_partition(graph)
    assert graph.log_partition() == pytest.approx(expected_log, abs=1e-9)
    mode = graph.most_probable()
    assert float(weights[tuple(mode.assignment.values())] / max_weight) == pytest.approx(1)
    assert mode.probability == build_tight_approx(float(max_weight / total))
    problem = build_problem(graph.model)
    flat, start = exact.factor_marginals(problem), problem.model.table_start
    for index, factor in enumerate(graph.factors()[:2]):
        joint = enumerate_joint(graph, factor.variables)
        assert flat[start[index] : start[index + 1]] == build_tight_approx(
            [joint[key] for key in sorted(joint)]
        )


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
@given(graph=ANY_MODEL, data=st.data())
def test_every_query_matches_enumeration(mode, graph, data):
    exact.clear_plan_cache()
    with jit.force_execution_mode(mode):
        check_against_enumeration(graph, data)


@pytest.mark.slow
@given(graph=ANY_MODEL, data=st.data())
def test_refined_plans_small_blocks_and_small_chunks_match_enumeration(graph, data):
    with pytest.MonkeyPatch.context() as patch, jit.force_execution_mode("compiled"):
        patch.setattr(planning, "_LOOKUPS_PER_TRIAL", 0)
        patch.setattr(planning, "_LOOKUPS_PER_VARIABLE", 0)
        patch.setattr(calibration, "_MAX_BLOCK_SIZE", data.draw(st.integers(1, 4)))
        patch.setattr(calibration, "_INTERPRETED_CHUNK_SIZE", 8)
        check_against_enumeration(graph, data)


@pytest.mark.parametrize("file", sorted(name for name in CASES if name.endswith(".bif")))
@pytest.mark.filterwarnings("ignore::tonggraph_nb.ModelWarning")
def test_regression_cases_match_their_expected_posteriors(file):
    case = CASES[file]
    arguments = case["query"], case["evidence"]
    for run_query in (
        tg.Graph.query,
        lambda *arguments: tg.Graph.variable_elimination(*arguments).posterior,
    ):
        if case["posterior"] is None:
            with pytest.raises(getattr(tg, case["error"])):
                run_query(tg.read(DATA / "cases" / file), *arguments)
        else:
            actual = run_query(tg.read(DATA / "cases" / file), *arguments)["probability"][
                case["query"]
            ]
            assert actual.to_dict() == pytest.approx(case["posterior"], abs=1e-10)


def test_map_assignment_can_differ_from_the_marginal_modes():
    graph = tg.read(DATA / "cases/two_kinds_of_best.uai")
    assert graph.query("0")["probability"].idxmax() == ("0", "1")
    mode = graph.most_probable()
    assert (mode.assignment, mode.probability) == ({"0": "0", "1": "0"}, pytest.approx(9 / 22))


def test_log_partition_includes_underflowing_and_disconnected_evidence():
    def compute_log_evidence(file):
        return tg.read(DATA / "cases" / file).log_partition(CASES[file]["evidence"])

    assert compute_log_evidence("many_flaws.bif") / math.log(10) == pytest.approx(
        -798.5644, abs=1e-4
    )
    assert math.exp(compute_log_evidence("two_islands.bif")) == pytest.approx(0.0744)


BNLEARN = """asia cancer earthquake survey alarm child insurance hepar2 win95pts andes pigs
    pathfinder barley munin2 link munin1"""


UAI = "Grids_12 Promedus_24 Segmentation_11 merlin_dw_logs"


@pytest.mark.slow
@needs_models
@pytest.mark.parametrize("name", [*BNLEARN.split(), *UAI.split()])
def test_real_models_match_their_references(name):
    kind = "uai" if name in UAI.split() else "bif"
    graph = tg.read(min((MODELS / kind).glob(f"{name}.{kind}*")))
    for case in json.loads((MODELS / kind / f"{name}.ref.json").read_text())["cases"]:
        actual = to_probability_dict(graph.query(evidence=case["evidence"], max_memory=2e9))
        expected = {(v, s): p for v, row in case["marginals"].items() for s, p in row.items()}
        assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-8)
        log_evidence = graph.log_partition(case["evidence"])
        assert log_evidence == pytest.approx(case["log_evidence"], abs=1e-6)


def build_copy_chain(count):
    """A chain in which each variable equals its parent."""
    graph = tg.Graph()
    for id in range(count):
        graph.add_variable()
        graph.add_cpd(id, [id - 1] if id else [], np.eye(2) if id else [0.5, 0.5])
    return graph


@pytest.mark.parametrize("joint", [False, True])
def test_impossible_evidence_independent_of_the_query_raises(joint):
    graph = build_copy_chain(5)
    isolated_variable = graph.add_variable()
    for query in (0, 1, isolated_variable):  # separated by x1, observed, and disconnected
        with pytest.raises(tg.ImpossibleEvidenceError, match="x1=true and x4=false cannot"):
            graph.query(query, {1: True, 4: False}, joint=joint)


def test_weights_outside_the_float_range_cancel():
    graph = build_copy_chain(3)
    for _ in range(5):
        graph.add_factor_table([0], [1e300, 1e-300])
        graph.add_factor_table([2], [1e-300, 1e300])
    graph.add_factor_table([1], [1, 3])
    assert graph.query()["probability"].tolist() == pytest.approx([0.25, 0.75] * 3)
    assert graph.variable_elimination(1).factor.table == pytest.approx([0.25, 0.75])
    assert graph.log_partition() == pytest.approx(math.log(2))
    assert graph.most_probable().probability == pytest.approx(0.75)


def test_underflowing_posterior_is_zero():
    graph = build_copy_chain(2)
    graph.add_factor_tables([[0], [1]], [1e-300, 1])
    for frame in (graph.query(joint=True), graph.variable_elimination([0, 1]).posterior):
        assert frame["probability"].dtype == float
        assert frame["probability"].tolist() == [0, 0, 0, 1]


def build_complete_graph(count):
    graph = tg.Graph()
    graph.add_variables(count)
    graph.add_factor_tables(list(itertools.combinations(range(count), 2)), [[2, 1], [1, 2]])
    return graph


def test_pruning_observed_and_barren_nodes_makes_a_model_tractable():
    graph = build_complete_graph(60)
    assert not graph.query_cost().complete
    evidence = {id: id % 2 == 0 for id in range(2, 60)}
    assert graph.query([0, 1], evidence, joint=True)["probability"].tolist() == pytest.approx(
        [1 / 3, 1 / 6, 1 / 6, 1 / 3]
    )
    network = tg.Graph()
    network.add_variables(50, priors=[[0.3, 0.7]] * 50)
    for pair in itertools.combinations(range(50), 2):
        network.add_cpd(network.add_variable(), pair, [[1, 0], [1, 0], [1, 0], [0, 1]])
    assert network.query(50)["probability"].tolist() == pytest.approx([0.51, 0.49])
    assert network.log_partition({50: True}) == pytest.approx(math.log(0.49))


def test_intractable_component_separated_by_evidence_is_pruned():
    graph = build_complete_graph(60)
    leaf = graph.add_variable()
    graph.add_factor_table([0, leaf], [1, 3, 1, 1])
    assert graph.query(leaf, {0: False})["probability"].tolist() == pytest.approx([0.25, 0.75])


def test_memory_limit_is_checked_before_calibration(monkeypatch):
    monkeypatch.setattr(kernel, "calibrate_tree", None)
    graph = build_complete_graph(22)
    required_memory = format_bytes(graph.query_cost().bytes)
    for call in (graph.query, graph.log_partition, graph.most_probable):
        with pytest.raises(tg.ModelTooLargeError, match=r"needs \d+.* MB.* 1 MB.*belief_propag"):
            call(max_memory=1e6)
    for limit in ("2000000", "1.907M"):
        monkeypatch.setenv("MEM_LIMIT", limit)
        with pytest.raises(
            tg.ModelTooLargeError, match=f"{required_memory}.* 1 MB .half of MEM_LIMIT"
        ):
            graph.query()
    monkeypatch.delenv("MEM_LIMIT")
    with pytest.raises(tg.ModelTooLargeError, match="half of what is free"):
        build_complete_graph(44).query()
    with pytest.raises(tg.ModelTooLargeError, match="more than"):
        tg.examples.ising_grid(100, 100).query(max_memory=math.inf)
    with pytest.raises(tg.ModelTooLargeError, match="joint posterior of 70"):
        build_copy_chain(70).query(joint=True)


@pytest.mark.parametrize("limit", [0, -1, math.nan, "2GB", True])
def test_invalid_max_memory_is_rejected(sprinkler, limit):
    with pytest.raises(tg.ModelError, match="max_memory must be"):
        sprinkler.query(max_memory=limit)


def test_plan_is_cached_until_the_structure_changes(sprinkler, monkeypatch):
    searches, search = [], planning._search_order
    monkeypatch.setattr(planning, "_search_order", lambda *a: searches.append(a) or search(*a))
    exact.clear_plan_cache()
    sprinkler.query()
    sprinkler.set_table("Cloudy", [0.1, 0.9])
    sprinkler.add_evidence("WetGrass", True)
    assert to_probability_dict(sprinkler.query()) == build_tight_approx(
        reference.enumerate_marginals(sprinkler)
    )
    sprinkler.query("Rain")
    sprinkler.log_partition()
    sprinkler.query_cost()
    assert len(searches) == 1
    sprinkler.add_factor_table(["Cloudy", "WetGrass"], [1, 2, 3, 4])
    assert to_probability_dict(sprinkler.query()) == build_tight_approx(
        reference.enumerate_marginals(sprinkler)
    )
    assert len(searches) == 2


def test_refinement_runs_only_for_large_cliques_and_is_cached(monkeypatch):
    trials, find_order = [], planning.find_order
    monkeypatch.setattr(
        planning, "find_order", lambda *a, **k: trials.append(a) or find_order(*a, **k)
    )
    exact.clear_plan_cache()
    tg.examples.ising_grid(4, 4).query()
    assert len(trials) == 1
    grid = tg.examples.ising_grid(14, 14)
    initial_posteriors, trial_count = grid.query(evidence={100: "+1"}), len(trials)
    assert trial_count > 6
    assert not grid.query(evidence={100: "-1"}).equals(initial_posteriors)
    assert len(trials) == trial_count


def test_induced_width_of_a_grid_equals_its_treewidth():
    assert tg.examples.ising_grid(16, 16).junction_tree().width == 16


def test_long_chain_and_high_degree_star_are_solved():
    count, transition = 100_000, np.array([[0.99999, 0.00001], [0.00001, 0.99999]])
    chain = tg.Graph()
    ids = chain.add_variables(count)
    chain.add_factor_tables(np.column_stack([ids[:-1], ids[1:]]), transition)
    tail = chain.query(count - 1, {0: False})["probability"].tolist()
    assert tail == pytest.approx(np.linalg.matrix_power(transition, count - 1)[0])
    assert not chain.query_cost().complete

    hub = tg.Graph()
    ids = hub.add_variables(10_002)
    hub.add_factor_tables(np.column_stack([0 * ids[1:], ids[1:]]), [[0.9, 0.1], [0.1, 0.9]])
    actual = hub.query(evidence={id: id % 2 == 1 for id in range(1, 10_002)})
    assert actual["probability"]["x0", "true"] == pytest.approx(0.9)
    assert hub.query_cost().cells < 5 * len(ids)


def test_empty_model_and_empty_query_give_empty_results():
    graph = tg.Graph()
    assert graph.query().empty
    assert (graph.log_partition(), graph.most_probable().assignment) == (0, {})
    assert graph.junction_tree().to_frame().empty
    graph.add_variable(states=["a", "b", "c"])
    assert graph.query([]).empty
    assert graph.log_partition() == pytest.approx(0)


def test_progress_is_monotonic_and_can_cancel_the_query(monkeypatch, capsys):
    monkeypatch.setattr(calibration, "_INTERPRETED_CHUNK_SIZE", 5000)
    graph, fractions = build_complete_graph(12), []
    exact.compute_marginals(
        build_problem(graph.model), progress=lambda report: fractions.append(report.fraction)
    )
    assert fractions == sorted(fractions)
    assert 0.8 < fractions[-1] <= 1

    def cancel_query(report):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        exact.compute_marginals(build_problem(graph.model), progress=cancel_query)
    assert not capsys.readouterr().err
    monkeypatch.setattr("tonggraph_nb.inference.runtime.progress.PROGRESS_BAR_DELAY_SECONDS", 0)
    assert graph.query()["probability"].tolist() == pytest.approx([0.5] * 24)
    assert "Exact inference" in capsys.readouterr().err


def test_concurrent_queries_are_bitwise_identical():
    problem = build_problem(tg.examples.ising_grid(8, 8).model)
    exact.clear_plan_cache()
    with ThreadPoolExecutor(4) as pool:
        expected, *results = pool.map(exact.compute_marginals, [problem] * 8)
    assert all(np.array_equal(expected, result) for result in results)


@pytest.mark.slow
@given(ANY_MODEL)
def test_junction_tree_has_maximal_cliques_and_running_intersection(graph):
    tree = graph.junction_tree()
    cliques = [set(clique.variables) for clique in tree.cliques]
    sizes = {variable.name: len(variable.states) for variable in graph.variables()}
    forest = nx.empty_graph(len(cliques))
    for edge in tree.edges:
        forest.add_edge(edge.child, edge.parent)
        assert set(edge.variables) == cliques[edge.child] & cliques[edge.parent]
    assert nx.is_forest(forest)
    assert not any(a <= b for a, b in itertools.permutations(cliques, 2))
    for clique_or_separator in (*tree.cliques, *tree.edges):
        assert clique_or_separator.cells == math.prod(
            sizes[name] for name in clique_or_separator.variables
        )
    for name in sizes:
        assert nx.is_connected(forest.subgraph(i for i, c in enumerate(cliques) if name in c))
    for factor in graph.factors():
        scope = {f"V{id}" for id in factor.variables if sizes[f"V{id}"] > 1}
        assert any(scope <= clique for clique in cliques)
    assert len(tree.to_frame()) == len(cliques)


@pytest.mark.slow
def test_small_query_imports_no_compiler_or_widgets():
    script = (
        "import sys, tonggraph_nb as tg; g = tg.examples.load('asia');"
        "g.query(); g.most_probable(); g.variable_elimination('XRay');"
        "print({'numba', 'matplotlib', 'ipywidgets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
