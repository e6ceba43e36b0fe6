"""The editing panels, the grid, files and undo, as a person uses them."""

import re

import pytest
from playwright.sync_api import expect

from harness.polling import wait_until

SPRINKLER = "tg.examples.load('sprinkler')"


def test_typing_and_pasting_in_a_table(start_workbench, page):
    notebook, workbench = start_workbench(SPRINKLER, "g.get_factor('Rain').values")
    workbench.get_node("P(Rain | Cloudy)").click()
    table = workbench.root.get_by_role("table", name="P(Rain | Cloudy)")
    cells, draft = table.locator("input"), table.locator(".tg-draft")

    cells.first.click()
    page.keyboard.type("3")
    expect(draft.locator(".tg-sum")).to_have_text("3.2")
    page.keyboard.press("ArrowRight")
    page.keyboard.type("1")
    page.keyboard.press("Enter")
    expect(cells.nth(3)).to_be_focused()
    expect(workbench.root).to_contain_text(
        "Row false is a draft, not yet in the model. It sums to 4"
    )
    workbench.save_screenshot("draft")
    workbench.select_option("Table", "P(Cloudy)")
    workbench.select_option("Table", "P(Rain | Cloudy) (draft)")
    expect(cells.first).to_have_value("3")
    workbench.expect_belief("Rain", "true", "0.500")
    workbench.get_button("Normalise").click()
    expect(cells.first).to_have_value("0.75")
    workbench.expect_belief("Rain", "true", "0.525")

    page.evaluate("navigator.clipboard.writeText('1/3\\t2/3\\r\\n0,4\\t60%\\r\\n')")
    cells.first.click()
    page.keyboard.press("Control+v")
    expect(cells.last).to_have_value("0.6")
    page.keyboard.press("Shift+ArrowDown")
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("Control+c")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"{1 / 3}\t{2 / 3}\n0.4\t0.6"
    cells.last.click()
    page.keyboard.press("Control+v")
    expect(workbench.alert).to_contain_text("room for 1 × 1")

    page.keyboard.type("lots")
    expect(cells.last).to_have_class(re.compile("tg-bad"))
    page.keyboard.press("Escape")
    expect(cells.last).to_have_value("0.6")
    assert notebook.run_cell(1) == str([1 / 3, 2 / 3, 0.4, 0.6])


def test_structure_edits_mistakes_and_undo(start_workbench):
    _, workbench = start_workbench(SPRINKLER)
    workbench.select_option("Parents", "WetGrass")
    expect(workbench.alert).to_contain_text("cycle")
    workbench.enter_text("Name", "Rain")
    expect(workbench.alert).to_contain_text("already a variable named 'Rain'")
    expect(workbench.get_field("Name")).to_have_value("Cloudy")
    expect(workbench.get_button("Undo")).to_be_disabled()

    workbench.enter_text("Name", "<b>$sky$</b>")
    expect(workbench.get_node("<b>$sky$</b>").locator(".tg-title")).to_have_text("<b>$sky$</b>")
    expect(workbench.results).to_contain_text("<b>$sky$</b>")
    expect(workbench.alert).to_have_count(0)
    workbench.select_option("Variable", "Sprinkler")
    expect(workbench.get_field("Name")).to_have_value("Sprinkler")
    for placeholder, text in (("State 2", "on"), ("New state", "broken")):
        workbench.root.get_by_placeholder(placeholder).fill(text)
        workbench.root.get_by_placeholder(placeholder).press("Enter")
    workbench.expect_belief("Sprinkler", "on", "0.300")
    workbench.expect_belief("Sprinkler", "broken", "0")
    workbench.get_button("Move state 3 up").click()
    expect(workbench.root.get_by_placeholder("State 2")).to_have_value("broken")
    workbench.get_button("Remove state 1").click()
    workbench.expect_belief("Sprinkler", "on", "1")
    for name in ("Rain", "Sprinkler"):
        workbench.select_option("Over", name)
        expect(workbench.get_button(name)).to_be_visible()
    workbench.get_button("Add factor").click()
    expect(workbench.get_node("f4(Rain, Sprinkler)")).to_be_visible()
    workbench.select_option("Variable", "Rain")
    workbench.get_button("Delete").click()
    expect(workbench.get_node("Rain")).to_have_count(0)

    for _ in range(7):
        workbench.get_button("Undo").click()
    expect(workbench.get_button("Undo")).to_be_disabled()
    workbench.expect_belief("Sprinkler", "true", "0.300")
    workbench.get_button("Redo").click()
    expect(workbench.get_node("<b>$sky$</b>")).to_be_visible()


def test_evidence_settings_and_edits_from_code(start_workbench):
    notebook, workbench = start_workbench(
        "tg.examples.load('asia')", "g.add_evidence('Smoker', True)"
    )
    notebook.run_cell(1)
    workbench.scroll_into_view()
    workbench.expect_belief("Bronchitis", "true", "0.600")
    workbench.open_tab("Evidence")
    workbench.get_button("Smoker = true").click()
    workbench.expect_belief("Bronchitis", "true", "0.450")
    workbench.enter_text("Soft", "1 99")
    workbench.expect_belief("Asia", "true", "0.500")

    workbench.get_bar("Tuberculosis", "true").click()
    workbench.get_bar("Either", "false").click()
    expect(workbench.alert).to_contain_text("The evidence is impossible")
    workbench.expect_belief("Smoker", "true", "–")
    expect(workbench.results).to_contain_text("There is no current result.")
    workbench.save_screenshot("impossible")
    workbench.get_bar("Either", "false").click()
    workbench.expect_belief("Either", "true", "1")
    workbench.get_button("Retract all").click()

    workbench.open_tab("Run")
    workbench.enter_text("Damping", "1")
    expect(workbench.alert).to_contain_text("less than 1")
    workbench.enter_text("Budget", "3")
    expect(workbench.status).to_contain_text("Did not converge after 3 messages")
    workbench.enter_text("Budget", "")
    workbench.select_option("Query", "XRay")
    workbench.enter_text("Radius", "0")
    expect(workbench.status).to_contain_text("part of the model is left out")
    expect(workbench.get_node("Smoker")).to_have_class(re.compile("tg-inactive"))
    expect(workbench.get_node("Either")).to_have_class(re.compile("tg-boundary"))
    workbench.save_screenshot("radius")


def test_dragging_zooming_and_hovering(start_workbench, page):
    notebook, workbench = start_workbench(
        SPRINKLER, "g.get_position('Rain')[0] - g.get_position('Cloudy')[0]"
    )
    workbench.get_bar("Sprinkler", "true").hover()
    expect(workbench.root.locator(".tg-tooltip").first).to_contain_text("belief 0.3")
    page.mouse.move(*workbench.locate_arrow(3))
    expect(workbench.root.locator(".tg-tooltip").first).to_contain_text("[0.7, 0.3]")

    def get_box():
        return workbench.get_node("Rain").bounding_box()

    fitted = get_box()
    workbench.get_button("Zoom out").click()
    assert get_box()["width"] == pytest.approx(fitted["width"] / 1.4, rel=0.03)
    before, view = get_box(), workbench.picture.bounding_box()
    page.mouse.move(view["x"] + 20, view["y"] + 20)
    page.mouse.down()
    page.mouse.move(view["x"] + 50, view["y"] + 20, steps=3)
    page.mouse.up()
    assert get_box()["x"] == pytest.approx(before["x"] + 30, abs=1)
    workbench.get_button("Fit").click()
    assert get_box() == pytest.approx(fitted, abs=1)

    centre = workbench.get_node("Rain").get_attribute("data-centre")
    page.mouse.move(fitted["x"] + 10, fitted["y"] + 6)
    page.mouse.down()
    page.mouse.move(fitted["x"] + 130, fitted["y"] + 6, steps=4)
    page.mouse.up()
    expect(workbench.get_node("Rain")).not_to_have_attribute("data-centre", centre)
    workbench.expect_belief("Rain", "true", "0.500")
    assert float(notebook.run_cell(1)) > 150


def test_keys_on_a_menu_leave_the_notebook_alone_and_ctrl_z_undoes(start_workbench, page):
    notebook, workbench = start_workbench(SPRINKLER, "wb.session.is_watched")
    workbench.get_field("Variable").press("x")
    workbench.get_bar("Cloudy", "true").click()
    workbench.expect_belief("Rain", "true", "0.800")
    page.keyboard.press("Control+z")
    workbench.expect_belief("Rain", "true", "0.500")
    expect(page.locator(".jp-CodeCell")).to_have_count(2)

    workbench.select_option("Save", "BIF (.bif)")
    workbench.get_bar("Cloudy", "true").click()
    workbench.expect_belief("Rain", "true", "0.800")
    workbench.select_option("Save", "BIF (.bif)")
    expect(workbench.root.locator(".tg-toolbar .tg-warning")).to_contain_text("evidence")

    notebook.execute_command("notebook:clear-all-cell-outputs")
    expect(workbench.root).to_have_count(0)
    assert wait_until(lambda: notebook.run_cell(1) == "False")
