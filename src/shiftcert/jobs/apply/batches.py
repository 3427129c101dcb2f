"""The columns that a rule reads, in batches that take no notice of files or blocks."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from shiftcert.data import Table
from shiftcert.data.arrow import arrow_values, concat
from shiftcert.data.columns import Stored
from shiftcert.data.names import clean_names, name_key
from shiftcert.data.sources import Source

BATCH_CELLS = 1_000_000
FEWEST_ROWS = 500


def read_batches(source: Source, needed: Collection[str]) -> Iterator[Table]:
    """Tables with the values of the `needed` columns, and only the names of the others.

    A short last batch joins the one before it, so that a check of the scores always has rows to go on.
    """
    keys, size = set(map(name_key, needed)), max(FEWEST_ROWS, BATCH_CELLS // max(len(needed), 1))
    held: list[pa.Table] = []
    others: dict[str, None] = {}
    done = count = 0

    def batch(rows: pa.Table) -> Table:
        marks, names = source.decimal_marks, clean_names(rows.column_names, "rows")
        stored = dict.fromkeys(others, Stored(arrow_values(pa.chunked_array([pa.nulls(len(rows))]))))
        stored |= {n: Stored(arrow_values(c, marks)) for n, c in zip(names, rows.columns, strict=True)}
        numbers = range(done + 1, done + len(rows) + 1)
        return Table("rows", stored, numbers, len(rows), source.path, decimal_marks=marks)

    for table, _ in source.blocks(lambda name: name_key(name) in keys):
        read = [name_key(name) in keys for name in table.column_names]
        others |= {name.strip(): None for name, own in zip(table.column_names, read, strict=True) if not own}
        held.append(table.select([j for j, own in enumerate(read) if own]))
        count += len(table)
        while count >= 2 * size:
            rows = concat(held)
            yield batch(rows.slice(0, size))
            held, done, count = [rows.slice(size)], done + size, count - size
    if count:
        yield batch(concat(held))
