"""Sample models and files, and a summary that compares models after a round trip."""

import tonggraph_nb as tg
from tests.support.reference import DATA

SAMPLES = DATA / "formats"


def summarize_graph(graph, include_appearance=True):
    """Return the states, tables and optionally labels and positions, independently of ids."""
    names = {variable.id: variable.name for variable in graph.variables()}
    return {
        "states": {variable.name: variable.states for variable in graph.variables()},
        "tables": sorted(
            ([names[id] for id in factor.variables], factor.is_cpd, factor.values)
            for factor in graph.factors()
        ),
        "appearance": include_appearance
        and {v.name: (v.label, graph.get_position(v.id)) for v in graph.variables()},
    }


def build_garden():
    """Build the network that each `garden` sample file describes."""
    graph = tg.Graph()
    graph.add_variable(name="Soil", states=["sand", "loam", "clay"], label="Kind of soil")
    graph.add_variable(name="Shade", states=["no", "yes"])
    graph.add_variable(name="Sprout", states=["no", "yes"])
    graph.add_cpd("Soil", [], [0.2, 0.5, 0.3])
    graph.add_cpd("Shade", [], [0.65, 0.35])
    rows = [[0.8, 0.2], [0.9, 0.1], [0.1, 0.9], [0.4, 0.6], [0.55, 0.45], [0.7, 0.3]]
    graph.add_cpd("Sprout", ["Soil", "Shade"], rows)
    for name, position in {"Soil": (100, 50), "Shade": (300, 50), "Sprout": (200, 150)}.items():
        graph.set_position(name, position)
    return graph


def write_edited_sample(directory, name, old_text, new_text):
    """Copy a sample file to `directory`, replacing the first `old_text`, and return its path."""
    source = SAMPLES / name if (SAMPLES / name).exists() else DATA / "cases" / name
    text = source.read_text()
    assert old_text in text
    (directory / name).write_text(text.replace(old_text, new_text, 1), encoding="utf-8")
    return directory / name
