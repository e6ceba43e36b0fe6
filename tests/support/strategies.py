"""Hypothesis strategies for small models with edge-case weights and names."""

import math

import numpy as np
from hypothesis import strategies as st

import tonggraph_nb as tg

NARROW_RANGE_WEIGHTS = st.floats(0.2, 2.0)
SPARSE_WEIGHTS = st.one_of(NARROW_RANGE_WEIGHTS, NARROW_RANGE_WEIGHTS, st.just(0.0))
WIDE_RANGE_WEIGHTS = st.one_of(
    NARROW_RANGE_WEIGHTS, st.just(0.0), st.integers(1, 14).map(lambda n: 10.0**-n)
)
EXTREME_WEIGHTS = st.one_of(WIDE_RANGE_WEIGHTS, st.sampled_from([1e-300, 1e-200, 1e200, 1e300]))
PROBABILITIES = st.floats(1e-3, 1) | st.sampled_from([0.0, 1 / 3, 1e-300, 1e-17])

EDGE_CASE_NAMES = [
    *["Oven heat", "Oven_heat", "[0, 2)", "(a)", "a;b", "{x}", "a|b", "a,b", "//c", "/*c*/", "50%"],
    *["#1", "<5", ">=7.5", "a&b", "&amp;", "]]>", "it's", "'=q", "=1+1", "@x", "-1", "a\\n", "b\\"],
    *["table", "default", "node", "data", "property", "x0", "x1", "0", "1", "01", "1.0", "1,5"],
    *["None", "NA", "TRUE", "true", "nan", "Météo", "雨", "🙂", "a\u00a0b", "a\u2028b", "e\u0301"],
    *["probability", "weight", "state", "Total", "é", "a", "A", "_x000D_"],
]
# At least one format cannot store each of these.
UNWRITABLE_NAMES = ['say "hi"', " padded ", "\uffff"]
TEXT = st.text(st.characters(min_codepoint=32, codec="utf-8"), min_size=1, max_size=6)
NAMES = st.sampled_from(EDGE_CASE_NAMES * 4 + UNWRITABLE_NAMES) | TEXT.filter(str.strip)
PLAIN_NAMES = st.sampled_from(["Rain", "Wind", "hail_2", "Sun", "Fog", "low", "high"])


def build_weight_strategy(count, entries):
    """Lists of `count` weights that are not all zero."""
    return st.lists(entries, min_size=count, max_size=count).filter(any)


def _get_cardinality(graph, id):
    return len(graph.get_variable(id).states)


def _add_variable(draw, graph, cardinality, entries, has_prior):
    prior = draw(build_weight_strategy(cardinality, entries)) if has_prior else None
    name = f"V{graph.variable_count()}"
    graph.add_variable(name=name, states=list("abc"[:cardinality]), prior=prior)


def _add_cpd(draw, graph, child, parents, entries):
    row_count = math.prod(_get_cardinality(graph, parent) for parent in parents)
    row_strategy = build_weight_strategy(_get_cardinality(graph, child), entries)
    rows = np.array([draw(row_strategy) for _ in range(row_count)])
    rows /= rows.max(axis=1, keepdims=True)  # so that the sum cannot overflow
    graph.add_cpd(child, parents, rows / rows.sum(axis=1, keepdims=True), keep_prior=True)


def _add_factor(draw, graph, scope, entries):
    cell_count = math.prod(_get_cardinality(graph, id) for id in scope)
    graph.add_factor_table(scope, draw(build_weight_strategy(cell_count, entries)))


def _draw_evidence(draw, graph, entries, min_count, max_count):
    """Hard and soft evidence, by variable name."""
    evidence, variables = {}, st.sampled_from(graph.variables())
    for variable in draw(st.lists(variables, min_size=min_count, max_size=max_count, unique=True)):
        if draw(st.integers(0, 2)) < 2:
            evidence[variable.name] = draw(st.sampled_from(variable.states))
        else:
            weights = draw(build_weight_strategy(len(variable.states), entries))
            evidence[variable.name] = dict(zip(variable.states, weights, strict=True))
    return evidence


def _store_evidence(graph, evidence):
    for name, observation in evidence.items():
        graph.add_evidence(name, observation)
    return graph


@st.composite
def factor_graphs(draw, entries=WIDE_RANGE_WEIGHTS, loops=0, max_variables=6):
    """A forest of factors with priors and stored evidence, plus `loops` more factors."""
    graph = tg.Graph()
    sizes = draw(st.lists(st.sampled_from([1, 2, 2, 2, 3]), min_size=1, max_size=max_variables))
    for size in sizes:
        _add_variable(draw, graph, size, entries, has_prior=draw(st.booleans()))
    ids = st.integers(0, len(sizes) - 1)
    scopes, connected_count = [], 1
    while connected_count < len(sizes):
        end = min(connected_count + draw(st.integers(1, 2)), len(sizes))
        old_ids = [draw(st.integers(0, connected_count - 1))] if draw(st.integers(0, 9)) else []
        scopes.append(draw(st.permutations([*old_ids, *range(connected_count, end)])))
        connected_count = end
    scopes += [[id] for id in draw(st.lists(ids, max_size=3))]
    scopes += [draw(st.lists(ids, min_size=1, max_size=3, unique=True)) for _ in range(loops)]
    for scope in scopes:
        _add_factor(draw, graph, scope, entries)
    return _store_evidence(graph, _draw_evidence(draw, graph, entries, 0, 2))


@st.composite
def mixed_models(draw, entries=SPARSE_WEIGHTS, observed=(0, 3), plain=True):
    """A graph of CPDs, priors and (if `plain`) plain factors, and evidence that is not stored."""
    graph, min_size = tg.Graph(), max(observed[0], 2)
    sizes = draw(st.lists(st.sampled_from([2, 2, 2, 3, 1]), min_size=min_size, max_size=5))
    for id, size in enumerate(sizes):
        kind = draw(st.sampled_from(["cpd"] * 6 + ["prior", "both", "none"]))
        _add_variable(draw, graph, size, entries, has_prior=kind in ("prior", "both"))
        if kind in ("cpd", "both"):
            parents = draw(st.permutations(range(id)))[: draw(st.sampled_from([1, 2, 2, 0]))]
            _add_cpd(draw, graph, id, parents, entries)
    scopes = st.lists(st.integers(0, len(sizes) - 1), min_size=1, max_size=3, unique=True)
    for scope in draw(st.lists(scopes, max_size=2 * plain)):
        _add_factor(draw, graph, scope, entries)
    return graph, _draw_evidence(draw, graph, entries, *observed)


@st.composite
def bayesian_networks(
    draw, names=NAMES, entries=PROBABILITIES, sizes=(1, 3), label_text="A; <b> & {c}"
):
    """A Bayesian network whose parents are in no particular order, with labels and positions."""
    graph = tg.Graph()
    for name in draw(st.lists(names, min_size=1, max_size=4, unique=True)):
        states = draw(st.lists(names, min_size=sizes[0], max_size=sizes[1], unique=True))
        label = draw(st.sampled_from([None, label_text]))
        id = graph.add_variable(name=name, states=states, label=label)
        graph.set_position(id, (10 * id - 15, draw(st.integers(-50, 50))))
    order = draw(st.permutations(range(graph.variable_count())))
    for index, child in enumerate(order):
        parents = draw(st.permutations(order[:index]))[: draw(st.integers(0, index))]
        _add_cpd(draw, graph, child, parents, entries)
    return graph


ANY_MODEL = (
    factor_graphs(WIDE_RANGE_WEIGHTS, loops=3)
    | factor_graphs(EXTREME_WEIGHTS, loops=3)
    | mixed_models(WIDE_RANGE_WEIGHTS).map(lambda case: _store_evidence(*case))
)
