"""The columns that a rule reads, in batches that take no notice of files or blocks."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import pyarrow as pa

from shiftcert._arrays import Ints
from shiftcert.data import Table
from shiftcert.data.arrow import Block, arrow_values, concat, take
from shiftcert.data.columns import Stored
from shiftcert.data.names import clean_names, name_key
from shiftcert.data.sources import Source
from shiftcert.errors import InputError

Batch = tuple[Table, list[Block]]  # what the rule reads, and the whole rows
BATCH_BYTES = 2**24
BATCH_CELLS = 1_000_000
FEWEST_ROWS = 500


def read_batches(
    source: Source, needed: Collection[str], check: Callable[[Table], object]
) -> Iterator[Batch]:
    """Tables with the values of the `needed` columns and only the names of the others, with their blocks.

    One batch of a sorted file is unlike the whole. So `check` gets a uniform sample of all rows before the
    last batch is given out.
    """
    keys, size = set(map(name_key, needed)), max(FEWEST_ROWS, BATCH_CELLS // max(len(needed), 1))
    names: dict[str, None] = {}
    rng, done = np.random.default_rng(0), 0
    sample, numbers, draws = pa.table({}), np.empty(0, int), np.empty(0)

    def as_batch(rows: pa.Table, numbers: range | Ints) -> Table:
        marks, own = source.decimal_marks, clean_names(rows.column_names, "rows")
        stored = dict.fromkeys(map(str.strip, names), Stored(np.broadcast_to(np.nan, len(rows))))
        stored |= {n: Stored(arrow_values(c, marks)) for n, c in zip(own, rows.columns, strict=True)}
        return Table("rows", stored, numbers, len(rows), source.path, decimal_marks=marks)

    for blocks, last in _gathered(source, size):
        tables = [table for table, _ in blocks]
        names |= dict.fromkeys(name for table in tables for name in table.column_names)
        read = {name for name in names if name_key(name) in keys}
        rows = concat([t.select([j for j, n in enumerate(t.column_names) if n in read]) for t in tables])
        # The sample is the rows that have drawn the lowest random numbers so far, in their order.
        own, draws = range(done + 1, done + len(rows) + 1), np.append(draws, rng.random(len(rows)))
        sample, numbers = concat([sample, rows]) if done else rows, np.r_[numbers, own.start : own.stop]
        if len(sample) > size:
            kept = np.sort(np.argpartition(draws, size)[:size])
            sample, numbers, draws = take(sample, kept), numbers[kept], draws[kept]
        if last:
            check(as_batch(sample, numbers))
        yield as_batch(rows, own), blocks
        done += len(rows)


def _gathered(source: Source, size: int) -> Iterator[tuple[list[Block], bool]]:
    """Blocks of about `size` rows together, or fewer if the rows are long, and whether they are the last."""
    held: list[Block] = []
    count = weight = 0
    for table, records in source.blocks():
        if count >= size or weight >= BATCH_BYTES:
            yield held, False
            held, count, weight = [], 0, 0
        held.append((table, records))
        count += len(table)
        weight += table.nbytes + sum(map(len, records))
    if not count:
        raise InputError(f"The rows table ({source.path}) is empty: it has no rows.")
    yield held, True
