"""Write rows with new columns. Within one format, the rows' own text or types pass through untouched."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from shiftcert.data.arrow import Block
from shiftcert.data.names import clean_names
from shiftcert.data.paths import suffix_of
from shiftcert.data.sources import Source
from shiftcert.errors import InputError
from shiftcert.jobs.apply.cells import csv_cells, json_text, json_texts, texts
from shiftcert.jobs.apply.from_json import json_schema, json_table

Decided = Iterable[tuple[Block, pa.Table]]  # each block with its new columns

_FORMULA = re.compile(r"\s*([=@]|[+-].*[^\d.\s])", re.DOTALL)
# Spark trusts this copy of the schema over the file's own, and would not see the new columns.
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


def write_rows(source: Source, decided: Decided, path: Path, out: Path) -> None:
    """Write to `path` in the format that the name `out` asks for."""
    suffix, zipped = suffix_of(out), out.suffix.lower() == ".gz"
    if suffix in (".parquet", ".pq") and not zipped:
        return _write_parquet(source, decided, path)
    if suffix not in (".csv", ".tsv", ".jsonl", ".ndjson"):
        raise InputError(f"Cannot tell the format of {out}. Name it .csv, .tsv, .parquet or .jsonl.")
    pieces = _csv(source, decided, suffix) if suffix in (".csv", ".tsv") else _json(source, decided)
    with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file) if zipped else file as content:
        content.writelines(piece.encode() for piece in pieces)


def _tables(source: Source, decided: Decided, *, typed: bool) -> Decided:
    """The same, with JSON's values in the blocks' tables exactly and under one schema."""
    schema = None
    for block, new in decided:
        if source.format == "json":
            schema = schema or json_schema(source, typed)
            block = json_table(block[1], schema), []
        yield block, new


def _names(source: Source, table: pa.Table) -> list[str]:
    """A header's blank names are filled in, as other formats need them."""
    names = table.column_names
    filled = clean_names(names, "rows") if source.layouts else names
    return [name if name.strip() else other for name, other in zip(names, filled, strict=True)]


def _write_parquet(source: Source, decided: Decided, path: Path) -> None:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for (table, _), new in _tables(source, decided, typed=True):
            if source.layouts:
                table = table.rename_columns(_names(source, table))
            elif len(source.parts) == 1:
                # The file's own metadata still describes its index, which needs no column.
                (part,) = source.parts.values()
                table = table.select(range(len(part.schema) + len(part.keys)))
                table = table.replace_schema_metadata(part.schema.metadata)
            for field, column in zip(new.schema, new.columns, strict=True):
                table = table.append_column(field, column)
            if writer is None:
                file = stack.enter_context(pa.OSFile(str(path), "wb"))
                writer = stack.enter_context(pq.ParquetWriter(file, _with_room(table.schema)))
            writer.write_table(table)


def _with_room(schema: pa.Schema) -> pa.Schema:
    """The schema, without the metadata that a new column would make untrue."""
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key != _SPARK_SCHEMA}
    pandas = schema.pandas_metadata or {}
    labels = [level["pandas_type"] for level in pandas.get("column_indexes", [])]
    if labels not in ([], ["unicode"], ["object"]):  # Pandas would read "decision" as a number or a tuple.
        metadata[b"pandas"] = json.dumps(pandas | {"column_indexes": []}).encode()
    return schema.with_metadata(metadata) if metadata else schema.remove_metadata()


def _json(source: Source, decided: Decided) -> Iterator[str]:
    for (table, records), new in decided:
        if source.format == "json":
            starts = [record[:-1] for record in records]
        else:
            starts = ["{" + members for members in _members(_names(source, table), table)]
        yield "".join(map("{},{}}}\n".format, starts, _members(new.column_names, new)))


def _members(names: list[str], table: pa.Table) -> Iterator[str]:
    keys = [json_text(name) + ":" for name in names]
    columns = [[key + text for text in json_texts(c)] for key, c in zip(keys, table.columns, strict=True)]
    return map(",".join, zip(*columns, strict=True))


def _csv(source: Source, decided: Decided, suffix: str) -> Iterator[str]:
    end = ""
    for (table, records), new in _tables(source, decided, typed=False):
        layout = source.layouts.get(source.files[0])
        if not end:
            separator, mark = _separator(source, suffix), "," if source.decimal_marks == "," else "."
            head, end = _head(source, table, separator)
            yield separator.join([head, *csv_cells(new.column_names, separator)]) + end
        if records and layout and layout.separator == separator:
            columns = [[record.rstrip("\r\n") for record in records]]
        else:
            columns = [csv_cells(texts(column), separator) for column in table.columns]
        columns += [csv_cells(_new_cells(column, mark), separator) for column in new.columns]
        yield end.join(map(separator.join, zip(*columns, strict=True))) + end


def _separator(source: Source, suffix: str) -> str:
    layout = source.layouts.get(source.files[0])
    if suffix == ".tsv":
        return "\t"
    if layout is None or suffix_of(source.files[0]) == ".tsv":
        return ","
    if len(layout.header) > 1 or source.separator:
        return layout.separator
    return ";" if layout.decimal_marks == "," else ","


def _head(source: Source, table: pa.Table, separator: str) -> tuple[str, str]:
    """The header with all above it, and the line end."""
    layout = source.layouts.get(source.files[0])
    if layout is None:
        return separator.join(csv_cells(table.column_names, separator)), "\n"
    head = layout.head.rstrip("\r\n")
    end = "\r\n" if layout.head.endswith("\r\n") and source.format == "csv" else "\n"
    if layout.separator == separator and source.format == "csv":
        return head, end
    mark = "\ufeff" * head.startswith("\ufeff")
    rows = csv.reader(io.StringIO(head.removeprefix(mark), newline=""), delimiter=layout.separator)
    lines = (separator.join(csv_cells([cell or None for cell in row], separator)) for row in rows)
    return mark + end.join(lines), end


def _new_cells(column: pa.ChunkedArray, mark: str) -> list[str | None]:
    """New numbers follow the file's decimal mark, and new text never becomes a spreadsheet formula."""
    cells = texts(column)
    if pa.types.is_floating(column.type):
        return [cell and cell.replace(".", mark) for cell in cells]
    if column.type == pa.string():
        return ["'" + cell if cell and _FORMULA.match(cell) else cell for cell in cells]
    return cells
