"""Copy a file with new columns, in bounded memory.

The file is read twice, side by side: once for the few columns that decide, in large batches, and once for
the rows that pass through, in small blocks.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from shiftcert.data import Table, atomic_write
from shiftcert.data.arrow import Block
from shiftcert.data.sources import Source
from shiftcert.errors import InputError
from shiftcert.jobs.apply.writers import writer_for


def append_columns(
    source: Source,
    out: Path,
    batches: Iterable[Table],
    compute: Callable[[Table], Mapping[str, NDArray[Any]]],
    progress: Callable[[int], None],
) -> int:
    """Write the rows with the columns that `compute` makes from their `batches`, and count them."""
    write, done = writer_for(out), 0
    if out.exists() and any(out.samefile(file) for file in source.files):
        raise InputError(
            f"The output {out} is the input file, which is never overwritten. Choose another name."
        )
    changed = InputError(f"{source.path} changed while it was read. Try again when it is complete.")

    def decided() -> Iterator[tuple[Block, pa.Table]]:
        nonlocal done
        new = (_as_arrow(compute(batch)) for batch in batches)
        if (ready := next(new, None)) is None:
            raise InputError(f"The rows table ({source.path}) is empty: it has no rows.")
        for block in source.blocks():
            count = len(block[0])
            while len(ready) < count:
                if (batch := next(new, None)) is None:
                    raise changed
                ready = pa.concat_tables([ready, batch])
            yield block, ready.slice(0, count)
            ready, done = ready.slice(count), done + count
            progress(done)
        if len(ready) or next(new, None):
            raise changed

    with atomic_write(out) as temporary:
        try:
            write(source, decided(), temporary)
        except InputError:
            raise
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"Cannot write {out}: {error}. Try the format of the input.") from error
    return done


def _as_arrow(columns: Mapping[str, NDArray[Any]]) -> pa.Table:
    """Text keeps its type even in a batch where every value is missing."""
    return pa.table(
        {n: pa.array(v, pa.string() if v.dtype.kind in "UO" else None) for n, v in columns.items()}
    )
