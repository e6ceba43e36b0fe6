"""What the release check runs in an environment that was built from `binder/`."""

from tests.support.reference import MODELS, needs_models


@needs_models
def test_an_edit_from_code_repaints_a_loaded_network(start_workbench):
    graph = f"tg.read({str(MODELS / 'bif/alarm.bif')!r})"
    notebook, workbench = start_workbench(graph, "g.set_prior('HYPOVOLEMIA', [0.7, 0.3])")
    workbench.expect_belief("HYPOVOLEMIA", "TRUE", "0.200")
    notebook.run_cell(1)
    workbench.expect_belief("HYPOVOLEMIA", "TRUE", "0.700")


def test_an_edit_from_code_repaints_an_example(start_workbench):
    notebook, workbench = start_workbench(
        "tg.examples.load('asia')", "g.add_evidence('Smoker', True)"
    )
    workbench.expect_belief("Bronchitis", "true", "0.450")
    notebook.run_cell(1)
    workbench.expect_belief("Bronchitis", "true", "0.600")
