"""Real models at 1366×768, light and dark. The screenshots go to test-output/."""

import pytest
from playwright.sync_api import expect

from harness.jupyterlab import SCREEN
from tests.support.reference import MODELS, needs_models

EDGE_CASE_MODEL = """tg.Graph()
g.add_variable(name="A very long name that somebody pasted in from a questionnaire, item 12")
g.add_variable(name="明日の天気", states=["晴れ", "くもり時々雨", "дождь", "ثلج", "καταιγίδα"])
g.add_variable(name="Day", states=[f"day number {n}" for n in range(1, 31)])
g.set_parents(1, [0]); g.set_parents(2, [0])"""


def build_model_parameter(file):
    code = f"tg.read({str(MODELS / 'bif' / file)!r})"
    return pytest.param(file.partition(".")[0], code, marks=needs_models, id=file)


FIND_LAYOUT_ERRORS = """picture => {
    const getRect = (element) => element.getBoundingClientRect();
    const contains = (a, b) => a.left <= b.left + 0.5 && b.right <= a.right + 0.5;
    const intersects = (a, b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const nodes = [...picture.querySelectorAll(".tg-node")];
    const rims = nodes.map((node) => getRect(node.querySelector(".tg-rim")));
    return nodes.flatMap((node, index) => [
        rims.some((rim, other) => other < index && intersects(rim, rims[index])) && "overlaps",
        !contains(getRect(picture), rims[index]) && "is out of view",
        [...node.querySelectorAll("text")].some(
            (text) => !contains(rims[index], getRect(text))) && "is clipped",
        [...node.querySelectorAll(".tg-state")].some(
            (row) => intersects(...[...row.querySelectorAll("text")].map(getRect))
        ) && "hides a number",
    ].filter(Boolean).map((fault) => `${node.dataset.name} ${fault}`));
}"""


@pytest.mark.parametrize(
    ("name", "code"),
    [
        pytest.param("asia", "tg.examples.load('asia')", id="asia"),
        pytest.param("grid", "tg.examples.ising_grid(8, 8)", id="grid"),
        pytest.param("edge-cases", EDGE_CASE_MODEL, id="edge-cases"),
        *map(build_model_parameter, ["alarm.bif", "hepar2.bif", "pigs.bif.gz"]),
    ],
)
def test_no_box_overlaps_and_no_label_is_clipped(start_workbench, name, code):
    notebook, workbench = start_workbench(code)
    expect(workbench.status).to_contain_text("Converged")
    if name != "edge-cases":
        workbench.get_field("Iteration").fill("6")
    for theme in ("dark", "light"):
        notebook.set_theme(theme)
        workbench.scroll_into_view()
        workbench.save_screenshot(f"{name}-{theme}")
        assert workbench.picture.evaluate(FIND_LAYOUT_ERRORS) == []
    assert workbench.root.bounding_box()["height"] <= SCREEN["height"] - 115
