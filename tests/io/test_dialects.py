"""Model files as other programs write them, and writes that must not lose content."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals
from tests.support.samples import SAMPLES, build_garden, summarize_graph
from tonggraph_nb.io.files import WRITABLE_FORMATS

BAYES = "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.3 0.7\n4\n0.9 0.1 0.2 0.8"
MARKOV = BAYES.replace("BAYES", "MARKOV")
UAI_MARGINALS = {("0", "0"): 0.3, ("0", "1"): 0.7, ("1", "0"): 0.41, ("1", "1"): 0.59}
NET_NODE = 'node A { states = ("a" "b"); } potential (A) { data = (0.3 0.7); }'


@pytest.fixture
def read_text(tmp_path):
    def read_file(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tg.read(tmp_path / name, **options)

    return read_file


@pytest.mark.parametrize(
    "states",
    [
        ("[0,2]", "(2,5]"),
        ("[-Inf,1e+03)", "[1e+03,Inf)"),
        ("(0.0, 2.5]", "(2.5, 5.0]"),
        ("(0,2)", "(2,5)"),
        ("[0,2[", "]2,5]"),
        ("none", "(2,5]"),
        ("not measured", "high (2,5]"),
    ],
)
def test_bif_states_can_be_unquoted_intervals(read_text, states):
    first, second = states
    graph = read_text(
        "a.bif",
        f"""variable A {{ type discrete [ 2 ] {{ {first}, {second} }}; }}
        variable B {{ type discrete [ 2 ] {{ {first}, "b, quoted" }}; }}
        variable C {{ type discrete [ 2 ] {{ no, yes }}; }}
        probability ( A ) {{ table 0.25, 0.75; }}
        probability ( B | A ) {{ ({second}) 0.9, 0.1; ({first}) 0.4, 0.6; }}
        probability ( C | B, A ) {{
          ({first}, {second}) 0.2, 0.8; ("b, quoted", {first}) 0.5, 0.5; default 1, 0;
        }}""",
    )
    assert graph.get_variable("A").states == states
    assert enumerate_marginals(graph)["C", "yes"] == pytest.approx(
        0.75 * 0.9 * 0.8 + 0.25 * 0.6 * 0.5
    )


@pytest.mark.parametrize("name", ["garden.xmlbif", "garden_v02.xml", "garden.xdsl"])
@pytest.mark.parametrize("prefix", ["\n ", "\ufeff\r\n", "<!-- licence -->\n", "\ufeff"])
def test_xml_declaration_can_follow_whitespace_and_comments(read_text, name, prefix):
    assert summarize_graph(
        read_text(name, prefix + (SAMPLES / name).read_text())
    ) == summarize_graph(build_garden())


def test_xmlbif_root_can_be_network(read_text):
    text = (SAMPLES / "garden.xmlbif").read_text()
    network = text[text.index("<NETWORK>") : text.index("</BIF>")]
    assert summarize_graph(read_text("a.xml", network)) == summarize_graph(build_garden())


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ("<intervals>0 10 20</intervals>", ("0 - 10", "10 - 20")),
        ("<pointvalues>1.5 4</pointvalues>", ("1.5", "4")),
        ("", ("0", "1")),
    ],
)
def test_xdsl_states_without_ids_are_named_by_value(read_text, element, expected):
    node = f'<cpt id="A"><state/><state/>{element}<probabilities>0.3 0.7</probabilities></cpt>'
    graph = read_text("a.xdsl", f"<smile><nodes>{node}</nodes></smile>")
    assert graph.get_variable("A").states == expected


def test_net_reads_one_class_and_rejects_several(read_text):
    text = f"class first {{ inputs = (); {NET_NODE} }}\n"
    assert enumerate_marginals(read_text("a.oobn", text))["A", "b"] == pytest.approx(0.7)
    with pytest.raises(tg.FormatError, match=r"line 2: .*several classes \('first', 'second'\)"):
        read_text("a.net", text + text.replace("first", "second"))
    with pytest.raises(tg.FormatError, match="instance of another class"):
        read_text("a.net", f"class c {{ {NET_NODE} instance i : other (x = A; y = z) {{ }} }}")


@pytest.mark.parametrize("comment", ["c a comment", "c", "// a comment", "# a comment"])
def test_uai_comments_are_skipped(read_text, comment):
    text = f"{comment}\n" + BAYES.replace("\n4\n", f"\n{comment}\n4\n")
    assert enumerate_marginals(read_text("a.uai", text)) == pytest.approx(UAI_MARGINALS)


@pytest.mark.parametrize("model", [BAYES, MARKOV])
@pytest.mark.parametrize("trailer", ["0", "1 0 1", "1\n1 0 1", "2 1 0", "0\n2 0 1\n0\n2 1 1"])
def test_uai_evidence_and_index_lists_after_the_last_table_are_ignored(read_text, model, trailer):
    with pytest.warns(tg.ModelWarning, match="line 11: Ignored .* after the last table"):
        graph = read_text("a.uai", f"{model}\n{trailer}\n")
    assert enumerate_marginals(graph) == pytest.approx(UAI_MARGINALS)


@pytest.mark.parametrize("trailer", [" 0", "\n0.5", "\n2\n0.5 0.5", "\n4\n1 0 0 1"])
def test_uai_table_values_after_the_last_table_are_rejected(read_text, trailer):
    with pytest.raises(tg.FormatError, match="too many values, or a table has no scope"):
        read_text("a.uai", MARKOV + trailer)


@pytest.mark.parametrize("normalize", [False, True])
def test_uai_cpd_with_the_child_slowest_is_rejected(read_text, normalize):
    with pytest.raises(tg.FormatError, match=r"line 10: .*child varies slowest"):
        read_text("a.uai", BAYES.replace("0.1 0.2", "0.2 0.1"), normalize=normalize)


@pytest.mark.parametrize("suffix", WRITABLE_FORMATS)
@pytest.mark.parametrize("label", [" a  b ", "a ", "\u00a0a", '"a"', '" a "', ' "a"', " = a"])
def test_round_trip_preserves_outer_spaces(tmp_path, suffix, label):
    graph = tg.Graph()
    states = ("a", "b") if suffix == ".xmlbif" else (" a", "a ")
    graph.add_variable(name="A", states=states, label=label)
    if suffix == ".bif" and '"' in label:
        with pytest.raises(tg.FormatError, match="cannot represent"):
            tg.write(graph, tmp_path / "a.bif")
        return
    graph.add_cpd("A", [], [0.3, 0.7])
    tg.write(graph, tmp_path / f"a{suffix}")
    variable = tg.read(tmp_path / f"a{suffix}").get_variable("A")
    assert (variable.states, variable.label) == (states, label)


def test_uai_round_trip_preserves_a_prior_multiplied_with_a_cpd(tmp_path):
    graph = tg.Graph()
    graph.add_variable(name="A", prior=[0.2, 0.8])
    graph.add_cpd("A", [], [0.6, 0.4], keep_prior=True)
    with pytest.warns(tg.ModelWarning, match="MARKOV"):
        tg.write(graph, tmp_path / "a.uai")
    assert enumerate_marginals(tg.read(tmp_path / "a.uai"))["A", "true"] == pytest.approx(
        0.32 / 0.44
    )


@pytest.mark.parametrize(
    "name", ["a.uai", "sub/../a.uai", "A.UAI", "link.evid", "other.bif", "model.txt", "store"]
)
def test_evidence_path_cannot_replace_other_content(tmp_path, name):
    (tmp_path / "sub").mkdir()
    (tmp_path / "link.evid").symlink_to("a.uai")
    (tmp_path / "model.txt").write_text(BAYES)
    tg.write(graph := build_garden(), tmp_path / "other.bif")
    tg.Graph(tmp_path / "store").close()
    expected = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    with pytest.raises(tg.FormatError, match=r"^evidence=.*Pass another path"):
        tg.write(graph, tmp_path / "a.uai", evidence=tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == expected


@pytest.mark.parametrize("previous", ["", "1 0 2\n"])
def test_evidence_path_replaces_earlier_evidence(tmp_path, previous):
    (path := tmp_path / "a.txt").write_text(previous)
    (graph := build_garden()).add_evidence("Sprout", "yes")
    tg.write(graph, tmp_path / "a.uai", evidence=path)
    assert path.read_text() == "1 2 1\n"


def test_net_states_can_be_unquoted_intervals(read_text):
    graph = read_text("a.net", NET_NODE.replace('"a" "b"', "[-1;0.5[ [0.5;1] "))
    assert enumerate_marginals(graph) == pytest.approx(
        {("A", "[-1;0.5["): 0.3, ("A", "[0.5;1]"): 0.7}
    )


def test_text_cannot_replace_the_graphs_own_database(tmp_path):
    with tg.Graph(tmp_path / "a.db") as graph:
        graph.add_variable(name="A")
        (tmp_path / "link.bif").symlink_to("a.db")
        with pytest.raises(tg.FormatError, match="own SQLite file"):
            tg.write(graph, tmp_path / "link.bif")
    assert [variable.name for variable in tg.read(tmp_path / "a.db").variables()] == ["A"]


def test_tonggraph_prior_multiplies_the_cpd_of_its_variable(tmp_path):
    path = shutil.copyfile(SAMPLES / "greenhouse.db", tmp_path / "a.db")
    graph = tg.read(path)
    child = graph.get_variable(next(f.variables[0] for f in graph.factors() if f.is_cpd))
    assert child.prior is None or len(set(child.prior)) == 1
    prior = {state: index + 1 for index, state in enumerate(child.states)}
    payload = "\n".join(f"{state}\tfloat\t{weight}" for state, weight in prior.items())
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE variables SET prior = ? WHERE id = ?", (payload, child.id))
    weights = np.array(
        [enumerate_marginals(graph, {})[child.name, state] * prior[state] for state in prior]
    )
    actual = enumerate_marginals(tg.read(path), {})
    assert [actual[child.name, state] for state in prior] == pytest.approx(weights / weights.sum())
