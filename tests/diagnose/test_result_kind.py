import pandas as pd
import pytest

import tonggraph_nb as tg
from tonggraph_nb.diagnose.result_kind import ResultKind, get_result_kind

ARGUMENTS_BY_FUNCTION = {
    "check": (),
    "surprise": (),
    "evidence_impact": ("Rain",),
    "value_of_information": ("Rain",),
    "sensitivity": ("Rain", True),
    "suggest_changes": ("Rain", True, 0.5),
    "propagation_errors": (),
    "radius_sweep": ("Rain",),
}


@pytest.mark.parametrize("kind", ResultKind)
def test_result_and_its_row_selections_have_the_kind_of_their_function(sprinkler, kind):
    sprinkler.add_evidence("WetGrass", True)
    frame = getattr(tg, kind)(sprinkler, *ARGUMENTS_BY_FUNCTION[kind])
    for selection in (frame, frame.head(1), frame.iloc[[0]], frame[frame.notna().any(axis=1)]):
        assert get_result_kind(selection) is kind


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({}, None),
        ({"kind": "unknown"}, None),
        ({"kind": ["check"]}, None),
        ({"kind": "check"}, ResultKind.CHECK),
    ],
)
def test_only_a_known_string_is_a_kind(attrs, expected):
    frame = pd.DataFrame()
    frame.attrs = attrs
    assert get_result_kind(frame) is expected
