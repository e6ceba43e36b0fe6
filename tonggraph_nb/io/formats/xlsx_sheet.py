"""Read and write one table as a worksheet of an xlsx workbook."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Sequence

from tonggraph_nb.errors import FormatError, format_list, suggest_choices
from tonggraph_nb.io import disk
from tonggraph_nb.io.formats.workbook import WorkbookPackage
from tonggraph_nb.io.parsing.sheets import (
    Sheet,
    check_cell_count,
    find_headers,
    has_only_table,
    parse_sheet,
)
from tonggraph_nb.model.labels import LabelMatcher
from tonggraph_nb.model.records import Floats
from tonggraph_nb.model.table_schema import Row, TableSchema

# Excel's limits for a worksheet and its title.
_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
_MAX_TITLE_LENGTH = 31
_INVALID_TITLE_CHARACTER = re.compile(
    r"[\[\]:*?/\\\x00-\x1f\ufffe\uffff\U00010000-\U0010ffff]|^'|'$"
)


def parse_xlsx(
    data: bytes, file_name: str, schema: TableSchema, title: str | None, table_name: str
) -> Floats:
    """Parse the worksheet `title`; by default that of `table_name`, or the only one that fits."""
    sheets = _load_worksheets(data, file_name)
    if title is not None:
        titles = [sheet.title for sheet in sheets]
        if (index := LabelMatcher(titles).find_index(title)) is None:
            raise FormatError(
                f"{file_name} has no sheet {title!r}. {suggest_choices(str(title), titles)}"
            )
        sheets = [sheets[index]]
    headers = list(find_headers(file_name, sheets, schema))
    default_title = _choose_title(table_name, [sheet.title for sheet in sheets])
    candidates = [header for header in headers if header.sheet.title == default_title] or headers
    if len(candidates) > 1:
        raise FormatError(
            f"In {file_name}, the sheets {format_list(header.sheet.title for header in headers)} "
            "all have matching headings. Choose one with sheet=."
        )
    return parse_sheet(candidates[0], schema)


def update_xlsx(
    data: bytes,
    file_name: str,
    schema: TableSchema,
    rows: Sequence[Row],
    title: str | None,
    table_name: str,
) -> bytes:
    """Return the workbook `data`, empty for a new file, with `rows` as one worksheet."""
    if title is not None and not _is_valid_title(title):
        raise FormatError(
            f"sheet={title!r} is not a worksheet title: use 1 to {_MAX_TITLE_LENGTH} characters, "
            "without [ ] : * ? / \\, emoji or an outer apostrophe."
        )
    if not data:
        return _render_workbook(rows, title or _choose_title(table_name, []))
    sheets, package = _load_worksheets(data, file_name), WorkbookPackage(data, file_name)
    title = title or _choose_title(table_name, list(package.sheet_parts))
    # Excel compares titles case-insensitively.
    existing_titles = {existing.casefold(): existing for existing in package.sheet_parts}
    title = existing_titles.get(title.casefold(), title)
    if title in package.sheet_parts and not any(
        sheet.title == title and _is_replaceable(sheet, package, schema) for sheet in sheets
    ):
        raise FormatError(
            f"In {file_name}, the sheet {title!r} has content other than this table, which would "
            "be lost. Name a new worksheet with sheet=, or write to a new file."
        )
    package.set_sheet(title, _render_worksheet(rows))
    return package.to_bytes()


def _load_worksheets(data: bytes, file_name: str) -> list[Sheet]:
    """Load every worksheet. A formula yields its cached value or, if it has none, its text."""
    import openpyxl

    sheets, cell_count = [], 0
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            disk.check_size(file_name, sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about unsupported styles and extensions
            workbook, cached_workbook = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only)
                for data_only in (False, True)
            )
            for worksheet, cached_worksheet in zip(
                workbook.worksheets, cached_workbook.worksheets, strict=True
            ):
                rows: dict[int, list[object]] = {}
                formulas = {}
                worksheet.reset_dimensions()
                for number, row in enumerate(worksheet.iter_rows(), 1):
                    cell_count += len(row) or 1
                    check_cell_count(file_name, cell_count)
                    if row:
                        rows[number] = ["" if cell.value is None else cell.value for cell in row]
                    for column, cell in enumerate(row):
                        if cell.data_type == "f":
                            formulas[number, column] = str(getattr(cell.value, "text", cell.value))
                cached_worksheet.reset_dimensions()
                for number, row in enumerate(cached_worksheet.iter_rows() if formulas else (), 1):
                    for column, cell in enumerate(row):
                        if (formula := formulas.get((number, column))) is not None:
                            # openpyxl reads a cached empty string as None.
                            fallback = "" if cell.data_type == "str" else formula
                            rows[number][column] = fallback if cell.value is None else cell.value
                prefix = f"{file_name}, sheet {worksheet.title!r}, row"
                sheets.append(
                    Sheet(prefix, rows.items().__iter__, worksheet.title, formulas=formulas)
                )
    except FormatError:
        raise
    except Exception as error:  # openpyxl propagates any exception of its zip and XML readers
        raise FormatError(f"{file_name} is not a readable xlsx workbook ({error}).") from None
    return sheets


def _is_valid_title(title: object) -> bool:
    return (
        isinstance(title, str)
        and 0 < len(title) <= _MAX_TITLE_LENGTH
        and not _INVALID_TITLE_CHARACTER.search(title)
    )


def _choose_title(table_name: str, titles: Sequence[str]) -> str:
    """Return `table_name`, with a checksum if it is invalid or a case variant of a title."""
    has_collision = any(
        title != table_name and title.casefold() == table_name.casefold() for title in titles
    )
    if _is_valid_title(table_name) and not has_collision:
        return table_name
    suffix = f" {zlib.crc32(table_name.encode()):08x}"
    return _INVALID_TITLE_CHARACTER.sub("_", table_name)[: _MAX_TITLE_LENGTH - len(suffix)] + suffix


def _is_replaceable(sheet: Sheet, package: WorkbookPackage, schema: TableSchema) -> bool:
    """Test whether a sheet is empty, has only a table for `schema`, or is our unedited output."""
    if sheet.formulas or package.has_attachments(sheet.title):
        return False
    if not (rows := [row for _, row in sheet.iterate_nonblank_rows()]):
        return True
    return has_only_table(rows, schema) or package.get_sheet(sheet.title) == _render_worksheet(rows)


def _render_worksheet(rows: Sequence[Row]) -> bytes:
    return WorkbookPackage(_render_workbook(rows, "Table"), "The new workbook").get_sheet("Table")


def _render_workbook(rows: Sequence[Row], title: str) -> bytes:
    import openpyxl
    from openpyxl.cell import Cell, WriteOnlyCell

    if len(rows) > _MAX_ROWS or len(rows[0]) > _MAX_COLUMNS:
        raise FormatError(
            f"A worksheet cannot hold {len(rows):,} × {len(rows[0]):,} cells. Write a CSV file."
        )
    for text in {cell for row in rows for cell in row if isinstance(cell, str)}:
        if len(text) > _MAX_CELL_LENGTH or not {"\ufffe", "\uffff"}.isdisjoint(text):
            raise FormatError(f"A worksheet cannot hold the name {text[:40]!r}. Write a CSV file.")
    workbook, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    worksheet = workbook.create_sheet(title)

    def build_cell(value: object) -> Cell:
        """Set the type, or openpyxl makes '=x' a formula and rounds numbers to 16 digits."""
        cell = WriteOnlyCell(worksheet, str(value))
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    for row in rows:
        worksheet.append([build_cell(value) for value in row])
    workbook.save(stream)
    return stream.getvalue()
