"""The checker of each exercise. It raises `WrongAnswerError`, or returns a remark.

Expected values are computed from the models. If several answers are correct, the checker runs
the student's answer and tests the result.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tonggraph_nb import examples
from tonggraph_nb.errors import ImpossibleEvidenceError
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.propagation import Run, Settings, run_belief_propagation
from tonggraph_nb.model.problem import build_problem
from tonggraph_nb.teaching.assertions import (
    expect_choice,
    expect_number,
    parse_answer_number,
    parse_count,
    parse_instance,
    parse_list,
    require_condition,
)

type Checker = Callable[[object], str]
EXERCISES: dict[str, Checker] = {}


def register_checker(number: str) -> Callable[[Checker], Checker]:
    return lambda checker: EXERCISES.setdefault(number, checker)


def _query_probability(
    graph: Graph, name: str, evidence: Mapping[str, object] | None = None, state: str = "true"
) -> float:
    return graph.query(name, evidence)["probability"].to_dict()[name, state]


def _run_without_warning(graph: Graph, **settings: Any) -> Run:
    """Run belief propagation without emitting `ConvergenceWarning`."""
    return run_belief_propagation(build_problem(graph.model), Settings(**settings))


def _expect_width(graph: Graph, query: str, answer: object, width: int, hint: str) -> None:
    plan = graph.elimination_plan(
        query, order=parse_list(answer, (str, int), "a list of variables")
    )
    largest_step = max(plan, key=lambda step: step.cells)
    require_condition(
        plan.induced_width <= width,
        f"That order has width {plan.induced_width}, "
        f"first reached at {largest_step.variable}. {hint}",
    )


# The start page


@register_checker("0.1")
def _check_burglary_posterior(answer: object) -> str:
    expected = _query_probability(
        examples.load("burglary"), "Burglary", {"JohnCalls": True, "MaryCalls": True}
    )
    known_mistakes = {1 - expected: "That is the probability of no burglary."}
    expect_number(answer, expected, "Read the number on the true bar of Burglary.", known_mistakes)
    return "Burglaries are so rare that even two calls leave one unlikely."


# 1. Build a network


@register_checker("1.1")
def _check_explaining_away(answer: object) -> str:
    graph = examples.load("sprinkler")
    expected = _query_probability(graph, "Rain", {"WetGrass": True, "Sprinkler": True})
    known_mistakes = {
        _query_probability(graph, "Rain", {"WetGrass": True}): "That is given WetGrass alone.",
        _query_probability(graph, "Rain", {"Sprinkler": True}): "That is given Sprinkler alone.",
        1 - expected: "That is the probability of no rain.",
    }
    expect_number(
        answer, expected, "Observe both as true, and read Rain to three decimals.", known_mistakes
    )
    return "The sprinkler explains the rain away, as the rain did the sprinkler."


@register_checker("1.2")
def _check_loop_survives_evidence(answer: object) -> str:
    name = parse_instance(answer, str, "a variable's name, in quotes")
    run = examples.load("sprinkler").belief_propagation(evidence={name: True})
    require_condition(
        not run["diagnostics"]["exact"], f"Observing {name} cuts the loop. Try another."
    )
    return "Its table still joins its two parents, so the loop stays."


@register_checker("1.3")
def _check_added_variable(answer: object) -> str:
    graph = parse_instance(answer, Graph, "a graph, such as lawn or workbench.graph")
    require_condition(
        graph.get_parents("Slippery") == ["WetGrass"], "Its one parent must be WetGrass."
    )
    rows, expected = graph.get_factor("Slippery").rows, np.array([[0.95, 0.05], [0.3, 0.7]])
    require_condition(
        rows.shape == expected.shape, "Slippery and WetGrass must each have two states."
    )
    require_condition(
        np.allclose(rows, expected),
        "Check its table. The row for dry grass is first, and each row starts with P(false).",
    )
    return "Now observe Slippery, and watch the news travel up to Cloudy."


# 2. Factors and variable elimination


@register_checker("2.1")
def _check_intermediate_factor_cell(answer: object) -> str:
    run = examples.load("asia").variable_elimination("Dyspnoea", order=["Smoker"], partial=True)
    expected = float(run.new_factor(1).value({"LungCancer": True, "Bronchitis": False}))
    hint = "Add two products of three numbers, one for each state of Smoker. Keep four decimals."
    expect_number(answer, expected, hint, {2 * expected: "You left out P(Smoker)."}, tolerance=5e-5)
    return "Every cell of every new factor is a sum of products like this one."


@register_checker("2.2")
def _check_asia_order(answer: object) -> str:
    hint = "Begin with the variables that have the fewest neighbours."
    _expect_width(examples.load("asia"), "Smoker", answer, 2, hint)
    return "No order does better, since some of the tables already have three variables."


@register_checker("2.3")
def _check_grid_order(answer: object) -> str:
    hint = "Keep the edge of what is left as short as one row."
    _expect_width(examples.ising_grid(6, 6), "x35", answer, 6, hint)
    return "That beats min-fill, and 6 is the treewidth of this grid."


# 3. Messages on a tree


@register_checker("3.1")
def _check_filtering(answer: object) -> str:
    model = examples.load("umbrella")

    def query_rain(*days: bool) -> float:
        return _query_probability(
            model, "Rain3", {f"Umbrella{n}": state for n, state in enumerate(days, 1)}
        )

    known_mistakes = {
        query_rain(True, True, False, True, True): "That uses days 4 and 5 as well.",
        query_rain(True, True): "That is the forecast. Multiply in what is seen on day 3.",
    }
    hint = "Use the umbrellas of days 1 to 3 only, and give three decimals."
    expect_number(answer, query_rain(True, True, False), hint, known_mistakes)
    return "The umbrellas of days 4 and 5 will later raise it."


@register_checker("3.2")
def _check_message_count(answer: object) -> str:
    edges = sum(len(factor.variables) for factor in examples.load("burglary").factors())
    known_mistakes: dict[float, str] = {
        edges: "That is the number of edges, and each carries two messages."
    }
    hint = "Count the edges of the factor graph: a table has one for each of its variables."
    expect_number(answer, 2 * edges, hint, known_mistakes)
    return "One pass in and one pass out give all five posteriors."


@register_checker("3.3")
def _check_mode_differs_from_marginals(answer: object) -> str:
    description = "a list of five values, each True or False"
    days = [bool(day) for day in parse_list(answer, (int, np.bool_), description)]
    require_condition(len(days) == 5, f"Give {description}.")
    require_condition(sum(days) >= 3, "The umbrella must be seen on at least three days.")
    model = examples.load("umbrella")
    evidence = {f"Umbrella{n}": day for n, day in enumerate(days, 1)}
    best = model.most_probable(evidence).assignment
    differing = [
        name for name in best if _query_probability(model, name, evidence, best[name]) < 0.5
    ]
    require_condition(
        differing, "The two agree on every day. Try an umbrella between two days without."
    )
    return f"They differ on {', '.join(differing)}."


# 4. Loops


@register_checker("4.1")
def _check_cutset_conditioning(answer: object) -> str:
    model = examples.load("misconception")
    conditionals = [_query_probability(model, "C", {"B": state}, "c0") for state in ("b0", "b1")]
    loopy_belief = model.belief_propagation()["beliefs"]["C"]["c0"]
    known_mistakes = {
        loopy_belief: "That is BP's belief with the loop whole.",
        sum(conditionals) / 2: "The two runs are not equally likely. Weigh each by its Z.",
    }
    hint = "Weigh each run's belief in c0 by exp(run.log_partition), and divide by the total."
    expect_number(answer, _query_probability(model, "C", state="c0"), hint, known_mistakes)
    return "This is cutset conditioning: exact, at one run for each state of the cutset."


@register_checker("4.2")
def _check_damping(answer: object) -> str:
    damping = parse_answer_number(answer)
    run = _run_without_warning(
        examples.rivals(8), schedule="parallel", damping=damping, max_iters=200
    )
    hint = "It oscillates, so damp more." if damping < 0.5 else "It is too slow, so damp less."
    require_condition(run["converged"], f"That does not converge in 200 sweeps. {hint}")
    return f"It converges in {run['iterations']} sweeps."


@register_checker("4.3")
def _check_convergence_choice(answer: object) -> str:
    messages_by_choice = {
        "a": "The misconception model converged as closely, and was off by 0.25.",
        "c": "A smaller tolerance only comes nearer to the same fixed point.",
    }
    expect_choice(answer, "b", messages_by_choice)
    return "A residual measures change, and not error."


# 5. Schedules


@register_checker("5.1")
def _check_damped_residual(answer: object) -> str:
    old, candidate, damping = np.array([0.5, 0.5]), np.array([0.8, 0.2]), 0.25
    new = (1 - damping) * candidate + damping * old
    expected = np.abs(candidate - new).sum()
    known_mistakes = {
        np.abs(candidate - old).sum(): "That is its residual before it is sent.",
        np.abs(new - old).sum(): "That is how far it moved. How far has it still to go?",
        expected / 2: "Add the differences of both states.",
    }
    expect_number(
        answer, expected, "Find the new value, and compare it with the candidate.", known_mistakes
    )
    return "A damped message keeps part of its residual, so it stays in the queue."


@register_checker("5.2")
def _check_schedule_seed(answer: object) -> str:
    grid = examples.ising_grid(5, 5, coupling=2, seed=parse_count(answer))
    require_condition(
        _run_without_warning(grid)["converged"],
        "The residual schedule does not converge on that grid.",
    )
    parallel = _run_without_warning(grid, schedule="parallel")
    require_condition(
        not parallel["converged"], "The parallel schedule converges on that grid too."
    )
    return "Open that grid in a workbench, and look at its Race tab."


@register_checker("5.3")
def _check_schedule_choice(answer: object) -> str:
    messages_by_choice = {
        "a": "Look at where the dashed lines of the race end.",
        "b": "More messages along the way do not change where the way ends.",
    }
    expect_choice(answer, "c", messages_by_choice)
    return (
        "The fixed points belong to the model. A schedule only decides which, if any, is reached."
    )


# 6. Codes and pictures


@register_checker("6.1")
def _check_hamming_decoding(answer: object) -> str:
    code, received = examples.hamming_code(), [1, 0, 0, 1, 0, 0, 0]
    word = parse_list(answer, int, "a list of seven bits")
    require_condition(
        not code.syndrome(word).any(), "That word fails a check, so it cannot have been sent."
    )
    best = code.decoder(received, flip=0.1).most_probable().assignment
    require_condition(
        word == list(map(int, best.values())), "That is a codeword, but another is nearer."
    )
    return "The checks that fail are just those that hold the flipped bit."


@register_checker("6.2")
def _check_shannon_limit(answer: object) -> str:
    flips = np.linspace(0, 0.5, 5001)[1:]
    capacity = 1 + flips * np.log2(flips) + (1 - flips) * np.log2(1 - flips)
    expected = flips[np.abs(capacity - 0.5).argmin()]
    hint = "Solve 1 − H(f) = 0.5 to three decimals, with logarithms to base 2."
    expect_number(answer, expected, hint, {1 - expected: "Give the solution below one half."})
    return "Past that, no code of this rate is reliable, however it is decoded."


@register_checker("6.3")
def _check_denoiser_coupling(answer: object) -> str:
    coupling, picture = parse_answer_number(answer), examples.house(48)
    require_condition(abs(coupling) <= 10, "Try a coupling between 0 and 10.")
    model = examples.denoiser(examples.flip_bits(picture, 0.25, seed=1), 0.25, coupling)
    beliefs = _run_without_warning(model, schedule="parallel", max_iters=30).flat_marginals
    error_count = ((beliefs[1::2] > 0.5) != picture.ravel()).sum()
    require_condition(
        error_count < 150,
        f"That leaves {error_count} pixels wrong. Is the picture speckled, or smeared?",
    )
    return f"That leaves {error_count} pixels wrong."


# 7. Debugging


@register_checker("7.1")
def _check_remaining_fault(answer: object) -> str:
    name = parse_instance(answer, str, "a variable's name, in quotes")
    reference, broken = (examples.espresso_machine(broken=each) for each in (False, True))
    is_unchanged = reference.get_factor(name).values == broken.get_factor(name).values
    require_condition(
        not is_unchanged, f"The table of {name} is sound. Which observation pulls the wrong way?"
    )
    require_condition(
        "GrindTooFine" in reference.get_parents(name), "The lesson has mended that one already."
    )
    return "One of its rows was typed backwards."


@register_checker("7.2")
def _check_repaired_model(answer: object) -> str:
    graph, reference = (
        parse_instance(answer, Graph, "a graph, such as machine"),
        examples.espresso_machine(),
    )
    for name in (variable.name for variable in reference.variables()):
        require_condition(
            graph.get_variable(name).prior is None, f"{name} has a prior as well as a CPD."
        )
        actual, expected = graph.get_factor(name).rows, reference.get_factor(name).rows
        is_equal = actual.shape == expected.shape and np.allclose(actual, expected)
        require_condition(
            is_equal and graph.get_parents(name) == reference.get_parents(name), f"Look at {name}."
        )
    return "All five mistakes are mended."


@register_checker("7.3")
def _check_minimal_conflict(answer: object) -> str:
    evidence = parse_instance(answer, dict, 'evidence, such as {"Steam": True, "Sour": False}')
    graph = examples.espresso_machine()

    def is_possible(observations: dict[str, object]) -> bool:
        try:
            graph.query(evidence=observations)
        except ImpossibleEvidenceError:
            return False
        return True

    require_condition(
        not is_possible(evidence), "That can happen. Look for a chain of zeros in the tables."
    )
    for name in evidence:
        others = {other: state for other, state in evidence.items() if other != name}
        require_condition(
            is_possible(others), f"It is still impossible without {name}, so it is not minimal."
        )
    require_condition(
        len(evidence) == 3, f"That conflict has {len(evidence)} observations, and not three."
    )
    return "Any two of them can happen together, but not all three."


# 8. Large graphs


@register_checker("8.1")
def _check_active_count(answer: object) -> str:
    active = examples.river(20).compile_active_subgraph("Polluted10", radius=3)
    owned_count = 2 * len(active["graph_nodes"])
    known_mistakes: dict[float, str] = {
        owned_count // 2: "That is the number of stations. Each owns two variables.",
        owned_count: "Their tables also bring in variables from just beyond the radius.",
    }
    hint = "Count the stations within three edges, their variables, and then the boundary."
    expect_number(answer, len(active["variables"]), hint, known_mistakes)
    return "It would be the same on a river of any greater length."


@register_checker("8.2")
def _check_minimum_radius(answer: object) -> str:
    # The river forgets its source long before station 200, so a short one gives the same beliefs.
    river, radius = examples.river(400), parse_count(answer)
    alarms = {f"Alarm{station}": True for station in (203, 204, 205)}

    def compute_belief(radius: int | None) -> float:
        run = river.belief_propagation("Polluted200", alarms, radius)
        return run["beliefs"]["Polluted200"]["true"]

    def compute_error(radius: int) -> float:
        return abs(compute_belief(radius) - compute_belief(None))

    require_condition(
        compute_error(radius) < 0.01, f"That radius is off by {compute_error(radius):.4f}."
    )
    require_condition(
        compute_error(radius - 1) >= 0.01, "That radius is enough, and so is a smaller one."
    )
    return "How far is far enough depends on the tables, and not on the size of the graph."


@register_checker("8.3")
def _check_stale_posterior(answer: object) -> str:
    messages_by_choice = {
        "b": "The persisted posterior is stale. Only infer=False still returns it.",
        "c": "The prior ignores the other alarms, so it is not current either.",
    }
    expect_choice(answer, "a", messages_by_choice)
    return "posterior uses a stored value only while it is current."
