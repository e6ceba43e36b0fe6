"""Belief propagation on grids, against PGMax."""

import warnings
from collections.abc import Iterator

import numpy as np

import tonggraph_nb as tg
from benchmarks import models
from benchmarks.processes import Peer
from benchmarks.report import (
    Row,
    build_heading,
    compare_timings,
    format_duration,
    format_verdict,
    require_agreement,
    time_call,
)

SWEEPS = 30
ROUNDS = 3


def generate_rows() -> Iterator[Row]:
    with Peer("pgmax") as peer:
        yield build_heading(f"Grids, against {peer.time_call('get_versions')[1]}", "Ours", "PGMax")
        for side, states in ((100, 2), (300, 2), (50, 16)):
            yield from _compare_grid(peer, side, states)


def _compare_grid(peer: Peer, side: int, states: int) -> Iterator[Row]:
    model, name = models.generate_grid(side, states), f"{side}×{side}, {states} states"
    peer.time_call("load_model", *(array.tolist() for array in model))
    peer_first, expected = peer.time_call("build_and_sweep", SWEEPS)
    graph, ours, theirs = model.build_graph(), [], []
    require_agreement(name, _run_sweeps(graph), expected, 1e-9)
    for _ in range(ROUNDS):
        ours += [time_call(_run_sweeps, graph)[0] for _ in range(2)]
        theirs.append(peer.time_call("run_sweeps")[0])
    yield compare_timings(f"{SWEEPS} parallel sweeps, {name}", min(ours), min(theirs), 10)
    if side == 100:
        seconds, run = min(
            (time_call(graph.belief_propagation) for _ in range(ROUNDS)), key=lambda item: item[0]
        )
        require_agreement("Residual schedule", run.flat_marginals, expected, 1e-4)
        yield Row(
            f"Residual schedule to 1e-6 ({run['iterations']:,} updates), beside those sweeps",
            format_duration(seconds),
            format_duration(min(theirs)),
            f"{min(theirs) / seconds:.1f}×",
            format_verdict(
                "at most 3 times as long", run["converged"] and seconds <= 3 * min(theirs)
            ),
        )
    if side == 300:
        first = time_call(lambda: _run_sweeps(model.build_graph()))[0]
        yield compare_timings(f"Build {side}×{side} and get a first answer", first, peer_first, 10)


def _run_sweeps(graph: tg.Graph) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=tg.ConvergenceWarning):
        run = graph.belief_propagation(schedule="parallel", max_iters=SWEEPS, tolerance=0)
    assert run["iterations"] == SWEEPS
    return run.flat_marginals
