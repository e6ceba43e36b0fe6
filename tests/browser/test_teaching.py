"""What a lecturer does at the projector."""

import re

from playwright.sync_api import expect

import tonggraph_nb as tg

WET = "tg.examples.load('sprinkler'); g.add_evidence('WetGrass', True)"


def test_working_queue_convergence_and_race(start_workbench, page):
    _, workbench = start_workbench(WET)
    workbench.open_tab("Convergence")
    cursor = workbench.results.locator(".tg-cursor")
    expect(workbench.results).to_contain_text("true error")
    end = cursor.bounding_box()["x"]
    workbench.get_field("Iteration").fill("30")
    assert cursor.bounding_box()["x"] < end - 100
    workbench.save_screenshot("convergence")

    workbench.open_tab("Queue")
    workbench.get_field("Iteration").fill("3")
    top = workbench.results.locator("tbody tr").first
    expect(top).to_have_text("1P(WetGrass | Sprinkler, Rain)Rain0.5489")
    workbench.save_screenshot("queue")
    workbench.open_tab("This message")
    workbench.get_button("Step forward").click()
    expect(workbench.results).to_contain_text("Σ over WetGrass, Sprinkler of table × m(WetGrass)")
    expect(workbench.results).to_contain_text("Residual 0.5489")
    expect(workbench.picture.locator(".tg-feeding-halo")).to_have_count(2)
    workbench.save_screenshot("message")
    page.mouse.click(*workbench.locate_arrow(1))
    expect(workbench.results).to_contain_text("m(P(Cloudy) → Cloudy)")

    workbench.open_tab("Race")
    workbench.get_button("Add to the race").click()
    expect(workbench.results.locator("tbody th")).to_have_text(
        ["residual", "parallel", "sequential", "residual, damping 0.5"]
    )
    workbench.save_screenshot("race")


def test_by_hand_and_predicting(start_workbench, page):
    _, workbench = start_workbench(WET)
    workbench.open_tab("This message")
    workbench.get_button("By hand").click()
    expect(workbench.status).to_have_text("By hand: 0 sent")
    page.mouse.click(*workbench.locate_arrow(3))
    expect(workbench.status).to_have_text("By hand: 1 sent")
    workbench.expect_belief("Sprinkler", "true", "0.300")
    workbench.get_button("Take back").click()
    workbench.expect_belief("Sprinkler", "true", "0.500")
    expect(workbench.picture.locator(".tg-sent, .tg-picked-halo")).to_have_count(0)

    workbench.get_button("Predict").click()
    page.mouse.click(*workbench.locate_arrow(3))
    expect(workbench.results).to_contain_text("Guess the new value")
    expect(workbench.results).not_to_contain_text("0.7")
    workbench.expect_belief("Sprinkler", "true", "0.500")
    workbench.enter_text("Guess", "0.6 0.4")
    expect(workbench.results).to_contain_text("You are off by 0.10")
    workbench.expect_belief("Sprinkler", "true", "0.300")
    workbench.save_screenshot("by-hand")
    workbench.get_button("Let it finish").click()
    expect(workbench.status).to_contain_text(re.compile("Converged.*1 by hand"))
    workbench.get_button("Clear 1 by hand").click()
    expect(workbench.status).to_contain_text(re.compile("Converged after \\d+ messages ·"))


def test_pictures_presenting_and_the_keyboard(start_workbench, page):
    _, workbench = start_workbench("tg.examples.load('asia')")
    workbench.get_button("Loops").click()
    expect(workbench.picture.locator(".tg-loop")).to_have_count(8)
    workbench.get_button("Network").click()
    expect(workbench.picture.locator(".tg-link")).to_have_count(8)
    expect(workbench.picture.locator(".tg-factor")).to_have_count(0)
    workbench.save_screenshot("network")
    workbench.get_button("Network").click()
    expect(workbench.picture.locator(".tg-factor")).to_have_count(8)

    workbench.root.get_by_role("tab", name="Variables").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(workbench.get_field("Table")).to_be_visible()
    workbench.get_button("Present").press("Enter")
    expect(workbench.root.get_by_role("tab", name="Variables")).to_be_hidden()
    workbench.scroll_into_view()
    page.keyboard.press("Tab")
    expect(workbench.picture).to_be_focused()
    for key in ("Home", "ArrowRight", "PageDown", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(workbench.counter).to_have_text(re.compile("^2 / "))
    workbench.save_screenshot("presenting")
    page.keyboard.press("Space")
    expect(workbench.get_button("Pause")).to_be_visible()
    for key in ("Space", "ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    workbench.expect_belief("Asia", "true", "1")


def test_stepping_through_an_elimination(start_workbench):
    _, workbench = start_workbench("tg.examples.load('asia')")
    workbench.open_tab("Eliminate")
    below, costs = (
        workbench.root.locator(".tg-elimination"),
        workbench.root.locator(".tg-editors table"),
    )
    expect(costs.get_by_role("row", name="width")).to_have_text("width2")
    workbench.get_button("Next step").click()
    expect(below).to_contain_text("Step 1 of 7")
    workbench.picture.press("ArrowRight")
    expect(below).to_contain_text("Step 2 of 7")
    workbench.picture.press("ArrowLeft")
    expect(below).to_contain_text("Step 1 of 7")
    workbench.get_button("Back").click()
    expect(below).to_contain_text("The factors: P(Asia)")
    workbench.get_button("Compare").click()

    workbench.get_node("Smoker").click()
    expect(below).to_contain_text("Σ over Smoker of P(Smoker) × P(LungCancer | Smoker)")
    expect(workbench.picture.locator(".tg-fill")).to_have_count(1)
    below.get_by_role("table", name="ψ1").locator("input").last.click()
    expect(below).to_contain_text("= 0.5 × 0.1 × 0.6 = 0.03")
    below.get_by_role("table", name="τ1").locator("input").last.click()
    expect(below).to_contain_text("= 0.0015 + 0.03 = 0.0315")
    workbench.save_screenshot("elimination")
    workbench.get_node("Either").click()
    expect(costs.get_by_role("row", name="width")).to_have_text("width5 so far2")
    expect(workbench.picture.locator(".tg-gone")).to_have_count(1)
    for step, name in enumerate(["Asia", "Tuberculosis", "LungCancer", "Bronchitis", "XRay"], 3):
        workbench.get_node(name).click()
        expect(below).to_contain_text(f"Step {step} of {step}")
    expect(below.get_by_role("table").last).to_contain_text("0.436")

    workbench.get_button("Junction tree").click()
    expect(below).to_contain_text("width 5")
    workbench.select_option("Order", "min-fill")
    expect(workbench.picture.locator(".tg-clique")).to_have_count(6)
    expect(workbench.picture.locator(".tg-separator")).to_have_count(5)
    workbench.save_screenshot("junction-tree")
    workbench.open_tab("Run")
    workbench.expect_belief("Asia", "true", "0.010")


def test_a_slow_run_can_be_stopped_and_a_large_model_searched(start_workbench):
    _, workbench = start_workbench("tg.examples.ising_grid(40, 40, coupling=3)")
    expect(workbench.root).to_contain_text("of 1,600 variables")
    workbench.open_tab("Run")
    workbench.enter_text("Budget", "1e9")
    expect(workbench.status).to_contain_text("Running… iteration")
    workbench.root.get_by_placeholder("Find a variable").fill("x820")
    workbench.root.get_by_placeholder("Find a variable").press("Enter")
    expect(workbench.get_node("x820")).to_be_visible()
    workbench.get_button("Stop").click()
    expect(workbench.status).to_have_text("Stopped")
    workbench.enter_text("Budget", "200000")
    expect(workbench.status).to_contain_text("Did not converge")
    workbench.save_screenshot("large")
    workbench.get_button("Exact").click()
    expect(workbench.root).to_contain_text("inference needs")


def test_two_workbenches_do_not_interfere(start_workbench):
    notebook, first = start_workbench(WET, "tg.Workbench(tg.examples.load('sprinkler'))")
    notebook.run_cell(1)
    second = notebook.find_workbench(1)
    second.get_bar("Cloudy", "true").click()
    second.expect_belief("Rain", "true", "0.800")
    second.get_button("Rewind").click()
    first.scroll_into_view()
    first.expect_belief("Rain", "true", "0.784")


def test_the_exported_page_plays_offline(page, tmp_path):
    graph, name = tg.examples.load("sprinkler"), "</script><img src=x onerror=alert(1)>"
    graph.rename_variable("Cloudy", name)
    tg.export_html(graph.belief_propagation(evidence={"WetGrass": True}), tmp_path / "run.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.context.set_offline(True)
    page.goto((tmp_path / "run.html").as_uri())
    rain = page.locator('[data-variable="Rain"][data-state="true"] .tg-value')
    expect(rain).to_have_text("0.784")
    page.get_by_role("button", name="Rewind").click()
    expect(rain).to_have_text("0.500")
    page.get_by_label("Speed").select_option("250")
    page.get_by_role("button", name="Play").click()
    expect(rain).to_have_text("0.784")
    assert page.locator(".tg-variable").first.get_attribute("data-name") == name
    expect(page.locator("img")).to_have_count(0)
    assert requests == [(tmp_path / "run.html").as_uri()]


def test_elimination_keys_need_no_click_and_the_answer_is_in_view(start_workbench, page):
    _, workbench = start_workbench("tg.examples.load('asia'); g.add_evidence('XRay', True)")
    below = workbench.root.locator(".tg-elimination")
    workbench.open_tab("Eliminate")
    expect(below).to_contain_text("The factors")
    page.keyboard.press("ArrowRight")
    expect(below).to_contain_text("Step 1 of 6")
    workbench.get_button("Back").click()
    expect(workbench.get_button("Back")).to_be_disabled()
    page.keyboard.press("ArrowRight")
    expect(below).to_contain_text("Step 1 of 6")
    workbench.get_button("Compare").click()
    workbench.get_button("kept: min-fill").click()
    expect(workbench.root).not_to_contain_text("kept:")
    page.keyboard.press("ArrowRight")
    expect(below).to_contain_text("Step 2 of 6")
    for _ in range(4):
        workbench.get_field("Order").press("ArrowRight")
    expect(below).to_contain_text("Step 6 of 6")
    expect(workbench.get_field("Order")).to_have_value("min-fill")
    expect(below.locator(".tg-answer table")).to_be_in_viewport(ratio=1)
    workbench.save_screenshot("elimination-answer")
