"""Read a file into a table."""

import os
from pathlib import Path

from shiftcert.data.table import Table, store_arrays


def read_table(
    path: str | os.PathLike[str], role: str, encoding: str, max_rows: int | None, seed: int
) -> Table:
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        stored, length = store_arrays(db.execute("FROM query_table(?)", [str(path)]).fetchnumpy(), role)
    return Table(role, stored, range(1, length + 1), length, Path(path))
