import pytest
from hypothesis import HealthCheck, settings

import tonggraph_nb as tg

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compile_kernels():
    """A compiler on a background thread would disturb the tests' warning filters."""
    tg.warm_up()


@pytest.fixture
def sprinkler():
    return tg.examples.load("sprinkler")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.browser)
        elif item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.slow)
