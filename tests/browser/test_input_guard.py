"""Double clicks, keys on closed menus, and Ctrl+Z after the focused control disappears."""

from playwright.sync_api import expect

SPRINKLER = "tg.examples.load('sprinkler')"


def double_click_across_render(page, button, wait_for_render):
    """Send the second click only once the first has changed what is under the pointer."""
    button.click()
    wait_for_render()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def test_a_double_click_removes_one_item_and_ctrl_z_restores_it(start_workbench, page):
    _, workbench = start_workbench(f"{SPRINKLER}; g.set_states('Cloudy', ['false', 'true', 'fog'])")

    def check_removal(button_name, locator):
        """If the second click removed an item too, one undo would not restore `locator`."""
        button = workbench.get_button(button_name)
        double_click_across_render(page, button, lambda: expect(locator).to_have_count(0))
        expect(workbench.get_button("Undo")).to_be_enabled()
        page.keyboard.press("Control+z")
        expect(locator).to_have_count(1)
        expect(workbench.get_button("Undo")).to_be_disabled()

    check_removal("Remove state 1", workbench.get_bar("Cloudy", "false"))
    check_removal("Remove state 3", workbench.get_bar("Cloudy", "fog"))
    check_removal("Delete", workbench.get_node("Cloudy"))
    workbench.select_option("Variable", "WetGrass")
    check_removal("Sprinkler", workbench.get_button("Sprinkler"))
    workbench.open_tab("Tables")
    check_removal("Remove", workbench.get_node("P(WetGrass | Sprinkler, Rain)"))

    workbench.get_bar("Rain", "true").click()
    workbench.open_tab("Evidence")
    workbench.get_button("Retract all").click()
    expect(workbench.get_button("Retract all")).to_be_disabled()
    page.wait_for_function("document.activeElement.matches('.tg-workbench .widget-box')")
    page.keyboard.press("Control+z")
    workbench.expect_belief("Rain", "true", "1")


def test_keys_on_a_closed_action_menu_wait_for_enter(start_workbench, page):
    _, workbench = start_workbench(SPRINKLER)
    menu, chips = workbench.get_field("Over"), workbench.root.locator(".tg-chip:visible")
    menu.focus()
    for key in ("ArrowDown", "ArrowDown", "End", "Escape"):
        page.keyboard.press(key)
    expect(menu.locator("option:checked")).to_have_text("choose variables…")
    page.keyboard.type("Rain")
    page.keyboard.press("Enter")
    expect(chips).to_have_text(["Rain"])

    for label in ("Examples", "Parents"):
        workbench.get_field(label).press("ArrowDown")
    # Space opens the menu, where Enter chooses an option as usual.
    menu.press("Space")
    page.wait_for_function("document.activeElement.matches(':open')")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(chips).to_have_text(["Rain", "Cloudy"])
    expect(workbench.get_button("Undo")).to_be_disabled()
    expect(workbench.alert).to_have_count(0)
