"""Copy a file with new columns, in bounded memory."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from shiftcert.data import Table, atomic_write
from shiftcert.data.sources import Source
from shiftcert.errors import InputError
from shiftcert.jobs.apply.batches import Batch
from shiftcert.jobs.apply.writers import Decided, write_rows


def append_columns(
    source: Source,
    out: Path,
    batches: Iterable[Batch],
    compute: Callable[[Table], Mapping[str, NDArray[Any]]],
    progress: Callable[[int], None],
) -> int:
    """Write the rows with the columns that `compute` makes from their `batches`, and count them."""
    done = 0
    if out.exists() and any(out.samefile(file) for file in source.files):
        raise InputError(
            f"The output {out} is the input file, which is never overwritten. Choose another name."
        )

    def decided() -> Decided:
        nonlocal done
        for batch, blocks in batches:
            new = _as_arrow(compute(batch))
            for table, records in blocks:
                yield (table, records), new[: len(table)]
                new, done = new[len(table) :], done + len(table)
                progress(done)

    with atomic_write(out) as temporary:
        try:
            write_rows(source, decided(), temporary, out)
        except InputError:
            raise
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"Cannot write {out}: {error}. Try the format of the input.") from error
    return done


def _as_arrow(columns: Mapping[str, NDArray[Any]]) -> pa.Table:
    """Text keeps its type even in a batch where every value is missing."""
    arrays = [pa.array(v, pa.string() if v.dtype.kind in "UO" else None) for v in columns.values()]
    return pa.table(arrays, list(columns))
