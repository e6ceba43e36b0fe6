"""Keeping work: Open, Save, recovery after a restart, and the download without a kernel."""

import shutil

from playwright.sync_api import expect

import tonggraph_nb as tg
from harness.jupyterlab import NotebookPage
from harness.paths import ROOT
from harness.polling import wait_until
from tests.support.reference import DATA
from tests.widgets.test_files import UNNORMALIZED

SPRINKLER = "tg.examples.load('sprinkler')"


def upload_file(workbench, path):
    with workbench.page.expect_file_chooser() as chooser:
        workbench.get_button("Open").click()
    chooser.value.set_files(path)


def test_open_save_and_copy(start_workbench, page, tmp_path):
    notebook, workbench = start_workbench(SPRINKLER, "g")
    upload_file(workbench, DATA / "cases/transposed_cpd.bif")
    expect(workbench.alert).to_contain_text("transposed")
    upload_file(workbench, DATA / "cases/diamond.bif")
    workbench.get_bar("Differ", "yes").click()
    workbench.expect_belief("Differ", "yes", "1")

    with page.expect_download() as download:
        workbench.get_field("Save").select_option(label="SQLite (.db)")
    assert download.value.suggested_filename == "diamond.db"
    download.value.save_as(tmp_path / "saved.db")
    with tg.Graph.open(tmp_path / "saved.db") as saved:
        assert saved.get_evidence() == {"Differ": "yes"}
    workbench.select_option("Save", "Copy as Python")
    wait_until(lambda: "Coin" in page.evaluate("navigator.clipboard.readText()"))
    exec(page.evaluate("navigator.clipboard.readText()"), rebuilt := {})
    assert rebuilt["graph"].get_parents("Differ") == ["Left", "Right"]

    workbench.select_option("Examples", "burglary")
    expect(workbench.get_node("Alarm")).to_be_visible()
    for _ in range(3):
        workbench.get_button("Undo").click()
    expect(workbench.get_node("Cloudy")).to_be_visible()
    assert notebook.run_cell(1) == "<Graph: 4 variables, 4 factors, 0 observed>"


def test_large_uploads_normalizing_and_server_files(start_workbench, lab, tmp_path):
    _, workbench = start_workbench(SPRINKLER)
    location = workbench.root.locator(".tg-location")
    (path := tmp_path / "coin.bif").write_bytes(b" " * 12_000_000 + UNNORMALIZED)
    upload_file(workbench, path)
    expect(workbench.get_button("Normalise and open")).to_be_visible()
    workbench.save_screenshot("normalise")
    workbench.get_button("Normalise and open").click()
    expect(location).to_have_text("coin · in memory")
    workbench.select_option("Save", "To a file beside the notebook…")
    workbench.enter_text("Save each edit to", "tossed")
    expect(location).to_have_text("tossed · saved to tossed.db")
    assert tg.read(lab.directory / "tossed.db").get_factor("Coin").values == [0.75, 0.25]
    upload_file(workbench, DATA / "cases/diamond.bif")
    expect(location).to_have_text("diamond · in memory")
    workbench.get_button("Open from the server").click()
    workbench.select_option("File on the server", "tossed.db")
    workbench.get_button("Open file").click()
    expect(location).to_have_text("tossed · saved to tossed.db")


def test_work_survives_a_kernel_restart(start_workbench, lab, page, tmp_path):
    notebook, workbench = start_workbench(
        SPRINKLER, "wb.toolbar.autosaver.join_worker(60); wb.toolbar.autosaver.store.directory"
    )
    height = workbench.root.bounding_box()["height"]
    workbench.get_bar("Cloudy", "true").click()
    workbench.expect_belief("Rain", "true", "0.800")
    workbench.open_tab("Tables")
    workbench.root.locator(".tg-grid input:visible").first.fill("lots")
    expect(workbench.root.get_by_text("is a draft")).to_be_visible()
    assert str(lab.directory) in notebook.run_cell(1)

    notebook.restart_kernel()
    expect(workbench.alert).to_contain_text("lost its kernel")
    workbench.scroll_into_view()
    workbench.save_screenshot("kernel-gone")
    with page.expect_download() as download:
        workbench.get_button("Download model.db").click()
    download.value.save_as(tmp_path / "last.db")
    assert tg.read(tmp_path / "last.db").get_evidence() == {"Cloudy": "true"}

    notebook.run_cell(0)
    workbench = notebook.find_workbench()
    offer = workbench.get_field("Earlier work in this cell")
    expect(offer).to_contain_text("model: 4 variables, 1 observation, 1 draft")
    workbench.expect_belief("Rain", "true", "0.500")
    assert workbench.root.bounding_box()["height"] <= height
    workbench.save_screenshot("restore")
    workbench.get_button("Restore").click()
    workbench.expect_belief("Rain", "true", "0.800")
    expect(workbench.root.locator(".tg-grid input:visible").first).to_have_value("lots")
    workbench.get_button("Undo").click()
    workbench.expect_belief("Rain", "true", "0.500")

    lab.stop_kernels()
    expect(workbench.alert).to_contain_text("lost its kernel")


def test_voila_visitors_share_nothing(lab, page):
    shutil.copy(ROOT / "notebooks/workbench.ipynb", lab.directory)
    recovery_paths = set(lab.directory.glob(".JUPYTER_DATA_DIR/tonggraph_nb/recovery/*"))
    for _ in range(2):
        page.goto(f"{lab.url}/voila/render/workbench.ipynb?token={lab.token}")
        workbench = NotebookPage(page).find_workbench()
        workbench.get_bar("Smoker", "true").click()
        workbench.expect_belief("Bronchitis", "true", "0.600")
        for name in ("Restore", "Open from the server"):
            expect(workbench.get_button(name)).to_have_count(0)
    assert set(lab.directory.glob(".JUPYTER_DATA_DIR/tonggraph_nb/recovery/*")) == recovery_paths
    for kernel in lab.call_api("kernels"):
        lab.call_api(f"kernels/{kernel['id']}", "DELETE")
