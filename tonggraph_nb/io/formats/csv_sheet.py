"""Read and write one table as delimited text, in the dialects that spreadsheets save."""

import csv
import io
import re
from collections.abc import Iterable

from tonggraph_nb.errors import FormatError
from tonggraph_nb.io import disk
from tonggraph_nb.io.parsing.sheets import (
    NumberedRows,
    Sheet,
    check_cell_count,
    find_headers,
    parse_sheet,
)
from tonggraph_nb.io.parsing.tokens import is_number
from tonggraph_nb.model.records import Floats
from tonggraph_nb.model.table_schema import Row, TableSchema

_DELIMITERS = ",;\t|"
# A spreadsheet evaluates such a cell as a formula, unless it has a leading apostrophe.
_FORMULA = re.compile(r"'*+\s*+[=+\-@]")


def parse_csv(
    data: bytes, file_name: str, schema: TableSchema, encoding: str | None = None
) -> Floats:
    """Parse a table with the first delimiter that yields a header."""
    text = disk.decode(data, file_name, encoding)
    check_cell_count(file_name, max(map(text.count, _DELIMITERS)) + text.count("\n"))
    sheets = [_build_sheet(text, file_name, delimiter) for delimiter in _DELIMITERS]
    return parse_sheet(next(find_headers(file_name, sheets, schema)), schema)


def render_csv(rows: Iterable[Row], encoding: str | None = None) -> bytes:
    """Encode `rows`, by default with a BOM, without which Excel assumes the Windows code page."""
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_escape_formula(cell) for cell in row] for row in rows)
    try:
        return stream.getvalue().encode("utf-8-sig" if encoding is None else encoding)
    except (LookupError, TypeError, UnicodeError) as error:
        raise FormatError(f"The table cannot be written with {encoding=} ({error}).") from None


def _build_sheet(text: str, file_name: str, delimiter: str) -> Sheet:
    # skipinitialspace would also strip unquoted cells, and " a" is not the state "a".
    quoted_cell = rf'(?<![^{delimiter}\n]) *+("(?:[^"]|"")*+")'

    def iterate_rows() -> NumberedRows:
        reader = csv.reader(io.StringIO(re.sub(quoted_cell, r"\1", text)), delimiter=delimiter)
        try:
            for row in reader:
                yield reader.line_num, [_unescape_formula(cell) for cell in row]
        except csv.Error as error:
            raise FormatError(f"{file_name}, line {reader.line_num}: {error}.") from None

    # Locales that delimit with semicolons use the point as a thousands separator.
    decimal_marks = "" if delimiter == ";" else "."
    return Sheet(f"{file_name}, line", iterate_rows, default_decimal_marks=decimal_marks)


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not is_number(cell)
    return f"'{cell}" if is_formula else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
