"""Hashes of rows, and a small sketch by which a certificate knows its source's rows again."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats
from shiftcert.data import Table
from shiftcert.records import SourceSketch
from shiftcert.rules import Rule

Hashes = NDArray[np.uint64]
KEPT, ROWS, COLUMNS = 128, 50_000, 4
"""The hashes that are kept, and the rows and the score columns that they are chosen from."""
SHIFT_ALLOWANCE = 10
"""By how much a shift may raise the chance that a fresh row equals one of the source's."""
CHANCE = 1e-6
"""Anything less likely is not put down to chance."""
_BOOLEANS = {"true": "1", "false": "0"}


def hash_rows(columns: Iterable[Floats], rows: int) -> Hashes:
    """A 64-bit hash of each row. It is stored in files, so it must never change."""
    hashes = np.zeros(rows, dtype=np.uint64)
    for column in columns:
        hashes ^= (column + 0.0).astype(np.float64).view(np.uint64)
        for shift, factor in ((32, 0x9E3779B97F4A7C15), (29, 0xD1342543DE82EF95), (32, 0x9E3779B97F4A7C15)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor) + np.uint64(1)
    return hashes


def hash_levels(levels: Sequence[str]) -> Floats:
    """A whole number for each category, whichever others occur beside it."""
    digests = (
        hashlib.sha256(_BOOLEANS.get(level, level).encode(errors="replace")).digest() for level in levels
    )
    return np.array([int.from_bytes(each[:6]) for each in digests], dtype=float)


def _scored_rows(rule: Rule, table: Table, label: str) -> Hashes:
    """Of the first scores and the label, at the precision that any format keeps."""
    scores = table.matrix([table.require(name, "score") for name in rule.columns[:COLUMNS]])
    with np.errstate(over="ignore"):
        columns = [*scores.astype(np.float32).T]
        for name in rule.label_columns(table, label)[:COLUMNS]:
            values = table.column(name)
            if isinstance(values, np.ndarray):
                columns.append(values.astype(np.float32))
            else:
                columns.append(hash_levels([*values.levels, ""])[values.codes])
    return hash_rows(columns, len(table))


def sketch_source(rule: Rule, source: Table, label: str) -> SourceSketch:
    sample = source.take(slice(None, None, -(-len(source) // ROWS)))
    hashes = _scored_rows(rule, sample, label)
    distinct, counts = np.unique(hashes, return_counts=True)
    single = distinct[counts == 1]
    kept = single[:: max(1, -(-len(single) // KEPT))]
    # Good–Turing: a fresh row equals a row that was seen once with the chance 2·(rows seen twice)/(all rows).
    chance = 2 * (np.count_nonzero(counts == 2) + 1) / len(sample) * len(kept) / max(len(single), 1)
    whole = len(sample) == len(source) and len(distinct) >= 8 and len(source) >= 100
    return SourceSketch(
        hashes=kept.astype("<u8").tobytes().hex(),
        chance=chance,
        total=_total(hashes) if whole else None,
        lowest=distinct[: 2 * KEPT * whole].astype("<u8").tobytes().hex(),
        novel=len(single) / len(sample),
    )


def _total(hashes: Hashes) -> str:
    return f"{len(hashes)}:{int(hashes.sum()):x}"


def source_rows_in(sketch: SourceSketch, source_rows: int, rule: Rule, table: Table, label: str) -> int:
    """About how many of the table's rows are the source's own. 0 unless chance cannot explain them."""
    from scipy.special import pdtrc

    hashes = _scored_rows(rule, table, label)
    kept, lowest = (
        np.frombuffer(bytes.fromhex(each), dtype="<u8") for each in (sketch.hashes, sketch.lowest)
    )
    if _total(hashes) == sketch.total:
        return len(table)
    hits, expected = int(np.isin(kept, hashes).sum()), sketch.chance * len(table)
    if hits > expected and len(lowest):
        # Where scores often recur, the source's rows still show in that none of them is new.
        low = np.unique(hashes[hashes <= lowest[-1]])
        if np.isin(low, lowest).all() and (1 - sketch.novel / 2) ** len(low) < CHANCE:
            return len(table)
    if hits == 0 or pdtrc(hits - 1, SHIFT_ALLOWANCE * expected) > CHANCE:
        return 0
    return min(round(hits / len(kept) * source_rows), len(table))
