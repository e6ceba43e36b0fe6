import pytest

import tonggraph_nb as tg


@pytest.fixture
def open_workbench():
    """A function that opens a workbench, which is closed after the test."""
    workbenches = []
    yield lambda graph: workbenches.append(tg.Workbench(graph)) or workbenches[-1]
    for workbench in workbenches:
        workbench.close()


@pytest.fixture
def workbench(open_workbench, sprinkler):
    return open_workbench(sprinkler)
