"""Time the workbench in real JupyterLab and Chromium."""

import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.report import Row, build_heading
from harness.jupyterlab import FLAGS, SCREEN, find_browser, serve_jupyterlab
from harness.paths import MODELS

ALARM = f"tg.read({str(MODELS / 'bif/alarm.bif')!r}); g.add_evidence('BP', 'LOW')"
GRID = "tg.examples.ising_grid(10, 11)"

# Counts the animation frames in which the picture advanced, over three seconds of play.
FRAME_RATE = """async (player) => {
    const frame = () => new Promise(requestAnimationFrame);
    let [frames, shown] = [0, player.dataset.frame];
    const start = await frame();
    let now = start;
    while (now - start < 3000) {
        now = await frame();
        frames += shown !== player.dataset.frame;
        shown = player.dataset.frame;
    }
    return (1000 * frames) / (now - start);
}"""

# Resolves with the time from the next such event to the paint after a belief has changed.
WATCH = """(root, type) => {
    window.repaint = new Promise((resolve) => {
        let start;
        root.addEventListener(type, (event) => (start = event.timeStamp), {capture: true});
        const watcher = new MutationObserver(() => {
            if (!root.querySelector(".tg-state").dataset.probability) return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
        });
        watcher.observe(root, {subtree: true, attributeFilter: ["data-probability"]});
    });
}"""

FIRST_PAINT = """async () => {
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-all-cells");
    while (!document.querySelector(".tg-state")?.dataset.probability) {
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - start) / 1000;
}"""


def start_workbench(lab, page, graph, warm=True):
    lab.stop_kernels()
    code = f"import tonggraph_nb as tg; {'tg.warm_up(); ' * warm}g = {graph}; tg.Workbench(g)"
    notebook = lab.open_notebook(page, [code])
    seconds = page.evaluate(FIRST_PAINT)
    return notebook.find_workbench(), seconds


def measure_frame_rate(workbench):
    workbench.select_option("Speed", "60 / s")
    # One step a frame would drop some to rounding, so playback runs faster than the screen.
    if int(workbench.get_field("Iteration").get_attribute("max")) > 800:
        workbench.select_option("Speed", "250 / s")
    workbench.get_button("Play").click()
    rate = workbench.root.locator(".tg-player").first.evaluate(FRAME_RATE)
    workbench.get_button("Skip to end").click()
    return f"{rate:.0f} frames/s"


def measure_repaint(workbench, event, perform_action):
    times = []
    for trial in range(15):
        workbench.root.evaluate(WATCH, event)
        perform_action(trial)
        times.append(workbench.page.evaluate("window.repaint"))
        workbench.page.wait_for_timeout(300)
    return f"{statistics.median(times):.0f} ms (slowest {max(times):.0f})"


def measure_click(workbench, variable, state):
    return measure_repaint(
        workbench, "pointerup", lambda _: workbench.get_bar(variable, state).click()
    )


def measure_table_edit(workbench):
    workbench.open_tab("Tables")
    workbench.select_option("Table", "P(LVFAILURE)")
    cells = workbench.root.get_by_role("table", name="P(LVFAILURE)").locator("input")

    def edit_row(trial):
        cells.first.fill(f"{trial + 10}%")
        expect(workbench.root.locator(".tg-draft .tg-sum")).to_have_text("1")
        cells.first.press("Enter")

    return measure_repaint(workbench, "keydown", edit_row)


def measure_workbench(page, directory):
    empty_caches = {
        "NUMBA_CACHE_DIR": str(directory / "numba"),
        "MPLCONFIGDIR": str(directory / "matplotlib"),
    }
    (directory / "cold").mkdir()
    with serve_jupyterlab(directory / "cold", **empty_caches) as lab:
        workbench, seconds = start_workbench(lab, page, "tg.examples.load('asia')", warm=False)
        yield "asia's first paint, with empty caches", f"{seconds:.1f} s"
        yield (
            "A click on a bar of asia, while the kernels compile",
            measure_click(workbench, "Smoker", "true"),
        )
    with serve_jupyterlab(directory) as lab:
        workbench, _ = start_workbench(lab, page, GRID)
        yield "Play, 10×11 grid (309 nodes)", measure_frame_rate(workbench)
        if not MODELS.is_dir():
            yield "ALARM", "not measured: ../shared/models is not here"
            return
        workbench, _ = start_workbench(lab, page, ALARM)
        yield "A click on a bar of ALARM, to the repaint", measure_click(workbench, "HR", "HIGH")
        yield "A table edit in ALARM, to the repaint", measure_table_edit(workbench)
        workbench.open_tab("Run")
        workbench.enter_text("Damping", "0.5")  # for a run with enough frames
        page.wait_for_timeout(1000)
        yield "Play, ALARM (74 nodes)", measure_frame_rate(workbench)


def generate_rows():
    yield build_heading("The workbench in JupyterLab", "Result")
    if not (executable := find_browser()):
        yield Row("Not measured: Chromium is not on PATH")
        return
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        page = playwright.chromium.launch(executable_path=executable, args=FLAGS).new_page(
            viewport=SCREEN
        )
        yield from (Row(*cells) for cells in measure_workbench(page, Path(directory)))
