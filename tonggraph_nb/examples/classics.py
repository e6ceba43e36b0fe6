"""Textbook models, with their published numbers."""

from collections.abc import Callable
from itertools import product

from tonggraph_nb.graph import Graph


def build_binary_network(*tables: tuple[str, list[str], list[float]]) -> Graph:
    """Build a network from each variable's name, parents, and P(true) for each row."""
    graph = Graph()
    for name, parents, probabilities in tables:
        graph.add_variable(name=name)
        graph.add_cpd(name, parents, [[round(1 - p, 12), p] for p in probabilities])
    return graph


def build_sprinkler() -> Graph:
    """Explaining away, and one loop (Murphy, Bayes Net Toolbox)."""
    return build_binary_network(
        ("Cloudy", [], [0.5]),
        ("Sprinkler", ["Cloudy"], [0.5, 0.1]),
        ("Rain", ["Cloudy"], [0.2, 0.8]),
        ("WetGrass", ["Sprinkler", "Rain"], [0, 0.9, 0.9, 0.99]),
    )


def build_burglary() -> Graph:
    """A polytree, on which BP is exact (Pearl; Russell and Norvig)."""
    return build_binary_network(
        ("Burglary", [], [0.001]),
        ("Earthquake", [], [0.002]),
        ("Alarm", ["Burglary", "Earthquake"], [0.001, 0.29, 0.94, 0.95]),
        ("JohnCalls", ["Alarm"], [0.05, 0.9]),
        ("MaryCalls", ["Alarm"], [0.01, 0.7]),
    )


def build_asia() -> Graph:
    """The chest clinic (Lauritzen and Spiegelhalter)."""
    return build_binary_network(
        ("Asia", [], [0.01]),
        ("Tuberculosis", ["Asia"], [0.01, 0.05]),
        ("Smoker", [], [0.5]),
        ("LungCancer", ["Smoker"], [0.01, 0.1]),
        ("Bronchitis", ["Smoker"], [0.3, 0.6]),
        ("Either", ["LungCancer", "Tuberculosis"], [0, 1, 1, 1]),
        ("XRay", ["Either"], [0.05, 0.98]),
        ("Dyspnoea", ["Bronchitis", "Either"], [0.1, 0.7, 0.8, 0.9]),
    )


def build_student() -> Graph:
    """Causal, evidential and intercausal reasoning (Koller and Friedman)."""
    graph = Graph()
    grades = [[0.3, 0.4, 0.3], [0.05, 0.25, 0.7], [0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]
    for name, states, parents, rows in (
        ("Difficulty", ["d0", "d1"], [], [[0.6, 0.4]]),
        ("Intelligence", ["i0", "i1"], [], [[0.7, 0.3]]),
        ("Grade", ["g1", "g2", "g3"], ["Intelligence", "Difficulty"], grades),
        ("SAT", ["s0", "s1"], ["Intelligence"], [[0.95, 0.05], [0.2, 0.8]]),
        ("Letter", ["l0", "l1"], ["Grade"], [[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]]),
    ):
        graph.add_variable(name=name, states=states)
        graph.add_cpd(name, parents, rows)
    return graph


def build_misconception() -> Graph:
    """A Markov network of one tight loop, on which BP has a large error (Koller and Friedman)."""
    graph = Graph()
    for name in "ABCD":
        graph.add_variable(name=name, states=[f"{name.lower()}0", f"{name.lower()}1"])
    graph.add_factor_table(["A", "B"], [30, 5, 1, 10])
    graph.add_factor_table(["B", "C"], [100, 1, 1, 100])
    graph.add_factor_table(["C", "D"], [1, 100, 100, 1])
    graph.add_factor_table(["D", "A"], [100, 1, 1, 100])
    return graph


def build_fuel_gauge() -> Graph:
    """A flat battery explains an empty reading away (Bishop). True is charged, or full."""
    return build_binary_network(
        ("Battery", [], [0.9]),
        ("Fuel", [], [0.9]),
        ("Gauge", ["Battery", "Fuel"], [0.1, 0.2, 0.2, 0.8]),
    )


def build_hamming() -> Graph:
    """Decoding the (7,4) Hamming code (MacKay). The priors are the received word's likelihoods."""
    graph = Graph()
    for bit, p in enumerate([0.1, 0.4, 0.9, 0.1, 0.1, 0.1, 0.3], start=1):
        graph.add_variable(name=f"Bit{bit}", states=["0", "1"], prior=[round(1 - p, 12), p])
    even = [1 - sum(bits) % 2 for bits in product((0, 1), repeat=4)]
    for check in ((1, 2, 3, 5), (2, 3, 4, 6), (1, 3, 4, 7)):
        graph.add_factor_table([f"Bit{bit}" for bit in check], even)
    return graph


def build_umbrella() -> Graph:
    """Five days of a hidden Markov model, on which BP is smoothing (Russell and Norvig)."""
    tables: list[tuple[str, list[str], list[float]]] = [("Rain0", [], [0.5])]
    for day in range(1, 6):
        tables.append((f"Rain{day}", [f"Rain{day - 1}"], [0.3, 0.7]))
        tables.append((f"Umbrella{day}", [f"Rain{day}"], [0.2, 0.9]))
    return build_binary_network(*tables)


CLASSICS: dict[str, Callable[[], Graph]] = {
    build.__name__.removeprefix("build_"): build
    for build in (
        build_sprinkler,
        build_burglary,
        build_student,
        build_misconception,
        build_asia,
        build_fuel_gauge,
        build_hamming,
        build_umbrella,
    )
}
