"""Excel workbooks, through the optional reader python-calamine."""

import csv
from pathlib import Path

from shiftcert._extras import require_extra
from shiftcert.data.categories import listing
from shiftcert.data.parsing import decimal_marks
from shiftcert.errors import InputError


def write_sheet_as_csv(path: Path, copy: Path) -> None:
    """Copy the workbook's one table. Hidden sheets, and sheets with only a note, are passed over."""
    calamine = require_extra("python_calamine", "xlsx")
    try:
        with calamine.CalamineWorkbook.from_path(str(path)) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            cells = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in shown
            }
    except calamine.CalamineError as error:
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Save it again as xlsx or CSV."
        ) from None
    sheets = {name: rows for name, rows in cells.items() if rows}
    tables = {name: rows for name, rows in sheets.items() if len(rows) > 1 and len(rows[0]) > 1} or sheets
    if len(tables) != 1:
        raise InputError(
            f"{path} must have one sheet with a table, but has {listing(list(tables)) or 'none'}. "
            "Save the sheet that you mean as a file of its own."
        )
    (rows,) = tables.values()
    # Where numerals kept as text have decimal commas, number cells get them too, so one reading fits all.
    mark = "," if decimal_marks(map(_text_without_words, zip(*rows[:300], strict=True))) == "," else "."
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([_cell(value, mark) for value in row] for row in rows)


def _text_without_words(cells: tuple[object, ...]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str) and not any(map(str.isalpha, cell))]


def _cell(value: object, mark: str) -> object:
    """Excel holds every number as a float, and shows whole ones without decimals."""
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() and abs(value) < 2**53 else repr(value).replace(".", mark)
