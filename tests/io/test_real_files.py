"""Files from other programs, against posteriors that were computed without this package."""

import json
import math
import warnings

import pytest

import tonggraph_nb as tg
from tests.support.reference import MODELS, needs_models, to_probability_dict

pytestmark = needs_models

SIDECAR_SUFFIXES = (".json", ".evid", ".MAR", ".PR")
FILES = sorted(path for path in MODELS.glob("*/*") if path.suffix not in SIDECAR_SUFFIXES)
EXPECTED_WARNINGS = {"javabayes_car_starts": "observed", "merlin_pedigree1": "plain factors"}
EXPECTED_ERRORS = {
    "unsupported_carpo": "rows of its table are missing",
    "unsupported_decision": "influence diagram",
    "unsupported_oil_wildcatter": "influence diagram",
    "unbbayes_football": "normalize=True",
}


def get_stem(path):
    return path.name.partition(".")[0]


def get_reference_path(path):
    return path.with_name(f"{get_stem(path)}.ref.json")


def read_checking_warnings(path, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        graph = tg.read(path, normalize=get_stem(path) in EXPECTED_ERRORS, **options)
    expected = [True] * (get_stem(path) in EXPECTED_WARNINGS)
    assert [
        EXPECTED_WARNINGS.get(get_stem(path), "?") in str(warning.message) for warning in caught
    ] == expected
    return graph


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [path for path in FILES if get_reference_path(path).exists()], ids=get_stem
)
def test_posteriors_and_log_evidence_match_the_reference(path):
    graph, reference_results = (
        read_checking_warnings(path),
        json.loads(get_reference_path(path).read_text()),
    )
    cases = [(graph, case["evidence"], case) for case in reference_results["cases"]]
    if case := reference_results.get("evid_file_case"):
        cases.append((read_checking_warnings(path, evidence=f"{path}.evid"), None, case))
    for model, evidence, case in cases:
        marginals = case["marginals"]
        expected = {(name, state): p for name in marginals for state, p in marginals[name].items()}
        assert to_probability_dict(model.query(list(marginals), evidence)) == pytest.approx(
            expected, abs=1e-9
        )
        assert model.log_partition(evidence) == pytest.approx(case["log_evidence"], abs=1e-8)


@pytest.mark.parametrize(
    "path", [path for path in FILES if get_stem(path) in EXPECTED_ERRORS], ids=get_stem
)
def test_unsupported_files_are_rejected_with_line_and_cause(path):
    with pytest.raises(
        tg.FormatError, match=rf"^{path.name}, line \d+: .*{EXPECTED_ERRORS[get_stem(path)]}"
    ):
        tg.read(path)


@pytest.mark.slow
def test_grid_partition_function_matches_the_published_value():
    path = MODELS / "uai/Grids_15.uai"
    expected = float(path.with_suffix(".uai.PR").read_text().split()[-1])
    log_z = read_checking_warnings(path, evidence=f"{path}.evid").log_partition()
    assert log_z / math.log(10) == pytest.approx(expected, abs=1e-3)
