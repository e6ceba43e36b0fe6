"""The sources of the default memory limit, and its enforcement before allocation."""

import math
import tracemalloc

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.cgroup import read_cgroup_headroom

V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, math.inf),
        ("0::/", {f"{V2}/memory.max": "max"}, math.inf),
        ("0::/", {f"{V2}/memory.max": 1000}, 1000),
        ("0::/", {f"{V2}/memory.max": 1000, f"{V2}/memory.current": 1200}, 0),
        (
            "0::/pod/kernel",
            {
                f"{V2}/pod/kernel/memory.max": "max",
                f"{V2}/pod/memory.max": 1000,
                f"{V2}/pod/memory.current": 700,
                f"{V2}/pod/memory.stat": "anon 400\nactive_file 100\ninactive_file 200",
            },
            600,
        ),
        (
            "5:cpu:/other\n4:memory:/docker/host-path\n0::/",
            {
                f"{V1}/other/memory.limit_in_bytes": 1,
                f"{V1}/memory.limit_in_bytes": 1000,
                f"{V1}/memory.usage_in_bytes": 700,
                f"{V1}/memory.stat": "inactive_file 5\ntotal_inactive_file 200",
            },
            500,
        ),
    ],
)
def test_cgroup_headroom_is_the_limit_minus_unreclaimable_usage(
    tmp_path, membership, files, expected
):
    for name, content in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert read_cgroup_headroom(tmp_path) == expected


def test_the_smallest_limit_applies_unless_max_memory_is_given(monkeypatch):
    monkeypatch.setenv("MEM_LIMIT", "100G")
    monkeypatch.setattr(memory, "read_cgroup_headroom", lambda: 60e6)
    with pytest.raises(tg.ModelTooLargeError, match=r"limit is 30 MB .*cgroup"):
        memory.require_memory(40e6, None, "It needs")
    assert memory.is_within_limit(20e6, None)
    assert memory.is_within_limit(40e6, 50e6)


@pytest.fixture(scope="module")
def wide_graph():
    graph = tg.Graph()
    graph.add_variables(15, priors=[0.3, 0.7])
    graph.add_variable(name="Child")
    probabilities = np.random.default_rng(0).random(2**15)
    graph.add_cpd("Child", list(range(15)), np.c_[probabilities, 1 - probabilities])
    graph.add_evidence("Child", True)
    graph.query()
    return graph


@pytest.mark.parametrize(
    "call",
    [
        tg.check,
        tg.find_conflict,
        tg.surprise,
        lambda graph: tg.evidence_impact(graph, 0),
        lambda graph: tg.value_of_information(graph, 0),
        lambda graph: tg.sensitivity(graph, 0, True),
        lambda graph: tg.suggest_changes(graph, 0, True, 0.5),
        lambda graph: graph.query(list(range(15)), joint=True),
        lambda graph: graph.variable_elimination(list(range(15))),
    ],
)
def test_a_call_raises_before_it_allocates(wide_graph, monkeypatch, call):
    monkeypatch.setenv("MEM_LIMIT", "2000000")
    tracemalloc.start()
    try:
        with pytest.raises(tg.ModelTooLargeError, match="MEM_LIMIT"):
            call(wide_graph)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()
