import json

import pytest

from tests.support.reference import DATA
from tonggraph_nb import cli


def test_lessons_are_copied_but_never_over_a_student_s_work(tmp_path):
    edited_lesson = tmp_path / "01-build-a-network.ipynb"
    edited_lesson.write_text("my answers")
    cli.copy_lessons(tmp_path)
    assert edited_lesson.read_text() == "my answers"
    assert json.loads((tmp_path / "workbench.ipynb").read_text(encoding="utf-8"))["cells"]


def test_each_model_gets_one_notebook(tmp_path):
    first, same_stem = tmp_path / 'a"é' / "lawn.bif", tmp_path / "lawn.bif.gz"
    names = [cli.ensure_model_notebook(model, tmp_path) for model in (first, same_stem, first)]
    assert names == ["lawn-1.ipynb", "lawn-2.ipynb", "lawn-1.ipynb"]


@pytest.mark.parametrize(
    ("model", "message"), [("transposed_cpd.bif", "transposed"), ("none.bif", "none.bif")]
)
def test_a_bad_model_is_reported_before_anything_is_written(tmp_path, model, message):
    with pytest.raises(SystemExit, match=message):
        cli.main([str(DATA / "cases" / model), f"--folder={tmp_path / 'lessons'}"])
    assert not list(tmp_path.iterdir())


def test_a_damaged_notebook_is_kept_and_another_is_written(tmp_path):
    model = tmp_path / "café.bif"
    first = tmp_path / cli.ensure_model_notebook(model, tmp_path)
    truncated = first.read_bytes()[:-5]
    first.write_bytes(truncated)
    assert cli.ensure_model_notebook(model, tmp_path) == "café-2.ipynb"
    assert first.read_bytes() == truncated


@pytest.mark.parametrize(
    "options",
    [["--port", "8890"], ["--no-browser"], ["--ip", "127.0.0.1", "--allow-root"], ["--port=8890"]],
)
def test_the_value_of_a_jupyter_option_is_not_taken_for_the_model(tmp_path, options):
    model = str(DATA / "cases/transposed_cpd.bif")
    for arguments in ([*options, model], [model, *options]):
        with pytest.raises(SystemExit, match=r"transposed_cpd\.bif, line"):
            cli.main(["--folder", str(tmp_path), *arguments])
