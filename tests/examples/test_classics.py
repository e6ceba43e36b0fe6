"""The classic examples give their published answers, by each exact engine."""

import math

import pytest

import tonggraph_nb as tg

ASIA_EVIDENCE = {"Asia": True, "Dyspnoea": True}
UMBRELLA_EVIDENCE = {f"Umbrella{day}": day != 3 for day in range(1, 6)}
BITS = ["0.061", "0.674", "0.746", "0.061", "0.061", "0.061", "0.659"]
SMOOTHED = ["0.6469", "0.8673", "0.8204", "0.3075", "0.8204", "0.8673"]
# Each answer is text, since it is compared to as many places as were published.
PUBLISHED = [
    ("sprinkler", "WetGrass", "true", {}, "0.6471"),
    ("sprinkler", "Sprinkler", "true", {"WetGrass": True}, "0.4298"),
    ("sprinkler", "Rain", "true", {"WetGrass": True}, "0.7079"),
    ("sprinkler", "Sprinkler", "true", {"WetGrass": True, "Rain": True}, "0.1945"),
    ("burglary", "Burglary", "true", {"JohnCalls": True, "MaryCalls": True}, "0.284"),
    ("student", "Letter", "l1", {}, "0.50"),
    ("student", "Difficulty", "d1", {"Grade": "g3"}, "0.63"),
    ("student", "Intelligence", "i1", {"Grade": "g3"}, "0.08"),
    ("student", "Intelligence", "i1", {"Grade": "g3", "Difficulty": "d1"}, "0.11"),
    ("student", "Intelligence", "i1", {"Grade": "g3", "SAT": "s1"}, "0.58"),
    ("misconception", "A", "a0", {}, "0.8194"),
    ("asia", "Tuberculosis", "true", ASIA_EVIDENCE, "0.08775"),
    ("asia", "LungCancer", "true", ASIA_EVIDENCE, "0.09953"),
    ("asia", "Bronchitis", "true", ASIA_EVIDENCE, "0.81140"),
    ("fuel_gauge", "Gauge", "false", {}, "0.315"),
    ("fuel_gauge", "Fuel", "false", {"Gauge": False}, "0.257"),
    *(("hamming", f"Bit{bit}", "1", {}, p) for bit, p in enumerate(BITS, start=1)),
    *(("umbrella", f"Rain{day}", "true", UMBRELLA_EVIDENCE, p) for day, p in enumerate(SMOOTHED)),
]


@pytest.mark.parametrize(("name", "variable", "state", "evidence", "answer"), PUBLISHED)
def test_published_posteriors(name, variable, state, evidence, answer):
    graph = tg.examples.load(name)
    for frame in (
        graph.query(evidence=evidence),
        graph.query(variable, evidence),
        graph.variable_elimination(variable, evidence).posterior,
    ):
        assert f"{frame['probability'][variable, state]:.{len(answer) - 2}f}" == answer


def test_published_partition_functions():
    assert math.exp(tg.examples.load("misconception").log_partition()) == pytest.approx(7_201_840)
    assert round(math.exp(tg.examples.load("asia").log_partition(ASIA_EVIDENCE)), 6) == 0.004501


def test_published_modes():
    mode = tg.examples.load("misconception").most_probable()
    assert mode.assignment == {"A": "a0", "B": "b1", "C": "c1", "D": "d0"}
    assert round(mode.probability, 3) == 0.694
    word = tg.examples.load("hamming").most_probable()
    assert ("".join(word.assignment.values()), round(word.probability, 2)) == ("0110001", 0.63)


@pytest.mark.parametrize(
    ("name", "variable", "state", "belief"),
    [("sprinkler", "WetGrass", "true", 0.5985), ("misconception", "A", "a0", 0.5656)],
)
def test_belief_propagation_converges_to_the_wrong_answer_on_a_loop(name, variable, state, belief):
    run = tg.examples.load(name).belief_propagation()
    assert run["converged"]
    assert run["beliefs"][variable][state] == pytest.approx(belief, abs=1e-4)
