"""Excel workbooks, through the optional reader python-calamine."""

import csv
import io
import zipfile
from pathlib import Path
from typing import Any

from shiftcert._extras import require_extra
from shiftcert.data.categories import cell_text, listing
from shiftcert.data.parsing import decimal_marks


def sheet_as_csv(path: Path, decimal: str | None) -> tuple[io.StringIO, str]:
    """The workbook's one table, and its decimal mark. Hidden sheets, and mere notes, are passed over."""
    calamine = require_extra("python_calamine", "xlsx")
    try:
        if zipfile.is_zipfile(path) and zipfile.ZipFile(io.BytesIO(path.read_bytes())).testzip():
            raise zipfile.BadZipFile("a checksum is wrong")
        with calamine.CalamineWorkbook.from_path(str(path)) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            merges = path.suffix.lower() != ".ods"  # Calamine cannot list those of ODS.
            cells = {n: _rows(book.get_sheet_by_name(n, load_merged_cells=merges), merges) for n in shown}
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"It is not a whole workbook: {error}. Save it again as xlsx or CSV") from None
    sheets = {name: rows for name, rows in cells.items() if rows}
    tables = {name: rows for name, rows in sheets.items() if len(rows) > 1 and len(rows[0]) > 1} or sheets
    if len(tables) != 1:
        raise ValueError(
            f"It must have one sheet with a table, but has {listing(list(tables)) or 'none'}. "
            "Save the sheet that you mean as a file of its own"
        )
    (rows,) = tables.values()
    # Where numerals kept as text have decimal commas, number cells get them too, so one reading fits all.
    texts = ([cell for cell in cells if isinstance(cell, str)] for cells in zip(*rows[:300], strict=True))
    mark = decimal or decimal_marks([c for c in cells if not any(map(str.isalpha, c))] for cells in texts)
    text = io.StringIO(newline="")
    csv.writer(text).writerows([_cell(value, "," if mark == "," else ".") for value in row] for row in rows)
    text.seek(0)
    return text, mark


def _rows(sheet: Any, merges: bool) -> list[list[object]]:
    """A cell that is merged over several rows, as pandas saves a MultiIndex, holds for each of them."""
    rows = sheet.to_python()
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges and rows else ():
        i, j = top - sheet.start[0], left - sheet.start[1]
        for row in rows[i + 1 : i + 1 + bottom - top] if i >= 0 and 0 <= j < len(rows[0]) else ():
            row[j] = rows[i][j] if set(row) != {""} else ""
    return rows


def _cell(value: object, mark: str) -> object:
    """Excel holds every number as a float, and shows whole ones without decimals."""
    if not isinstance(value, float):
        return cell_text(value)
    return int(value) if value.is_integer() and abs(value) < 2**53 else repr(value).replace(".", mark)
