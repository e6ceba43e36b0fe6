"""The width, pinned cells, shades and complements of a table, and the order of its parents."""

from itertools import pairwise

from playwright.sync_api import expect

# The shape of ALARM's widest table, and a table that is wider than any screen.
WIDE_NETWORK = """tg.Graph()
for name, states in {
    "INTUBATION": ["NORMAL", "ESOPHAGEAL", "ONESIDED"],
    "KINKEDTUBE": ["TRUE", "FALSE"],
    "VENTTUBE": ["ZERO", "LOW", "NORMAL", "HIGH"],
    "PRESS": ["ZERO", "LOW", "NORMAL", "HIGH"],
    "WIDE": [f"s{index}" for index in range(20)],
}.items():
    g.add_variable(name=name, states=states)
for child in ("PRESS", "WIDE"):
    g.set_parents(child, ["INTUBATION", "KINKEDTUBE", "VENTTUBE"])
pass"""


def open_table(workbench, title):
    workbench.select_option("Table", title)
    table = workbench.root.get_by_role("table", name=title)
    expect(table).to_be_visible()
    return table


def test_a_table_takes_the_width_it_needs_and_pins_its_labels_and_sums(start_workbench):
    _, workbench = start_workbench(WIDE_NETWORK)
    editors = workbench.root.locator(".tg-editors")
    default_width = editors.bounding_box()["width"]
    workbench.open_tab("Tables")
    table = open_table(workbench, "P(PRESS | INTUBATION, KINKEDTUBE, VENTTUBE)")
    assert table.evaluate("table => table.offsetWidth <= table.parentNode.clientWidth")
    expect(table.locator(".tg-sum").first).to_be_in_viewport(ratio=0.99)

    table = open_table(workbench, "P(WIDE | INTUBATION, KINKEDTUBE, VENTTUBE)")
    last_row = table.locator("tr").last
    cell = last_row.locator("input").nth(10)
    cell.focus()
    labels, sum_cell = last_row.locator("th").all(), last_row.locator(".tg-sum")
    for element in (table.locator("th").first, *labels, cell, sum_cell):
        expect(element).to_be_in_viewport(ratio=0.9)
    boxes = [element.bounding_box() for element in (*labels, cell, sum_cell)]
    for left, right in pairwise(boxes):
        assert left["x"] + left["width"] <= right["x"] + 1
    workbench.save_screenshot("pinned")

    workbench.open_tab("Variables")
    expect(editors).to_have_css("width", f"{default_width:g}px")


def test_complements_shades_and_swapped_parents(start_workbench, page):
    _, workbench = start_workbench("tg.examples.load('sprinkler')")
    workbench.select_option("Variable", "WetGrass")
    workbench.get_button("Move Rain before Sprinkler").press("Enter")
    expect(workbench.get_button("Move Sprinkler before Rain")).to_be_visible()
    workbench.save_screenshot("parents")

    workbench.open_tab("Tables")
    table = open_table(workbench, "P(WetGrass | Rain, Sprinkler)")
    cells = table.locator("input")
    colors = cells.evaluate_all("cells => cells.map(c => getComputedStyle(c).backgroundColor)")
    assert colors[0] != colors[1]
    cells.first.click()
    page.keyboard.type("0")
    expect(cells.nth(1)).to_have_value("1")
    page.keyboard.press("Enter")
    expect(table.locator(".tg-draft")).to_have_count(0)
    expect(cells.nth(1)).to_have_css("background-color", colors[0])
