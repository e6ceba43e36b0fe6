"""The bulk builder stores what it is given, and rejects what would break an invariant."""

import math

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.model.builder import insert_factor_records, insert_variable_records
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import FactorTable, Variable

VARIABLES = [
    Variable(0, "A", "binary", ("false", "true"), prior=(0.25, 0.75), label="a"),
    Variable(1, "x1", "categorical", ("low", "mid", "high")),
    Variable(3, "C", "binary", ("false", "true"), posterior=(0.5, 0.5)),
]


@pytest.fixture
def model():
    model = Model()
    insert_variable_records(model, VARIABLES)
    return model


def create_factor(scope, table, is_cpd=False):
    return FactorTable(0, scope, np.array(table, float), is_cpd)


@pytest.mark.parametrize("repeat_count", [1, 100], ids=["loop", "vectorized"])
def test_records_of_mixed_shapes_are_loaded_without_a_journal(model, repeat_count):
    rng = np.random.default_rng(0)
    records = [
        create_factor(scope, rng.random(model.variables.get_cardinalities(list(scope))), index == 1)
        for index, scope in enumerate(
            [(0, 1), (1, 3), (3,), (3, 1), (0, 1, 3), (1,)] * repeat_count
        )
    ]
    assert insert_factor_records(model, records).tolist() == list(range(len(records)))
    assert [model.variables[id] for id in model.variables] == VARIABLES
    for id, expected in enumerate(records):
        assert model.factors[id].variables == expected.variables
        assert np.array_equal(model.factors[id].table, expected.table)
    assert model.factors.cpd_id_by_child == {1: 1}
    assert (model.journal, model.epoch, model.next_id["variables"]) == ([], 0, 4)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([((), 1)], "at least one variable"),
        ([((2,), [1, 1])], "no variable with id 2"),
        ([((0,), [1, 1]), ((0, 3, 0), np.ones((2, 2, 2)))], "Scope 1 lists a variable twice"),
        ([((0, 1), np.ones((3, 2)))], "shape differs"),
        ([((0,), [1, math.nan])], "value 2 is nan"),
        ([((0,), [-1, 1])], "value 1 is -1"),
        ([((0,), [0, 1]), ((1,), [0, 0, 0])], "Table 1 is all zeros"),
        ([((3,), [0, 1], True)] * 2, "'C' has more than one CPD"),
    ],
)
def test_invalid_factors_are_rejected_before_any_is_stored(model, factors, message):
    with pytest.raises(tg.ModelError, match=message):
        insert_factor_records(model, [create_factor(*arguments) for arguments in factors])
    assert (len(model.factors), model.next_id["factors"]) == (0, 0)


def test_duplicate_variable_names_are_rejected():
    with pytest.raises(tg.ModelError, match="'A' is declared twice"):
        insert_variable_records(Model(), [Variable(id, "A", "binary", ("0", "1")) for id in (0, 1)])
