"""The columns that a rule reads, in batches that take no notice of files or blocks."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import pyarrow as pa

from shiftcert._arrays import Ints
from shiftcert.data import Table
from shiftcert.data.arrow import arrow_values, concat, take
from shiftcert.data.columns import Stored
from shiftcert.data.names import clean_names, name_key
from shiftcert.data.sources import Source

BATCH_CELLS = 1_000_000
FEWEST_ROWS = 500


def read_batches(
    source: Source, needed: Collection[str], check: Callable[[Table], object]
) -> Iterator[Table]:
    """Tables with the values of the `needed` columns, and only the names of the others.

    One batch of a sorted file is unlike the whole. So `check` gets a uniform sample of all rows, as large as
    a batch, before the last batch is given out.
    """
    keys, size = set(map(name_key, needed)), max(FEWEST_ROWS, BATCH_CELLS // max(len(needed), 1))
    others: dict[str, None] = {}

    def as_batch(rows: pa.Table, numbers: range | Ints) -> Table:
        marks, names = source.decimal_marks, clean_names(rows.column_names, "rows")
        stored = dict.fromkeys(others, Stored(np.broadcast_to(np.nan, len(rows))))
        stored |= {n: Stored(arrow_values(c, marks)) for n, c in zip(names, rows.columns, strict=True)}
        return Table("rows", stored, numbers, len(rows), source.path, decimal_marks=marks)

    held: list[pa.Table] = []
    sample, done, count = _Reservoir(size), 0, 0
    for table, _ in source.blocks(lambda name: name_key(name) in keys):
        read = [name_key(name) in keys for name in table.column_names]
        others |= {name.strip(): None for name, own in zip(table.column_names, read, strict=True) if not own}
        if count >= size:
            sample.add(rows := concat(held), done)
            yield as_batch(rows, range(done + 1, done + count + 1))
            held, done, count = [], done + count, 0
        held.append(table.select([j for j, own in enumerate(read) if own]))
        count += len(table)
    if count:
        sample.add(rows := concat(held), done)
        check(as_batch(sample.rows, sample.numbers))
        yield as_batch(rows, range(done + 1, done + count + 1))


class _Reservoir:
    """The rows that drew the lowest random numbers, in their order."""

    def __init__(self, size: int) -> None:
        self.size, self.rng = size, np.random.default_rng(0)
        self.rows, self.numbers, self.draws = pa.table({}), np.empty(0, int), np.empty(0)

    def add(self, rows: pa.Table, done: int) -> None:
        self.rows = concat([self.rows, rows]) if done else rows
        self.numbers = np.concatenate([self.numbers, done + 1 + np.arange(len(rows))])
        self.draws = np.concatenate([self.draws, self.rng.random(len(rows))])
        if len(self.rows) > self.size:
            kept = np.sort(np.argpartition(self.draws, self.size)[: self.size])
            self.rows, self.numbers, self.draws = take(self.rows, kept), self.numbers[kept], self.draws[kept]
