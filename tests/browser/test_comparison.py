"""What an observation changed, in the posterior table and in the picture."""

from playwright.sync_api import expect

import tonggraph_nb as tg
from harness.jupyterlab import SCREEN
from tests.support.reference import MODELS, needs_models


def test_changes_the_pin_and_the_exact_network(start_workbench):
    _, workbench = start_workbench("tg.examples.load('sprinkler')")
    description = workbench.root.locator(".tg-bar-description:visible")
    workbench.get_button("Pin").click()
    expect(workbench.results).to_contain_text("Pinned: no evidence")
    workbench.get_bar("WetGrass", "true").click()
    workbench.expect_belief("Rain", "true", "0.784")
    expect(workbench.results).to_contain_text("+0.2079")
    expect(description).to_have_text("Approximate beliefs: the graph has loops")
    expect(workbench.picture.locator("[data-mark=Rain]")).to_have_attribute("data-level", "3")
    workbench.get_bar("Rain", "true").hover()
    expect(workbench.root.locator(".tg-tooltip:visible")).to_contain_text(
        "pinned posterior 0.5, change +0.2079"
    )
    workbench.save_screenshot("comparison")
    workbench.get_button("Network").click()
    workbench.expect_belief("Rain", "true", "0.708")
    workbench.get_button("Rewind").click()
    expect(description).to_have_text("Exact posteriors")
    workbench.expect_belief("Rain", "true", "0.708")
    workbench.get_button("Network").click()
    workbench.expect_belief("Rain", "true", "0.500")
    expect(description).to_contain_text("the run has not finished")


@needs_models
def test_sorting_and_filtering_a_real_network(start_workbench):
    notebook, workbench = start_workbench(f"tg.read({str(MODELS / 'bif' / 'alarm.bif')!r})")
    expect(workbench.status).to_contain_text("Converged")
    height = workbench.root.bounding_box()["height"]
    workbench.get_bar("BP", "LOW").click()
    workbench.select_option("Sort", "size of change")
    names = workbench.results.locator("tbody .tg-first > :first-child")
    expect(names.first).to_have_text("BP")
    for theme in ("dark", "light"):
        notebook.set_theme(theme)
        workbench.scroll_into_view()
        workbench.save_screenshot(f"changes-{theme}")
        workbench.get_button("Network").click()
    workbench.get_field("Filter").press_sequentially("lv")
    expect(names).to_have_text(["LVEDVOLUME", "LVFAILURE", "VENTALV"])
    assert workbench.root.bounding_box()["height"] == height <= SCREEN["height"] - 115


def test_both_assignments_and_the_pager(start_workbench):
    notebook, workbench = start_workbench(
        "tg.examples.load('misconception')",
        "wb.configure(mode='max')",
        "wb.configure(mode='sum'); _ = [g.add_variable(name=f'v{n}') for n in range(60)]",
    )
    notebook.run_cell(1)
    expect(workbench.results).to_contain_text("the exact most probable one has 0.694")
    workbench.scroll_into_view()
    workbench.save_screenshot("assignments")
    notebook.run_cell(2)
    workbench.results.get_by_text("v45", exact=True).scroll_into_view_if_needed()
    workbench.get_button("Next variables").press("Enter")
    expect(workbench.results).to_contain_text("51–64 of 64")
    expect(workbench.results).to_contain_text("v59")
    workbench.scroll_into_view()
    expect(workbench.results.get_by_text("v46", exact=True)).to_be_in_viewport()
    workbench.save_screenshot("pager")


def test_an_exported_page_marks_the_exact_posteriors(page, sprinkler, tmp_path):
    tg.export_html(sprinkler.belief_propagation(evidence={"WetGrass": True}), tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator(".tg-tick")).to_have_count(8)
    page.locator("summary").click()
    expect(page.get_by_role("cell", name="0.7079")).to_be_visible()
