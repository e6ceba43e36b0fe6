from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import tonggraph_nb as tg
from tonggraph_nb.drawing.diagram import MAX_NEIGHBORHOOD_NODES
from tonggraph_nb.drawing.figures import SceneOptions


def get_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_a_large_model_is_drawn_around_one_variable():
    texts = get_texts(tg.draw(tg.examples.ising_grid(40, 40), around="x820"))
    assert {"x820", "x819", "x860"} <= set(texts)
    assert sum(text.startswith("x") for text in texts) < MAX_NEIGHBORHOOD_NODES


def test_draw_shows_an_iteration_on_given_axes(sprinkler):
    run = sprinkler.belief_propagation(evidence={"WetGrass": True})
    assert "0.784" in get_texts(tg.draw(run))
    ax = Figure().add_subplot()
    assert tg.draw(run, at=2, ax=ax) is ax.figure
    assert {"0.300", "Iteration 2 of 111: P(Sprinkler | Cloudy) → Sprinkler"} <= {
        *get_texts(ax.figure)
    }
    with pytest.raises(tg.ModelError, match="Only a run has iterations"):
        tg.draw(sprinkler, at=2)


def test_draw_accepts_plans_junction_trees_races_and_empty_graphs(sprinkler):
    assert "step 1" in get_texts(tg.draw(sprinkler.elimination_plan("Rain"), at=1))
    assert "Cloudy, Sprinkler, Rain" in get_texts(tg.draw(sprinkler.junction_tree()))
    legend = tg.draw(sprinkler.race()).axes[0].get_legend()
    assert "true error" in [text.get_text() for text in legend.get_texts()]
    assert tg.draw(tg.Graph())._repr_png_()[0].startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["<script>", "$x_$", 'a"b', "a & b", "#212529"])
def test_names_are_not_parsed_as_markup(sprinkler, name):
    sprinkler.rename_variable("Rain", name)
    sprinkler.rename_state(name, "true", name)
    run = sprinkler.belief_propagation()
    svg = ElementTree.fromstring(SceneOptions().build_scene(run.problem).canvas.render_svg())
    assert [text.text for text in svg.iter("text")].count(name) == 2
    assert "<script>" not in run._repr_html_() + run.trace.explain(1)._repr_html_()
    assert tg.draw(run, at=1)._repr_png_()[0].startswith(b"\x89PNG")


def test_an_animation_saves_as_a_gif(sprinkler, tmp_path):
    tg.animate(sprinkler.belief_propagation()).save(tmp_path / "run.gif", writer="pillow")
    with Image.open(tmp_path / "run.gif") as gif:
        assert gif.n_frames == 4


def test_draw_dispatches_on_the_result_kind_and_not_on_columns(sprinkler):
    frame = tg.diagnose.sensitivity(sprinkler, "Rain", "true")
    assert "entry is" in get_texts(tg.draw(frame.head(3)))
    with pytest.raises(tg.ModelError, match=r"needs the columns \['raised'\]"):
        tg.draw(frame.drop(columns="raised"))
    with pytest.raises(tg.ModelError, match=r"got a DataFrame with no attrs\['kind'\]"):
        tg.draw(pd.DataFrame(frame.to_dict()))


def test_unsupported_types_are_named_in_the_error(sprinkler):
    with pytest.raises(tg.ModelError, match="got str"):
        tg.draw("sprinkler")
    with pytest.raises(tg.ModelError, match=r"run must be a result of .*; got Graph"):
        tg.animate(sprinkler)


def test_each_svg_arrow_has_the_endpoints_of_its_message(sprinkler):
    run = sprinkler.belief_propagation()
    svg = ElementTree.fromstring(SceneOptions().build_scene(run.problem).canvas.render_svg())
    name_by_node = {node.get("data-node"): node.get("data-name") for node in svg.iter("g")}
    arrows = svg.findall("path[@class='tg-arrow']")
    assert len(arrows) == len(run.trace.residuals())
    for arrow in arrows:
        label = " → ".join(name_by_node[node] for node in arrow.get("data-ends").split())
        assert label == run.trace.get_edge_label(int(arrow.get("data-message")))
