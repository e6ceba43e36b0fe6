"""The figure of a d-separation test marks only the states that were observed."""

from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch

import tonggraph_nb as tg
from tonggraph_nb.drawing.style import COLORS


def count_marks(figure):
    """The number of bars captioned as certain, and the number of shaded boxes."""
    axes = figure.axes[0]
    boxes = [patch for patch in axes.patches if isinstance(patch, FancyBboxPatch)]
    return (
        sum(text.get_text() == "1" for text in axes.texts),
        sum(to_hex(box.get_facecolor()) == COLORS["observed"] for box in boxes),
    )


def test_a_listed_variable_is_shaded_and_has_no_observed_state():
    graph = tg.examples.load("asia")
    assert count_marks(tg.draw(tg.independence(graph, "Asia", "Smoker", ["XRay"]))) == (0, 1)
    assert count_marks(tg.draw(tg.independence(graph, "Asia", "Smoker", {"XRay": True}))) == (1, 0)


def test_a_listed_variable_keeps_its_stored_state():
    graph = tg.examples.load("asia")
    graph.add_evidence("XRay", True)
    result = tg.independence(graph, "Asia", "Smoker", ["XRay", "Dyspnoea"])
    assert result.problem.get_named_evidence()["XRay"] == "true"
    assert count_marks(tg.draw(result)) == (1, 1)
