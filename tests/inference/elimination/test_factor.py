"""The factor algebra, and variable elimination over a list of factors."""

from decimal import Decimal

import numpy as np
import pytest

import tonggraph_nb as tg

AB = tg.Factor(["A", "B"], [[0.8, 0.2], [0.3, 0.7]])
BC = tg.Factor(["B", "C"], [[0.6, 0.4], [0.1, 0.9]])
WET = tg.Factor(["Rain", "Grass"], [[0.9, 0.1], [0.2, 0.8]], {"Grass": ["dry", "wet"]})


@pytest.mark.parametrize("order", [["A", "B"], ["B", "A"], "min-fill", "Min_Degree", None])
def test_every_order_gives_the_same_marginal(order):
    result = tg.variable_elimination([AB, BC], order=order, query=["C"])
    assert result.vars == ["C"]
    assert result.table == pytest.approx([0.375, 0.625])


def test_joint_result_has_its_axes_in_query_order():
    result = tg.variable_elimination([AB, BC], ["B"], ["C", "A"])
    assert result.vars == ["C", "A"]
    assert result.table == pytest.approx((AB.table @ BC.table).T / 2)


def test_products_and_sums_align_axes_by_name():
    random = np.random.default_rng(0)
    f, g = tg.Factor(["X", "Y", "Z"], random.random((2, 3, 4))), random.random((5, 4, 2))
    product = f * tg.Factor(["W", "Z", "X"], g)
    assert product.vars == ["X", "Y", "Z", "W"]
    assert product.table == pytest.approx(np.einsum("xyz,wzx->xyzw", f.table, g))
    assert product.sum_out("Z", "X").table == pytest.approx(np.einsum("xyz,wzx->yw", f.table, g))
    assert (f.sum_out(*f.vars) * f).table == pytest.approx(f.table * f.table.sum())


def test_reduce_applies_hard_and_soft_evidence_to_a_copy():
    reduced = WET.reduce({"Grass": "wet", "Elsewhere": 1})
    assert (reduced.vars, reduced.table.tolist()) == (["Rain"], [0.1, 0.8])
    assert reduced.normalize().table == pytest.approx([1 / 9, 8 / 9])
    soft = WET.reduce({"Rain": 1, "Grass": {"dry": 1, "wet": 2}})
    assert (soft.states, soft.table.tolist()) == ({"Grass": ("dry", "wet")}, [0.2, 1.6])
    reduced.table /= 2
    assert WET.table[1, 1] == 0.8


def test_factor_converts_to_a_frame_and_escapes_html():
    assert WET.to_frame()["value"]["1", "dry"] == 0.2
    assert list(WET.to_frame().index.names) == ["Rain", "Grass"]
    html = tg.Factor(["<b>"], [1, 2], {"<b>": ["<i>", "&"]}, name="<u>")._repr_html_()
    assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))
    assert "&lt;i&gt;" in html


def test_weights_outside_the_float_range_are_preserved():
    decreasing, increasing = tg.Factor(["A"], [1e300, 1e-300]), tg.Factor(["A"], [1e-300, 3e300])
    assert float((decreasing * decreasing).value({"A": 1}) / Decimal("1e-600")) == pytest.approx(1)
    assert (decreasing * decreasing).to_frame()["value"].iloc[0].adjusted() in (599, 600)
    assert (
        decreasing * decreasing * decreasing * increasing * increasing * increasing
    ).table == pytest.approx([1, 27])
    assert tg.variable_elimination(
        [decreasing, decreasing, increasing, increasing], [], "A"
    ).table == pytest.approx([0.1, 0.9])
    assert tg.Factor(["A"], [1.5e308, 1.5e308]).normalize().table.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.Factor(["A", "A"], [[1]]), "'A' is repeated"),
        (lambda: tg.Factor(["A", "B"], [1, 2]), "one axis for each variable"),
        (lambda: tg.Factor(["A"], [1, -2]), "value 2 is -2"),
        (lambda: tg.Factor(["A"], [1, 2], {"A": ["x"]}), "'A' has 1 labels"),
        (lambda: AB * tg.Factor(["B"], [1, 2, 3]), "'B' has the states"),
        (lambda: WET * tg.Factor(["Grass"], [1, 2], {"Grass": ["wet", "dry"]}), "same in both"),
        (lambda: AB.sum_out("C"), "no variable 'C'"),
        (lambda: WET.reduce({"Grass": "wett"}), "Did you mean 'wet'"),
        (lambda: tg.variable_elimination([AB, BC], ["A"], ["C"]), "omits 'B'"),
        (lambda: tg.variable_elimination([AB, BC], list("ABA"), ["C"]), "'A' is repeated"),
        (lambda: tg.variable_elimination([AB, BC], list("ABC"), ["C"]), "eliminates 'C'"),
        (lambda: tg.variable_elimination([AB, BC], list("AB"), ["D"]), "query has 'D'"),
        (lambda: tg.variable_elimination([AB, BC], "minfill", ["C"]), "Did you mean 'min-fill'"),
        (lambda: tg.variable_elimination([], [], []), "at least one factor"),
        (lambda: tg.variable_elimination([AB, tg.Factor(["B"], [1])], None, "A"), "'B' has the"),
    ],
)
def test_invalid_arguments_are_named_in_the_error(call, message):
    with pytest.raises(tg.ModelError, match=message):
        call()


def test_normalizing_a_zero_product_raises():
    with pytest.raises(tg.ImpossibleEvidenceError, match="zero everywhere"):
        tg.variable_elimination([AB, tg.Factor("Z", [1, 0]), tg.Factor("Z", [0, 1])], None, "A")


def test_product_over_the_memory_limit_is_rejected():
    left, right = (tg.Factor([f"{s}{i}" for i in range(5)], np.ones([14] * 5)) for s in "ab")
    with pytest.raises(tg.ModelTooLargeError, match="10 variables"):
        left * right
