"""Exact and loopy inference on the bnlearn networks, against pyAgrum and pgmpy."""

import json
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import tonggraph_nb as tg
from benchmarks import models
from benchmarks.processes import Peer, run_in_subprocess
from benchmarks.report import (
    Row,
    build_heading,
    compare_timings,
    format_duration,
    format_verdict,
    require_agreement,
    summarize_ratios,
    time_call,
)
from tonggraph_nb.inference.exact import clear_plan_cache

NAMES = ("alarm", "hepar2", "win95pts", "andes", "pigs", "pathfinder", "barley", "munin2")
ENGINES = ("LazyPropagation", "ShaferShenoyInference")
# The seeds of the first query's evidence, and of the queries that follow it.
SEEDS = (1, 2, 3, 4)
Times = tuple[float, float]
"""Ours and the peer's."""


def generate_rows() -> Iterator[Row]:
    if not models.NETWORKS.is_dir():
        yield build_heading("The bnlearn networks were not timed: `../shared/models` is absent")
        return
    first, later, loopy, single = {}, {}, {}, {}
    with Peer("networks") as peer:
        yield build_heading(f"Bayesian networks, against {peer.time_call('get_versions')[1]}")
        for name in NAMES:
            graph = tg.read(models.find_network_path(name))
            cases = [models.sample_evidence(graph, seed) for seed in SEEDS]
            peer.time_call("load_model", models.export_cpds(graph))
            first[name], later[name] = _time_all_posteriors(peer, name, cases)
            single[name] = _time_single_queries(peer, name, graph, cases[0])
            loopy[name] = _time_loopy_bp(peer, name, graph, cases[0])
    yield build_heading("All posteriors, first query", "Ours", "pyAgrum")
    yield from (compare_timings(name, *times, goal=3) for name, times in first.items())
    yield summarize_ratios(first.values(), 7)
    yield build_heading("All posteriors, other evidence", "Ours", "pyAgrum")
    yield from (compare_timings(name, *times) for name, times in later.items())
    yield summarize_ratios(later.values(), 12)
    yield build_heading("One variable's posterior", "Ours", "pgmpy")
    yield from (compare_timings(name, *times) for name, times in single.items())
    yield summarize_ratios(single.values(), 5)
    yield build_heading("Loopy belief propagation", "Ours", "pyAgrum")
    yield from (compare_timings(name, *times) for name, times in loopy.items())
    yield summarize_ratios(loopy.values(), 10)
    yield build_heading("All posteriors of a hard network, no evidence", "Time", "Memory")
    for name in ("link", "munin1"):
        seconds, peak = run_in_subprocess(time_hard_network, name)
        goal = format_verdict("3 s and 2 GB", seconds <= 3 and peak <= 2e9)
        yield Row(name, format_duration(seconds), f"{peak / 1e9:.2f} GB", goal=goal)


def _time_all_posteriors(peer: Peer, name: str, cases: list[dict[str, int]]) -> tuple[Times, Times]:
    """For the first query, and the mean of the later ones. Each takes the faster engine."""
    times: defaultdict[str, list[list[float]]] = defaultdict(list)
    while len(times["ours"]) < (2 if np.sum(times[ENGINES[0]]) > 2 else 5):
        graph = tg.read(models.find_network_path(name))
        clear_plan_cache()
        ours = [
            time_call(graph.query, None, models.convert_to_labels(graph, case)) for case in cases
        ]
        times["ours"].append([seconds for seconds, _ in ours])
        for engine in ENGINES:
            theirs = [peer.time_call("query_new_engine", engine, cases[0])]
            theirs += [peer.time_call("query_engine", case) for case in cases[1:]]
            times[engine].append([seconds for seconds, _ in theirs])
            for (_, actual), (_, expected) in zip(ours, theirs, strict=True):
                require_agreement(name, actual, np.concatenate(expected), 1e-9)
    minimum = {library: np.min(rounds, axis=0) for library, rounds in times.items()}
    return (
        (minimum["ours"][0], min(minimum[engine][0] for engine in ENGINES)),
        (minimum["ours"][1:].mean(), min(minimum[engine][1:].mean() for engine in ENGINES)),
    )


def _time_single_queries(peer: Peer, name: str, graph: tg.Graph, case: dict[str, int]) -> Times:
    """The mean over five variables. No round finds the plans of an earlier one."""
    unobserved = [item.name for item in graph.variables() if item.name not in case]
    query_names = np.random.default_rng(0).choice(unobserved, 5, replace=False).tolist()
    evidence, ours, theirs = models.convert_to_labels(graph, case), [], []
    while len(ours) < 5 and sum(theirs) < 3:
        clear_plan_cache()
        seconds, actual = time_call(
            lambda: [graph.query(variable, evidence) for variable in query_names]
        )
        peer_seconds, expected = peer.time_call("query_each_variable", query_names, case)
        require_agreement(name, np.concatenate(actual), np.concatenate(expected), 1e-9)
        ours.append(seconds)
        theirs.append(peer_seconds)
    return min(ours) / len(query_names), min(theirs) / len(query_names)


def _time_loopy_bp(peer: Peer, name: str, graph: tg.Graph, case: dict[str, int]) -> Times:
    evidence, ours, theirs = models.convert_to_labels(graph, case), [], []
    while len(ours) < 5 and sum(theirs) < 3:
        seconds, actual = time_call(lambda: graph.belief_propagation(evidence=evidence).posteriors)
        peer_seconds, expected = peer.time_call("run_loopy_bp", case, 1e-6)
        # The two stop by different rules, and so at different distances from the fixed point.
        require_agreement(name, actual, np.concatenate(expected), 1e-3)
        ours.append(seconds)
        theirs.append(peer_seconds)
    return min(ours), min(theirs)


def time_hard_network(name: str) -> float:
    tg.warm_up()
    seconds, actual = time_call(tg.read(models.find_network_path(name)).query)
    reference = json.loads((models.NETWORKS / f"{name}.ref.json").read_text())["cases"][0]
    expected = {
        (variable, state): probability
        for variable, marginal in reference["marginals"].items()
        for state, probability in marginal.items()
    }
    require_agreement(name, actual.loc[list(expected)], list(expected.values()), 1e-8)
    return seconds
