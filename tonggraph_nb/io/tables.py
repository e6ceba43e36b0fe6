"""Read and write one CPD or factor as a CSV file or an xlsx worksheet."""

from collections.abc import Sequence
from pathlib import Path

from tonggraph_nb.errors import FormatError
from tonggraph_nb.graph import Graph
from tonggraph_nb.io import disk
from tonggraph_nb.io.files import FilePath
from tonggraph_nb.io.formats.csv_sheet import parse_csv, render_csv
from tonggraph_nb.io.formats.xlsx_sheet import parse_xlsx, update_xlsx
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.sheets import check_cell_count
from tonggraph_nb.model.frames import build_table_rows
from tonggraph_nb.model.inputs import FactorKey
from tonggraph_nb.model.records import FactorTable, VariableKey
from tonggraph_nb.model.table_schema import TableSchema
from tonggraph_nb.model.values import validate_table_shape

_READABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_WRITABLE_SUFFIXES = (".csv", ".xlsx")


def read_table(
    graph: Graph,
    factor: FactorKey,
    path: FilePath,
    *,
    parents: Sequence[VariableKey] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> None:
    """Set a table from a wide or long sheet, matching its rows and columns by label.

    Parameters
    ----------
    graph : Graph
        The graph to edit.
    factor : int or str
        A factor's id, or the name of a CPD's child. With `parents`, a variable's id or name.
    path : str or path-like
        A .csv, .tsv, .txt, .xlsx or .xlsm file.
    parents : sequence of int or str, optional
        Create or replace the CPD of the variable `factor`, with these parents.
    sheet : str, optional
        The worksheet's title. By default, the title that `write_table` uses, or else the only
        worksheet with matching headings.
    encoding : str, optional
        The encoding of a text file; detected by default.

    Raises
    ------
    FormatError
        If the file is not a valid table for these variables. The graph is then unchanged.
    ModelError
        If `factor` or a parent is unknown.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import tonggraph_nb as tg
    >>> g = tg.examples.load("sprinkler")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "rain.csv")
    ...     _ = path.write_text("Cloudy,true,false\\nfalse,10%,90%\\ntrue,3/4,1/4")
    ...     tg.read_table(g, "Rain", path)
    >>> g.get_factor("Rain").values
    [0.9, 0.1, 0.25, 0.75]
    """
    file, suffix = _validate_path(path, _READABLE_SUFFIXES, encoding)
    if parents is None:
        schema, table_name = _build_schema(graph, graph.get_factor(factor))
    else:
        parent_ids = graph.model.variables.find_ids(parents)
        if isinstance(parents, set | frozenset):
            parent_ids = sorted(parent_ids)
        child = graph.get_variable(factor)
        schema = TableSchema([*map(graph.get_variable, parent_ids), child], is_cpd=True)
        table_name = child.name
    validate_table_shape(schema.variables, f"The table of {table_name!r}")
    if suffix.startswith(".xls"):
        table = parse_xlsx(disk.read_bytes(file), file.name, schema, sheet, table_name)
    else:
        table = parse_csv(disk.read_bytes(file), file.name, schema, encoding)
    with SourceLocation(file.name):
        if parents is None:
            graph.set_table(factor, table.ravel())
        else:
            graph.set_cpd(factor, parent_ids, table.ravel())


def write_table(
    graph: Graph,
    factor: FactorKey,
    path: FilePath,
    *,
    long: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
) -> None:
    """Write a table to a CSV file, or to one worksheet of a new or existing workbook.

    Parameters
    ----------
    graph : Graph
        The graph that has the table.
    factor : int or str
        A factor's id, or the name of a CPD's child.
    path : str or path-like
        A .csv or .xlsx file. A workbook's other worksheets are preserved.
    long : bool, default False
        Write one row for each table entry. By default there is one column for each state of the
        CPD's child, or of the factor's last variable.
    sheet : str, optional
        The worksheet's title; by default the child's name, or "Factor 3" for factor id 3.
    encoding : str, optional
        The encoding of a CSV file; by default UTF-8 with a byte order mark.

    Raises
    ------
    FormatError
        If the format cannot hold the table, or the worksheet has other content.
    ModelError
        If `factor` is unknown.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import tonggraph_nb as tg
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "rain.csv")
    ...     tg.write_table(tg.examples.load("sprinkler"), "Rain", path)
    ...     print(path.read_text("utf-8-sig"), end="")
    "Cloudy","false","true"
    "false",0.8,0.2
    "true",0.2,0.8
    """
    file, suffix = _validate_path(path, _WRITABLE_SUFFIXES, encoding)
    if sheet is not None and suffix == ".csv":
        raise FormatError(f"sheet= applies to xlsx workbooks, not to {file.name}.")
    record = graph.get_factor(factor)
    schema, table_name = _build_schema(graph, record)
    arity, entry_count = len(schema.shape), record.table.size
    label_count = entry_count * arity if long else entry_count // schema.shape[-1] * (arity - 1)
    check_cell_count(file.name, entry_count + label_count + schema.shape[-1] + arity)
    rows = build_table_rows(schema.variables, record, long)
    if suffix == ".csv":
        data = render_csv(rows, encoding)
    else:
        existing_data = disk.read_bytes(file) if file.exists() else b""
        data = update_xlsx(existing_data, file.name, schema, rows, sheet, table_name)
    disk.write_all({file: data})


def _build_schema(graph: Graph, factor: FactorTable) -> tuple[TableSchema, str]:
    """Return a factor's schema, and the name from which its worksheet title is derived."""
    variables = [graph.get_variable(variable_id) for variable_id in factor.row_order]
    table_name = variables[-1].name if factor.is_cpd else f"Factor {factor.id}"
    return TableSchema(variables, factor.is_cpd), table_name


def _validate_path(
    path: FilePath, suffixes: tuple[str, ...], encoding: str | None
) -> tuple[Path, str]:
    """Return the expanded path and its format suffix."""
    file = Path(path).expanduser()
    if (suffix := disk.get_format_suffix(file)) not in suffixes:
        raise FormatError(f"{file.name} must end in one of {', '.join(suffixes)}.")
    if encoding is not None and suffix.startswith(".xls"):
        raise FormatError(f"encoding= applies to text files, not to the workbook {file.name}.")
    return file, suffix
