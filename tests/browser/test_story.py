"""The first lesson, from an empty workbench to the posteriors, by clicking and typing."""

import re
from pathlib import Path

from playwright.sync_api import expect

LESSON = Path(__file__).parents[2] / "notebooks" / "01-build-a-network.ipynb"
PARENTS = {"Sprinkler": ["Cloudy"], "Rain": ["Cloudy"], "WetGrass": ["Sprinkler", "Rain"]}
TABLES = {
    "P(Sprinkler | Cloudy)": "1/2 1/2 0.9 0.1",
    "P(Rain | Cloudy)": "80% 20% 0,2 0,8",
    "P(WetGrass | Sprinkler, Rain)": "1 0 .1 .9 .1 .9 0.01 0.99",
}


def test_the_sprinkler_story(open_notebook, page):
    notebook = open_notebook(LESSON)
    notebook.run_cell("tg.Workbench()")
    workbench = notebook.find_workbench()
    workbench.save_screenshot("empty")

    for name in ["Cloudy", *PARENTS]:
        workbench.enter_text("New", name)
        expect(workbench.get_node(name)).to_be_visible()
        expect(workbench.get_field("New")).to_have_value("")
    for child, parents in PARENTS.items():
        workbench.get_node(child).locator(".tg-rim").click(position={"x": 8, "y": 6})
        expect(workbench.get_field("Name")).to_have_value(child)
        for parent in parents:
            workbench.select_option("Parents", parent)
            expect(workbench.get_button(parent)).to_be_visible()
    workbench.save_screenshot("variables")

    workbench.open_tab("Tables")
    for title, numbers in TABLES.items():
        workbench.select_option("Table", title)
        workbench.root.get_by_role("table", name=title).locator("input").first.click()
        for number in numbers.split():
            page.keyboard.type(number)
            page.keyboard.press("Tab")
    workbench.expect_belief("WetGrass", "true", re.compile(r"0\.59[89]"))
    expect(workbench.root.locator(".tg-draft")).to_have_count(0)

    workbench.get_bar("WetGrass", "true").click()
    workbench.expect_belief("WetGrass", "true", "1")
    expect(workbench.status).to_contain_text(re.compile("Converged after .* approximate"))
    final_belief = workbench.get_bar("Rain", "true").locator(".tg-value").text_content()
    unsettled_arrows = workbench.picture.locator('.tg-arrow:not([data-level="0"])')
    expect(unsettled_arrows).to_have_count(0)

    workbench.get_button("Rewind").click()
    workbench.expect_belief("Rain", "true", "0.500")
    assert unsettled_arrows.count() > 0
    workbench.get_button("Step forward").click()
    expect(workbench.counter).to_have_text(re.compile("^1 / "))
    expect(workbench.root.locator(".tg-caption").first).to_contain_text("WetGrass → P(WetGrass")
    workbench.get_button("Step forward").click()
    workbench.save_screenshot("sprinkler")
    workbench.get_button("Step back").click()
    expect(workbench.counter).to_have_text(re.compile("^1 / "))
    workbench.select_option("Speed", "15 / s")
    workbench.get_button("Play").click()
    expect(workbench.counter).to_have_text(re.compile(r"^(\d+) / \1$"))
    expect(unsettled_arrows).to_have_count(0)
    workbench.expect_belief("Rain", "true", final_belief)

    # 0.7079 is the published answer, and the loop makes BP miss it.
    expect(workbench.results).to_contain_text("0.7079")
    printed = notebook.run_cell("workbench.posteriors")
    rain = re.search(r"Rain\s+false\s+\S+\s+true\s+(\S+)", printed)
    assert f"{float(rain[1]):.4f}" == "0.7079"
    assert 0.01 < abs(float(final_belief) - 0.7079) < 0.1
