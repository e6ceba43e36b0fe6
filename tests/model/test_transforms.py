"""A transform returns a new snapshot and leaves its input unchanged."""

import numpy as np
import pytest

from tonggraph_nb.model.transforms import replace_tables, select_factors


@pytest.fixture
def snapshot(sprinkler):
    return sprinkler.model.get_snapshot()


def test_replace_tables_changes_only_the_given_factors(snapshot):
    original = snapshot.tables.tolist()
    result = replace_tables(snapshot, np.array([0.1, 0.9]), np.array([0]))
    assert result.tables.tolist() == [0.1, 0.9, *original[2:]]
    assert replace_tables(snapshot, 2 * snapshot.tables).tables.tolist() == [
        2 * p for p in original
    ]
    assert snapshot.tables.tolist() == original
    with pytest.raises(ValueError, match=r"shape \(2,\), got \(1,\)"):
        replace_tables(snapshot, np.ones(1), np.array([0]))


def test_select_factors_keeps_ids_and_reindexes_variables(snapshot):
    result = select_factors(snapshot, np.array([3]))
    assert result.variable_count == 3
    assert repr(result.get_factor_record(0)) == repr(snapshot.get_factor_record(3))
