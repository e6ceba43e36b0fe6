"""The Check tab at 1366×768. The screenshots go to test-output/."""

from playwright.sync_api import expect

from harness.jupyterlab import SCREEN
from tests.support.reference import CASES, DATA

DOOR = f"tg.read({str(DATA / 'cases/locked_door.bif')!r})"
BADGE = "tab => getComputedStyle(tab, '::after').content"


def get_highlighted_nodes(workbench):
    return workbench.picture.locator(".tg-node.tg-lit")


def get_finding(workbench, text):
    return workbench.root.locator(".tg-finding:visible", has_text=text).first


def test_from_impossible_evidence_to_its_retraction_and_on_to_a_change(start_workbench):
    notebook, workbench = start_workbench(DOOR, "print(g.get_evidence())")
    tabs, summary = workbench.root.locator(".tg-editors"), workbench.root.locator(".tg-check")
    for name, state in CASES["locked_door.bif"]["evidence"].items():
        workbench.get_bar(name, state).click()
    expect(workbench.get_bar("Sunny", "yes")).to_have_attribute("aria-pressed", "true")
    expect(workbench.alert).to_contain_text("Key=no, Card=no and Open=yes cannot all hold")
    expect(get_highlighted_nodes(workbench)).to_have_count(3)
    expect(tabs).to_contain_class("tg-badge-error")
    assert tabs.get_by_role("tab").last.evaluate(BADGE).startswith('"2"')
    for tab in tabs.get_by_role("tab").all():
        label = tab.locator(".lm-TabBar-tabLabel")
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
        box, column = tab.bounding_box(), tabs.bounding_box()
        assert box["x"] + box["width"] <= column["x"] + 340.5

    workbench.open_tab("Check")
    get_finding(workbench, "impossible evidence").click()
    pointed = workbench.root.locator(".tg-pointed")
    expect(pointed).to_have_accessible_name("Open = yes given Key = no, Card = no")
    expect(pointed).to_be_in_viewport()
    workbench.save_screenshot("check-conflict")
    expect(workbench.get_button("Retract Sunny")).to_have_count(0)
    workbench.get_button("Retract Card").click()
    workbench.expect_belief("Card", "yes", "1")
    expect(workbench.alert).to_have_count(0)
    expect(tabs).to_contain_class("tg-badge-warning")

    workbench.select_option("Ask", "Can this influence that?")
    workbench.get_bar("Key", "no").click()
    workbench.select_option("About", "Key")
    workbench.select_option("And", "Card")
    expect(summary).to_contain_text("Key → Open ← Card")
    expect(workbench.picture.locator(".tg-lit-halo")).to_have_count(6)
    workbench.status.hover()
    workbench.save_screenshot("check-path")

    workbench.select_option("Ask", "Which entry matters?")
    workbench.enter_text("Wanted", "90%")
    expect(summary).to_contain_text("Any one of these gives 0.9")
    get_finding(workbench, "P(Key=").click()
    for theme in ("dark", "light"):
        notebook.set_theme(theme)
        workbench.scroll_into_view()
        expect(workbench.root.locator(".tg-check-plot svg")).to_be_in_viewport(ratio=0.99)
        workbench.save_screenshot(f"check-tornado-{theme}")
    assert workbench.root.bounding_box()["height"] <= SCREEN["height"] - 115
    workbench.get_button("Apply").first.click()
    workbench.expect_belief("Key", "yes", "0.900")
    workbench.get_button("Undo").click()
    workbench.expect_belief("Key", "yes", "0.833")
    assert notebook.run_cell(1).strip() == "{'Open': 'yes', 'Sunny': 'yes'}"
