"""Each text format: its dialects, and its error messages."""

import gzip
import itertools
import subprocess
import sys

import numpy as np
import pytest

import tonggraph_nb as tg
from tests.support.reference import CASES, DATA, to_probability_dict
from tests.support.samples import SAMPLES, build_garden, summarize_graph, write_edited_sample

GARDEN_FILES = ["garden.bif", "garden.net", "garden.xmlbif", "garden_v02.xml", "garden.xdsl"]
UAI = "with_parents.uai"


@pytest.mark.parametrize("name", GARDEN_FILES)
def test_each_format_gives_the_same_tables_labels_and_positions(name):
    assert summarize_graph(tg.read(SAMPLES / name)) == summarize_graph(build_garden())


@pytest.mark.parametrize("name", GARDEN_FILES)
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_gzip_suffix_case_and_newline_style_are_accepted(tmp_path, name, newline):
    data = (SAMPLES / name).read_bytes().replace(b"\n", newline.encode())
    for file_name, content in ((name.upper() + ".GZ", gzip.compress(data)), (name + ".gz", data)):
        (tmp_path / file_name).write_bytes(content)
        assert summarize_graph(tg.read(tmp_path / file_name)) == summarize_graph(build_garden())


@pytest.mark.parametrize("name", ["garden.bif", "garden.net"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_are_decoded_in_each_common_encoding(tmp_path, name, encoding):
    (tmp_path / name).write_text((SAMPLES / name).read_text().replace("clay", "grès€"), encoding)
    assert tg.read(tmp_path / name).get_variable("Soil").states == ("sand", "loam", "grès€")


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:rounded_thirds")
def test_regression_cases_give_the_expected_posterior_or_error(name):
    case = CASES[name]

    def compute_posterior():
        return tg.read(DATA / "cases" / name).query([case["query"]], case["evidence"])

    if "error" in case:
        with pytest.raises(getattr(tg, case["error"])):
            compute_posterior()
    else:
        expected = {(case["query"], state): p for state, p in case["posterior"].items()}
        assert to_probability_dict(compute_posterior()) == pytest.approx(expected, abs=1e-12)


def test_loaded_graph_is_editable_and_allocates_consecutive_ids():
    graph = tg.read(SAMPLES / "garden.bif")
    assert graph.add_variable(name="Bloom") == 3
    assert graph.set_parents("Bloom", ["Sprout"]) == 3
    with pytest.raises(tg.ModelError, match="cycle"):
        graph.set_parents("Soil", ["Bloom"])
    graph.remove_variable("Shade")
    assert graph.get_parents("Sprout") == ["Soil"]


@pytest.mark.parametrize(
    ("name", "old_text", "new_text"),
    [
        ("garden.bif", "probability ( Sprout | Soil, Shade )", 'PROBABILITY("Sprout" Soil Shade)'),
        ("garden.bif", "default 0.7, 0.3;", "property a = {b}; (clay yes) 0.7 0.3;;"),
        ("garden.bif", "(sand, no) 0.8, 0.2;", '( "sand" ,\n no )0.8,// ; }\n0.2 ;'),
        ("garden.net", "(0.2 0.5 0.3)", "((0.2, 0.5, 0.3))"),
        ("garden.net", '(((0.8 0.2)   % sand "no\n           (0.9 0.1))', "((0.8 0.2 0.9 0.1)"),
        ("garden.xmlbif", "<FOR>Soil</FOR>", '<b:for xmlns:b="urn:b">Soil</b:for>'),
        ("garden.xmlbif", "<!DOCTYPE BIF [", '<!DOCTYPE BIF SYSTEM "absent.dtd" ['),
        ("garden.xmlbif", "<OUTCOME>sand", "<OUTCOME><![CDATA[sa]]>&#110;d"),
    ],
)
def test_equivalent_syntax_gives_the_same_model(tmp_path, name, old_text, new_text):
    assert summarize_graph(
        tg.read(write_edited_sample(tmp_path, name, old_text, new_text))
    ) == summarize_graph(build_garden())


def test_bif_table_has_the_child_slowest_and_blocks_come_in_any_order(tmp_path):
    text = (SAMPLES / "garden.bif").read_text()
    table = "table .8 .9 .1 .4 .55 .7 .2 .1 .9 .6 .45 .3;"
    other_blocks = text[: text.index("probability ( Sprout")]
    (tmp_path / "a.bif").write_text(
        f"probability (Sprout Soil Shade) {{ {table} }}\n{other_blocks}"
    )
    assert summarize_graph(tg.read(tmp_path / "a.bif")) == summarize_graph(build_garden())


@pytest.mark.parametrize("state", ["heavy clay", "(0-5]", "(wet)", "a/b", ">=7.5"])
def test_bif_states_can_be_unquoted(tmp_path, state):
    (tmp_path / "a.bif").write_text((SAMPLES / "garden.bif").read_text().replace("clay", state))
    assert tg.read(tmp_path / "a.bif").get_table("Sprout").loc[(state, "no"), "no"] == 0.55


def test_xmlbif_is_detected_in_a_bif_file(tmp_path):
    (tmp_path / "a.bif").write_bytes((SAMPLES / "garden.xmlbif").read_bytes())
    assert summarize_graph(tg.read(tmp_path / "a.bif")) == summarize_graph(build_garden())


def test_net_unlabeled_states_are_named_by_value(tmp_path):
    (tmp_path / "a.net").write_text(
        """class Depths { inputs = (); outputs = ();
        node A { states = ("" ""); subtype = interval; state_values = (0 2 10); }
        node B { states = ("" ""); subtype = number; state_values = (3 7); }
        potential (A) { data = (0.5 0.5); } potential (B | A) { data = (1 0 0 1); } }"""
    )
    states = summarize_graph(tg.read(tmp_path / "a.net"))["states"]
    assert states == {"A": ("0 - 2", "2 - 10"), "B": ("3", "7")}


def test_unbbayes_positions_are_not_flipped(tmp_path):
    path = write_edited_sample(tmp_path, "garden.net", "HR_Desc", "UnBBayes_Color")
    assert tg.read(path).get_position("Soil") == (100, 150)


def test_deterministic_and_noisy_max_tables_match_enumeration():
    graph = tg.read(SAMPLES / "gates.xdsl")
    assert graph.get_factor("Slime").values == [0, 1, 0, 1, 1, 0]
    assert (graph.get_variable("Slime").label, graph.get_position("Slime")) == ("Slime trail", None)
    # The strengths 2 0 1 give the rows to slug, aphid and none, in that order.
    pest = {"slug": [0.6, 0.3, 0.1], "aphid": [0.1, 0.5, 0.4], "none": [0, 0, 1]}
    slime = {"yes": [0.2, 0.2, 0.6], "no": [0, 0, 1]}
    for states, row in graph.get_table("Damage").iterrows():
        causes, expected = [pest[states[0]], slime[states[1]], [0.01, 0.09, 0.9]], np.zeros(3)
        for effects in itertools.product(range(3), repeat=3):
            expected[min(effects)] += np.prod([c[d] for c, d in zip(causes, effects, strict=True)])
        assert row.tolist() == pytest.approx(expected, abs=1e-15)


def test_noisy_max_preserves_small_leak_probabilities(tmp_path):
    graph = tg.read(write_edited_sample(tmp_path, "gates.xdsl", "0.01 0.09 0.9", "1e-30 1e-20 1"))
    assert graph.get_table("Damage").loc["none", "no"].tolist() == [1e-30, 1e-20, 1]


@pytest.mark.parametrize(
    ("name", "old_text", "new_text", "line", "cause"),
    [
        ("garden.bif", "default 0.7, 0.3;", "", 24, "lacks the row for Soil=clay, Shade=yes"),
        ("garden.bif", "(clay, no)", "(sand, no)", 28, "Soil=sand, Shade=no twice"),
        ("garden.bif", "(clay, no)", "(clai, no)", 25, "Did you mean 'clay'"),
        ("garden.bif", "(clay, no)", "(clay)", 25, "each of its 2 parents"),
        ("garden.bif", "0.9, 0.1;", "0.9, 0.1", 26, "';' missing"),
        ("garden.bif", "0.55, 0.45;", "0.55, 0.45", 25, "does not end in ';'"),
        ("garden.bif", "0.9, 0.1;", "0,9, 0,1;", 26, "decimal commas"),
        ("garden.bif", "0.4, 0.6", "0.4, 0_6", 29, "Expected a number, not '0_6'"),
        ("garden.bif", "0.4, 0.6", "-0.4, 1.4", 29, "not negative"),
        ("garden.bif", "0.4, 0.6", "nan, 1", 29, "finite"),
        ("garden.bif", "0.4, 0.6", "0.4, 0.7", 29, "sums to 1.1.*normalize=True"),
        ("garden.bif", "0.4, 0.6", "0, 0", 29, "row of zeros"),
        ("garden.bif", "(clay, no)", "property a\n(clay, no)", 25, "does not end in ';'"),
        ("garden.bif", "(clay, no)", "property function max; (clay, no)", 25, "noisy gate"),
        ("garden.bif", "[ 3 ]", "[ 4 ]", 5, "declares 4 states, but lists 3"),
        ("garden.bif", "discrete [ 3 ] { sand, loam, clay }", "continuous", 5, "is continuous"),
        ("garden.bif", "variable Shade", "variable Soil", 10, "declared twice"),
        ("garden.bif", "( Shade )", "( Soil )", 21, "second table"),
        ("garden.bif", "( Shade )", "( Shade | Sprout )", 21, "cycle: Shade → Sprout → Shade"),
        ("garden.bif", "( Shade )", "( Shade | Shade )", 21, "lists a variable twice"),
        ("garden.bif", "( Shade )", "( Shades )", 21, "No variable 'Shades'"),
        ("garden.bif", "probability ( Shade )", "network x", 10, "'Shade' has no table"),
        ("garden.bif", "wall */", "wall", 10, "Unterminated"),
        ("garden.net", "discrete node", "continuous node", 12, "continuous node"),
        ("garden.net", "discrete node", "decision", 12, "influence diagram"),
        ("garden.net", "data = (0.65 0.35);", "", 27, "'Shade' has no table"),
        ("garden.net", "data = (0.65 0.35)", "model_data = (A == 1)", 27, "only an expression"),
        ("garden.net", "(0.65 0.35);", "(0.65 0.35)", 29, "does not end in ';'"),
        ("garden.net", "| Soil Shade", "| Shade Soil", 34, "parents in another order"),
        ("garden.net", "(0.7 0.3)))", "(0.7 0.3))", 34, "do not match"),
        ("garden.net", " (0.7 0.3)", "", 34, "needs 12 values"),
        ("garden.net", "(0.65 0.35)", "(0,65 0,35)", 29, "decimal point"),
        ("garden.xmlbif", '"nature">\n  <NAME>', '"utility">\n  <NAME>', 9, "influence diagram"),
        ("garden.xmlbif", "0.7 0.3<", "0.7<", 27, "needs 12 values"),
        ("garden.xmlbif", "<TABLE>0.65 0.35</TABLE>", "", 24, "has no table"),
        ("garden.xmlbif", "<GIVEN>Soil</GIVEN>", "<GIVN>Soil</GIVN>", 26, "not <givn>"),
        ("garden.xmlbif", "</BIF>", "", 31, "not well-formed"),
        ("garden.xmlbif", "]>", '<!ENTITY a "b">]>', 5, "entity 'a' is not expanded"),
        ("garden.xmlbif", "]>", '<!ENTITY a SYSTEM "a.txt">]>', 5, "entity 'a' is not expanded"),
        ("garden.xmlbif", "UTF-8", "klingon", 1, "encoding"),
        ("garden.xdsl", "</nodes>", '<equation id="E"/></nodes>', 17, "continuous"),
        ("garden.xdsl", "</nodes>", '<noisyadder id="E"/></nodes>', 17, "<noisyadder>"),
        ("garden.xdsl", "</nodes>", "</nodes><dynamic/>", 17, "dynamic network"),
        ("garden.xdsl", "<probabilities>0.65 0.35</probabilities>", "", 8, "has no table"),
        ("garden.xdsl", '"hand"', '"aGrUM 3.3.1"', 12, "reverse of GeNIe's order"),
        ("gates.xdsl", "2 0 1 0 1", "2 0 0 0 1", 13, "each parent's states once"),
        ("gates.xdsl", "0.6 0.3 0.1", "0.6 0.3 0.3", 17, "sums to 1.2.*normalize=True"),
        ("gates.xdsl", "no no yes", "no no maybe", 11, "no state 'maybe'"),
        (UAI, "0.7 0.3", '0.7 0.3\n# variable 2 {"name"', 17, "Invalid JSON in '# variable 2'"),
        (UAI, "0.7 0.3", '0.7 0.3\n# variable 2 {"name": "A"}', 17, "missing key 'states'"),
        (UAI, "BAYES", "BAYS", 1, "MARKOV or BAYES"),
        (UAI, "3 0 1 2", "3 0 1 3", 7, "no variable 3"),
        (UAI, "3\n1 0", "2", 4, "table is missing"),
        (UAI, "12\n", "11\n", 15, "needs 12 values"),
        (UAI, " 0.7 0.3", "", 16, "truncated"),
        (UAI, "0.7 0.3", "0.7 0.3\n5", 17, "nothing after the last table"),
        (UAI, "0.65 0.35", "0.65\nx", 14, "Expected a number"),
        (UAI, "1 0\n", "1 0   # Soil\n", 7, "from pyAgrum"),
    ],
)
def test_errors_include_file_line_and_cause(tmp_path, name, old_text, new_text, line, cause):
    with pytest.raises(tg.FormatError, match=f"^{name}, line {line}: .*{cause}"):
        tg.read(write_edited_sample(tmp_path, name, old_text, new_text))


def test_rounded_rows_are_scaled_with_one_warning_and_others_on_request():
    with pytest.warns(tg.ModelWarning, match="rounded_thirds.bif, line 10.*normalised") as caught:
        tg.read(DATA / "cases/rounded_thirds.bif")
    assert len(caught) == 1
    with pytest.raises(tg.FormatError, match=r"Rise.*Yeast=no.*transposed.*normalize=True"):
        tg.read(DATA / "cases/transposed_cpd.bif")
    graph = tg.read(DATA / "cases/transposed_cpd.bif", normalize=True)
    assert graph.get_factor("Rise").values == pytest.approx([9 / 11, 2 / 11, 1 / 9, 8 / 9])


def test_observed_property_emits_a_warning_and_sets_no_evidence(tmp_path):
    path = write_edited_sample(tmp_path, "garden.bif", "label = Kind of soil", "observed loam")
    with pytest.warns(tg.ModelWarning, match="add_evidence\\('Soil', 'loam'\\)"):
        assert tg.read(path).get_evidence() == {}


def test_bayes_tables_that_are_not_distributions_are_plain_factors(tmp_path):
    path = write_edited_sample(tmp_path, UAI, "0.65 0.35", "3 1")
    with pytest.warns(tg.ModelWarning, match="line 13: .*plain factors"):
        graph = tg.read(path)
    assert [factor.is_cpd for factor in graph.factors()] == [True, False, True]
    assert graph.log_partition() == pytest.approx(np.log(4))
    assert tg.read(path, normalize=True).get_factor("1").values == [0.75, 0.25]


def test_bayes_scopes_that_are_not_a_network_are_plain_factors(tmp_path):
    with pytest.warns(tg.ModelWarning, match="not those of a Bayesian network"):
        graph = tg.read(write_edited_sample(tmp_path, UAI, "1 1\n", "1 2\n"))
    assert not any(factor.is_cpd for factor in graph.factors())


def test_a_uai_constant_scales_the_partition_function(tmp_path):
    (tmp_path / "a.uai").write_text("MARKOV 1 2 2  1 0  0  2 1 3  1 5")
    assert tg.read(tmp_path / "a.uai").log_partition() == pytest.approx(np.log(20))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0", {}),
        ("1\n0\n", {}),
        ("1 2 1", {"2": "1"}),
        ("1\n1 0\n", {"1": "0"}),
        ("2\n0 2\n2 1\n", {"0": "2", "2": "1"}),
        ("1\n2 0 2 2 1\n", {"0": "2", "2": "1"}),
        ("1\n2\n0 2\n2 1\n", {"0": "2", "2": "1"}),
        ("2\n0\n1 2 1\n", "2 sets of evidence"),
        ("1 2 2", "no state 2"),
        ("2 2 0 2 1", "two states"),
        ("2 0 1 2", "truncated"),
        ("1 0", "truncated"),
        (" ", "truncated"),
    ],
)
def test_evid_layouts_are_parsed_or_rejected(tmp_path, text, expected):
    (evidence := tmp_path / "a.evid").write_text(text)
    if isinstance(expected, dict):
        assert tg.read(DATA / "cases" / UAI, evidence=evidence).get_evidence() == expected
    else:
        with pytest.raises(tg.FormatError, match=f"^a.evid, line .*{expected}"):
            tg.read(DATA / "cases" / UAI, evidence=evidence)


def test_unknown_suffix_and_evidence_without_uai_are_rejected():
    with pytest.raises(tg.FormatError, match=r"'\.bif'.*read_table"):
        tg.read(SAMPLES / "sprout.csv")
    with pytest.raises(tg.FormatError, match=r"\.uai model"):
        tg.read(SAMPLES / "garden.bif", evidence="a.evid")


def test_importing_the_package_loads_no_optional_or_slow_library():
    libraries = {"pgmpy", "pyagrum", "openpyxl", "chardet"}
    code = f"import sys, tonggraph_nb; print(sorted({libraries} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
