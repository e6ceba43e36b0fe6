"""Tables to and from DataFrames, CSV files and workbooks, and evidence from a Series."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings

import tonggraph_nb as tg
from tests.support.samples import SAMPLES, build_garden, summarize_graph
from tests.support.strategies import EDGE_CASE_NAMES, bayesian_networks

CSV_TEXT = (SAMPLES / "sprout.csv").read_text()
HEADER, *ROWS = CSV_TEXT.splitlines()
EXPECTED_VALUES = build_garden().get_factor("Sprout").values
WIDE = build_garden().get_table("Sprout")
LONG = build_garden().get_table("Sprout", long=True)


def build_uniform_garden():
    graph = build_garden()
    graph.set_table("Sprout", np.full(12, 0.5))
    return graph


def read_csv_values(directory, content, graph=None, factor="Sprout"):
    graph = graph or build_uniform_garden()
    (directory / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    tg.read_table(graph, factor, directory / "a.csv")
    return graph.get_factor(factor).values


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        worksheet = workbook.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    workbook.save(path)
    return path


def build_unary_graph(*states):
    graph = tg.Graph()
    graph.add_variable(name="Code", states=states)
    graph.add_factor_table(["Code"], np.ones(len(states)))
    return graph


FRAMES = {
    "wide": WIDE,
    "shuffled": WIDE.iloc[::-1, ::-1].swaplevel(),
    "labels in columns": WIDE.reset_index(),
    "unnamed levels": WIDE.swaplevel().rename_axis([None, None]),
    "transposed": WIDE.T,
    "long": LONG.sample(frac=1, random_state=0).iloc[:, ::-1],
    "long series": LONG.set_index(["Sprout", "Shade", "Soil"])["probability"].rename(None),
    "pivoted on a parent": LONG.pivot(index=["Sprout", "Shade"], columns="Soil")["probability"],
    "through read_csv": pd.read_csv(io.StringIO(WIDE.reset_index().to_csv())),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_frames_are_matched_by_label(frame):
    graph = build_uniform_garden()
    graph.set_table("Sprout", frame)
    assert graph.get_factor("Sprout").values == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (WIDE.iloc[1:], "lacks the row for Soil=sand, Shade=no"),
        (pd.concat([LONG, LONG.iloc[:1]]), "row 13: .*Soil=sand, Shade=no, Sprout=no twice"),
        (WIDE.rename(index={"clay": "silt"}), "row 5: 'Soil' has no state 'silt'"),
        (WIDE.rename_axis(["Soil", "Sun"]), "Expected the headings 'Soil', 'Shade'"),
        (pd.DataFrame(WIDE.to_numpy()), "Expected the headings"),
        (WIDE.stack().rename_axis([None] * 3), "not clear which labels .*'Shade', 'Sprout'"),
        (WIDE.where(WIDE != 0.55), "row 5: A value is blank"),
    ],
)
def test_mismatched_frames_are_rejected(frame, cause):
    with pytest.raises(tg.ModelError, match=rf"P\(Sprout \| Soil, Shade\).*{cause}"):
        build_garden().set_table("Sprout", frame)


def test_a_transposed_frame_with_unnamed_rows_is_rejected():
    graph = build_garden()
    frame = pd.DataFrame([[1, 2], [3, 4]], ["no", "yes"], pd.Index(["no", "yes"], name="Shade"))
    with pytest.raises(tg.ModelError, match="transposed"):
        graph.add_factor_table(["Shade", "Sprout"], frame)


def test_series_labels_converted_by_pandas_are_matched():
    graph = build_unary_graph("None", "01", "TRUE")
    graph.set_table(0, pd.Series({True: 3.0, 1.5: 2.0, np.nan: 1.0}).rename({1.5: "1"}))
    assert graph.get_factor(0).values == [1, 2, 3]


SHEETS = {
    "clean": CSV_TEXT,
    "semicolons and decimal commas": CSV_TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CSV_TEXT.replace("0.55", '"0,55"'),
    "tabs": CSV_TEXT.replace(",", "\t"),
    "percentages": CSV_TEXT.replace("0.55", "55%").replace("0.45", "45.0 %"),
    "BOM and CRLF": CSV_TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CSV_TEXT.replace(",", "\t").encode("utf-16"),
    "spaces and case": CSV_TEXT.upper().replace(",", " ,\u00a0"),
    "blank rows and columns": "".join(f",{line},,\n,,,\n\n" for line in CSV_TEXT.splitlines()),
    "title and note": f"sep=,\nSprout, by soil; 2024\n\n{CSV_TEXT}\nSource: the allotment\n",
    "labels typed once": CSV_TEXT.replace("sand,yes", ",yes").replace("clay,yes", ",yes"),
    "units and a total row": "\n".join([HEADER, ",,(prob.),(prob.)", *ROWS, "Total,,3.1,2.9"]),
    "fractions": CSV_TEXT.replace("0.55", "11/20"),
    "rows reversed": "\n".join([HEADER, *ROWS[::-1]]),
    "headed name=state": CSV_TEXT.replace("Shade,no,yes", "Shade,Sprout=no,Sprout = yes"),
    "long with row numbers": LONG.to_csv(),
    "remarks and totals": WIDE.assign(Remarks="checked", Total=1).to_csv(),
    "long with remarks": LONG.assign(Source="a guess").rename(columns={"Sprout": "State"}).to_csv(),
}


@pytest.mark.parametrize("content", SHEETS.values(), ids=SHEETS)
def test_csv_dialects_and_layouts_are_parsed(tmp_path, content):
    assert read_csv_values(tmp_path, content) == EXPECTED_VALUES


def test_cp1252_file_with_na_boolean_and_numeric_labels(tmp_path):
    graph = build_unary_graph("None", "NA", "TRUE", "01", "grès", "1,5")
    text = "Code;weight\nGRÈS;5\n1;4\nTrue;3\nNA;2\nNone;1\n1.50;6\n"
    assert read_csv_values(tmp_path, text.encode("cp1252"), graph, 0) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("clay,yes,0.7,0.3\n", "", ", line 1: The table lacks the row for Soil=clay, Shade=yes"),
        ("clay,yes", "clay,no", ", line 7: .*twice"),
        ("loam,no", "lome,no", ", line 4: .*Did you mean 'loam'"),
        ("0.55,0.45", "0,55,0,45", ", line 6: .*decimal comma"),
        ("0.55,", ",", ", line 6: A value is blank"),
        ("0.55", "#DIV/0!", ", line 6: Expected a number"),
        ("0.55", "-0.55", ", line 6: .*not negative"),
        ("Shade,no", "Shade,maybe", ", line 1: Expected the headings.*Found .*'maybe'"),
        ("0.55,0.45", "55,45", ": .*Soil=clay, Shade=no sums to 100.*percentages"),
    ],
)
def test_invalid_sheets_leave_the_graph_unchanged(tmp_path, old, new, cause):
    graph = build_garden()
    with pytest.raises(tg.FormatError, match=f"^a.csv{cause}"):
        read_csv_values(tmp_path, CSV_TEXT.replace(old, new), graph)
    assert summarize_graph(graph) == summarize_graph(build_garden())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1.234,5", [1.234, 5]),
        ("a;b\n1,234;0,5", [1.234, 0.5]),
        ('a,b\n"1,234",5', None),
        ("a;b\n1.234;5", None),
        ("a;b\n1.234;0,5", None),
    ],
)
def test_ambiguous_thousands_separators_are_rejected(tmp_path, text, expected):
    if expected:
        assert read_csv_values(tmp_path, text, build_unary_graph("a", "b"), 0) == expected
    else:
        with pytest.raises(tg.FormatError, match=r"line 2: .*could be 1234"):
            read_csv_values(tmp_path, text, build_unary_graph("a", "b"), 0)


def test_a_column_for_an_unknown_state_is_rejected(tmp_path):
    with pytest.raises(tg.FormatError, match="line 2: The column 'c' has numbers"):
        read_csv_values(tmp_path, "a,b,c\n1,2,3", build_unary_graph("a", "b"), 0)


def test_set_table_accepts_a_posterior():
    graph = build_garden()
    posterior = graph.query(["Soil"], {"Sprout": "yes"}).loc["Soil"]
    for values in (posterior, posterior["probability"].rename_axis("kind")):
        graph.set_table("Soil", values)
        assert graph.get_factor("Soil").values == pytest.approx(posterior["probability"].tolist())


def test_an_ambiguous_label_is_rejected(tmp_path):
    with pytest.raises(tg.FormatError, match="any of the states 'low', 'LOW'"):
        read_csv_values(tmp_path, "Code,weight\nLow,1\nLOW,2", build_unary_graph("low", "LOW"), 0)


@pytest.mark.slow
@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", "frame"])
@settings(max_examples=25)
@given(graph=bayesian_networks())
def test_round_trip(tmp_path, suffix, long, graph):
    before = summarize_graph(graph)
    factor = max(graph.factors(), key=lambda factor: len(factor.variables))
    if suffix == "frame":
        graph.set_table(factor.id, graph.get_table(factor.id, long=long))
    elif suffix == ".csv" or not any("\uffff" in (v.name, *v.states) for v in graph.variables()):
        tg.write_table(graph, factor.id, tmp_path / f"a{suffix}", long=long)
        graph.set_table(factor.id, np.full(factor.table.size, 1 / len(factor.table)))
        tg.read_table(graph, factor.id, tmp_path / f"a{suffix}")
    assert summarize_graph(graph) == before


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.XLSX"])
def test_edge_case_labels_round_trip(tmp_path, name, long):
    source, target = build_unary_graph(*EDGE_CASE_NAMES), build_unary_graph(*EDGE_CASE_NAMES)
    source.set_table(0, np.arange(len(EDGE_CASE_NAMES)) / 7)
    tg.write_table(source, 0, tmp_path / name, long=long)
    tg.read_table(target, 0, tmp_path / name)
    assert summarize_graph(target) == summarize_graph(source)


def test_formula_like_labels_are_written_as_text(tmp_path):
    graph = build_unary_graph("=1+1", "@x", "-1", "#N/A")
    tg.write_table(graph, 0, tmp_path / "a.xlsx")
    tg.write_table(graph, 0, tmp_path / "a.csv")
    header = openpyxl.load_workbook(tmp_path / "a.xlsx").active[1]
    assert [(cell.value, cell.data_type) for cell in header][::3] == [("=1+1", "s"), ("#N/A", "s")]
    assert (tmp_path / "a.csv").read_text("utf-8-sig").startswith('''"'=1+1","'@x","-1"''')


def test_workbook_with_merged_cells_creates_a_cpd(tmp_path):
    WIDE.to_excel(tmp_path / "a.xlsx", startrow=3, startcol=2)
    graph = build_garden()
    graph.remove_factor("Sprout")
    tg.read_table(graph, "Sprout", tmp_path / "a.xlsx", parents=["Soil", "Shade"])
    assert graph.get_factor("Sprout").values == EXPECTED_VALUES


def test_typed_cells_and_worksheet_selection(tmp_path):
    graph = build_unary_graph("01", "TRUE")
    path = write_workbook(tmp_path / "a.xlsx", Notes=[["hi"]], Old=[[True, 1], [2, "50%"]])
    tg.read_table(graph, 0, path)
    assert graph.get_factor(0).values == [0.5, 2]
    write_workbook(
        path, Old=[[True, 1], [2, 1]], New=[[1, True], [3, 4]], Bad=[[1, True], [3, "=1+1"]]
    )
    with pytest.raises(tg.FormatError, match=r"'Old', 'New', 'Bad'.*sheet="):
        tg.read_table(graph, 0, path)
    with pytest.raises(tg.FormatError, match=r"sheet 'Bad', row 2: '=1\+1' is a formula"):
        tg.read_table(graph, 0, path, sheet="Bad")
    tg.read_table(graph, 0, path, sheet="new")
    assert graph.get_factor(0).values == [3, 4]


def test_evidence_from_a_row_of_data():
    graph = build_garden()
    graph.add_variable(name="Bed", states=["01", "02"])
    data = pd.read_csv(io.StringIO("Soil,Shade,Sprout,Bed\n,No ,yes,02\nsand,no,no,\n"))
    expected = graph.query(evidence={"Shade": "no", "Sprout": "yes", "Bed": "02"})
    pd.testing.assert_frame_equal(graph.query(evidence=data.iloc[0]), expected)
    graph.rename_state("Soil", "clay", "None")
    with pytest.raises(tg.ModelError, match="keep_default_na=False"):
        graph.query(evidence=data.iloc[0])


def test_pgmpy_transposed_layout_is_parsed(tmp_path):
    soils, shades = zip(*WIDE.index, strict=True)
    rows = [
        ["Soil", *(f"Soil({state})" for state in soils)],
        ["Shade", *(f"Shade({state})" for state in shades)],
        *([f"Sprout({state})", *map(str, WIDE[state])] for state in WIDE),
    ]
    text = "\n".join(map(",".join, rows))
    assert read_csv_values(tmp_path, f"A title\n\n{text}") == EXPECTED_VALUES
    with pytest.raises(tg.FormatError, match="column 6: Expected a number"):
        read_csv_values(tmp_path, text.replace("0.55", "x"))
    assert read_csv_values(
        tmp_path, "Code(b),1/4\nCode(a),3/4", build_unary_graph("a", "b"), 0
    ) == [0.75, 0.25]


def test_outer_spaces_distinguish_states(tmp_path):
    graph = build_unary_graph("a", " a", "a ", "b, c")
    assert read_csv_values(tmp_path, ' a,a ,a, "b, c"\n2,3,1, 4', graph, 0) == [1, 2, 3, 4]
    for name in ("b.csv", "b.xlsx"):
        tg.write_table(graph, 0, tmp_path / name)
        target = build_unary_graph("b, c", "a ", " a", "a")
        tg.read_table(target, 0, tmp_path / name)
        assert target.get_factor(0).values == [4, 3, 2, 1]


def test_explicit_encoding(tmp_path):
    graph, path = build_unary_graph("да", "нет"), tmp_path / "a.csv"
    tg.write_table(graph, 0, path, encoding="koi8-r")
    with pytest.raises(tg.FormatError, match="encoding='ascii'"):
        tg.write_table(graph, 0, path, encoding="ascii")
    assert path.read_text("koi8-r").startswith('"да","нет"')
    graph.set_table(0, [2, 3])
    tg.read_table(graph, 0, path, encoding="koi8-r")
    assert graph.get_factor(0).values == [1, 1]


def read_parts(path):
    with zipfile.ZipFile(path) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def test_writing_keeps_the_other_parts_of_a_workbook(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Notes=[["total", "=1+1"]])
    before, graph = read_parts(path), build_garden()
    for factor in ("Sprout", "Soil", "Sprout"):
        tg.write_table(graph, factor, path)
    after = read_parts(path)
    changed = {part for part in before if before[part] != after[part]}
    assert changed == {"[Content_Types].xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"}
    assert openpyxl.load_workbook(path).sheetnames == ["Sheet", "Notes", "Sprout", "Soil"]
    tg.read_table(target := build_uniform_garden(), "Sprout", path)
    assert target.get_factor("Sprout").values == EXPECTED_VALUES
    graph.set_parents("Sprout", ["Shade"])
    tg.write_table(graph, "Sprout", path)
    assert openpyxl.load_workbook(path)["Sprout"].max_row == 3


@pytest.mark.parametrize(
    "rows",
    [
        [["Field notes"]],
        [["a", "b"], [1, 2], ["Source: a survey"]],
        [["a", "b", "Remarks"], [1, 2, "checked"]],
        [["a", "b"], [1, "=A2"]],
    ],
)
def test_a_sheet_with_other_content_is_not_replaced(tmp_path, rows):
    path = write_workbook(tmp_path / "a.xlsx", Data=rows, Plain=[["b", "a"], [5, 6]])
    before, graph = path.read_bytes(), build_unary_graph("a", "b")
    with pytest.raises(tg.FormatError, match="'Data' has content other than this table"):
        tg.write_table(graph, 0, path, sheet="data")
    assert path.read_bytes() == before
    tg.write_table(graph, 0, path, sheet="Plain")
    assert list(openpyxl.load_workbook(path)["Plain"].values) == [("a", "b"), (1, 1)]


def test_similar_names_get_separate_sheets(tmp_path):
    graph, path, names = tg.Graph(), tmp_path / "a.xlsx", ["a", "A", "a/b", "a:b", "x" * 40]
    for index, name in enumerate(names):
        graph.add_variable(name=name)
        graph.add_cpd(name, [], [index / 8, 1 - index / 8])
        tg.write_table(graph, name, path)
        graph.set_table(name, [1, 0])
    for index, name in enumerate(names):
        tg.read_table(graph, name, path)
        assert graph.get_factor(name).values == [index / 8, 1 - index / 8]
