"""Copies and pickles of a model are consistent, editable and independent."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import tonggraph_nb as tg

COPIERS = [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model, protocol=5))]


@pytest.mark.parametrize("copy_model", COPIERS)
def test_a_copy_made_in_a_transaction_is_editable_and_independent(copy_model, tmp_path):
    with tg.Graph(tmp_path / "model.db") as graph:
        with graph.transaction():
            graph.add_factor_table(graph.add_variables(1, priors=[1, 3]), [1, 2])
            snapshot = graph.model.get_snapshot()  # Shares the buffers as read-only views.
            duplicate = tg.Graph.from_model(copy_model(graph.model))
        duplicate.set_table(0, [5, 6])
        duplicate.set_prior(0, [1, 1])
        assert not duplicate.model.in_transaction
        assert duplicate.model.get_snapshot().tables.tolist() == [5, 6]
        for unchanged in (
            snapshot,
            graph.model.get_snapshot(),
            tg.read(graph.path).model.get_snapshot(),
        ):
            assert (unchanged.tables.tolist(), unchanged.priors.tolist()) == ([1, 2], [0.25, 0.75])


def test_an_edit_by_another_thread_during_pickling_is_not_included():
    graph = tg.Graph()
    graph.add_variable()

    class EditingPickler(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, type(graph.model.factors)):  # The variables are already written.
                other_thread.submit(
                    lambda: graph.add_factor_table([graph.add_variable()], [1, 2])
                ).result()
            return NotImplemented

    with ThreadPoolExecutor(1) as other_thread:
        EditingPickler(stream := io.BytesIO()).dump(graph)
    duplicate = pickle.loads(stream.getvalue())
    assert (duplicate.variable_count(), duplicate.factor_count()) == (1, 0)
    assert (graph.variable_count(), graph.factor_count()) == (2, 1)
