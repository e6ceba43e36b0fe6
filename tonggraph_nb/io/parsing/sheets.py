"""Locate a table in the rows of a CSV file or worksheet, and report errors by row number.

A sheet may have title rows before its header, and may be transposed. The rows below the header
are matched by label in `model.labeled_tables`, like those of a DataFrame.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from typing import NamedTuple

from tonggraph_nb.errors import FormatError, ModelError
from tonggraph_nb.io import limits
from tonggraph_nb.model.labeled_tables import RowError, TableParser
from tonggraph_nb.model.labels import is_blank, is_blank_row
from tonggraph_nb.model.records import Floats
from tonggraph_nb.model.table_schema import ColumnLayout, Row, TableSchema

# The number of non-blank rows that the header search examines.
MAX_HEADER_SEARCH_ROWS = 50

type NumberedRows = Iterator[tuple[int, Row]]


@dataclass(frozen=True)
class Sheet:
    """A source of rows: a worksheet, or text that is split at one candidate delimiter."""

    location_prefix: str
    """The text before a row number in an error message, such as "a.csv, line"."""
    iterate_rows: Callable[[], NumberedRows]
    title: str = ""
    default_decimal_marks: str = "."
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)
    """By row number and column index."""

    def iterate_nonblank_rows(self) -> NumberedRows:
        return ((number, row) for number, row in self.iterate_rows() if not is_blank_row(row))


class HeaderMatch(NamedTuple):
    sheet: Sheet
    row_number: int
    layout: ColumnLayout


def check_cell_count(file_name: str, cell_count: int) -> None:
    if cell_count > limits.MAX_SHEET_CELLS:
        raise FormatError(f"{file_name} exceeds the limit of {limits.MAX_SHEET_CELLS:,} cells.")


def find_headers(
    file_name: str, sheets: Sequence[Sheet], schema: TableSchema
) -> Iterator[HeaderMatch]:
    """Yield the first header of each sheet that has one, or raise `FormatError` if none does.

    If no sheet has a header row, the first columns are tried, for pgmpy's transposed layout.
    The error cites the row that is most similar to a header.
    """
    best_score, best_location = (-1, 0), file_name
    best_row: Row = ()
    has_match = False
    for sheet in sheets:
        for number, row in islice(sheet.iterate_nonblank_rows(), MAX_HEADER_SEARCH_ROWS):
            if layout := schema.parse_header(row):
                has_match = True
                yield HeaderMatch(sheet, number, layout)
                break
            if (score := (_count_matching_headings(schema, row), len(row))) > best_score:
                best_score, best_location, best_row = (
                    score,
                    f"{sheet.location_prefix} {number}",
                    row,
                )
    for sheet in () if has_match else map(_transpose_sheet, sheets):
        for number, column in islice(sheet.iterate_nonblank_rows(), 1):
            if (layout := schema.parse_header(column)) and not layout.extra_columns:
                has_match = True
                yield HeaderMatch(sheet, number, layout)
    if not has_match:
        raise FormatError(f"{best_location}: {schema.build_header_error(best_row)}")


def parse_sheet(header: HeaderMatch, schema: TableSchema) -> Floats:
    """Parse the rows below `header` into an array with one axis for each variable."""
    sheet = header.sheet
    body = [(number, row) for number, row in sheet.iterate_rows() if number > header.row_number]
    try:
        parser = TableParser(schema, header.layout, [row for _, row in body])
        return parser.parse_table(sheet.default_decimal_marks)
    except ModelError as error:
        number = body[error.row_index][0] if isinstance(error, RowError) else header.row_number
        raise FormatError(f"{sheet.location_prefix} {number}: {error}") from None


def has_only_table(rows: Sequence[Row], schema: TableSchema) -> bool:
    """Test whether the non-blank `rows` are a header and a complete table, with no other cell."""
    header, *body = rows
    if not (layout := schema.parse_header(header)) or layout.extra_columns:
        return False
    try:
        parser = TableParser(schema, layout, body)
        parser.parse_table()
    except ModelError:
        return False
    table_columns = {*layout.value_columns, *parser.label_columns.values()}
    return all(
        not is_blank_row(parser.get_value_cells(row))
        and not parser.is_annotation(row)
        and is_blank_row(cell for column, cell in enumerate(row) if column not in table_columns)
        for row in body
    )


def _count_matching_headings(schema: TableSchema, row: Row) -> int:
    """Count the cells that match a variable's name or a state of the last variable."""
    return sum(
        bool(
            schema.name_matcher.find_candidates(cell)
            or schema.state_matchers[-1].find_candidates(cell)
        )
        for cell in row
        if not is_blank(cell)
    )


def _transpose_sheet(sheet: Sheet) -> Sheet:
    """Return the columns as rows, without titles and notes, which fill only the first column."""
    rows = [row for _, row in sheet.iterate_rows() if not is_blank_row(row[1:])]
    if len(rows) * max(map(len, rows), default=0) > limits.MAX_SHEET_CELLS:
        rows = []

    def iterate_columns() -> NumberedRows:
        return enumerate(zip_longest(*rows, fillvalue=""), 1)

    prefix = f"{sheet.location_prefix.rpartition(' ')[0]} column"
    return replace(sheet, location_prefix=prefix, iterate_rows=iterate_columns)
