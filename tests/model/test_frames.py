"""Posterior DataFrames share cached indexes, but no mutable or stale state."""

import pandas as pd
import pytest


@pytest.mark.parametrize("variables", [None, ["Rain"]])
def test_mutating_a_posterior_frame_does_not_affect_later_frames(sprinkler, variables):
    run = sprinkler.belief_propagation(variables)
    for get_frame in (lambda: sprinkler.query(variables), lambda: run.posteriors):
        expected, mutated = get_frame().copy(), get_frame()
        mutated.iloc[0, 0] = 7
        mutated.index.names, mutated.columns.name = ["a", "b"], "c"
        mutated["extra"] = 1
        pd.testing.assert_frame_equal(get_frame(), expected)
        assert [level.name for level in get_frame().index.levels] == ["variable", "state"]


def test_posteriors_reflect_edits_to_a_disconnected_component(sprinkler):
    sprinkler.add_variable(name="Isolated", prior={"p": 0.25})
    assert sprinkler.query("Isolated")["probability"].tolist() == [0.75, 0.25]
    sprinkler.rename_state("Isolated", True, "yes")
    sprinkler.set_prior("Isolated", [0.5, 0.5])
    actual = sprinkler.query("Isolated")["probability"].to_dict()
    assert actual == {("Isolated", "false"): 0.5, ("Isolated", "yes"): 0.5}
