"""Notice that a batch without ids shares rows with earlier ones.

Rows can be alike by chance, and to drop those would drop the commonest outcomes and bias the test. So no
row is dropped here: a batch that shares more than chance explains is an error.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shiftcert._arrays import Floats, Ints
from shiftcert.certificate.sketches import CHANCE, Hashes, hash_levels, hash_rows
from shiftcert.data import Table
from shiftcert.errors import InputError
from shiftcert.jobs.monitor.repeats import Fingerprint, cells, content, own_columns

KEPT = 512
"""A batch is known by this many of its smallest row hashes."""
REMEMBERED, PERMUTED = 100, 3
"""The latest batches that a new one is compared with: by equal pairs of rows, and by permutation."""
PERMUTATIONS = 200
RUN, LONGEST_RUN = 32, 2000
"""A run of rows that changes this often does not recur by chance, even in sorted files."""
_ENTRY = np.dtype([("hash", "<u4"), ("count", "<u4")])


@dataclass(frozen=True)
class RowSketch:
    """One batch's rows, in some of its columns."""

    entries: str
    """The smallest distinct row hashes with their counts, in base 64."""
    pairs: int
    """The number of pairs of equal rows in the whole batch."""
    nested: float = 1.0
    """The chance that fresh batches would each hold all of the one before, for as long as these have."""


@dataclass(frozen=True)
class BatchRows:
    number: int
    rows: int
    names: str
    whole: RowSketch
    tested: RowSketch
    """The scores and the labels."""
    ends: tuple[str, ...]
    """The first and the last run of rows, a byte for each, in base 64."""


def remember(
    table: Table, tested: Sequence[str], number: int, names: str, earlier: Sequence[BatchRows]
) -> tuple[BatchRows, ...]:
    """The latest batches, with this one. It raises `InputError` if this one overlaps any of them."""
    whole, scored = _hashes(table, own_columns(table)), _hashes(table, tested)
    sequence = (whole & 255).astype(np.uint8)
    alike = [old for old in earlier if old.names == names]
    for old in alike:
        if any(base64.b64decode(end) in sequence.tobytes() for end in old.ends):
            raise overlap_error(old.number)
    new = BatchRows(
        number,
        len(table),
        names,
        whole=_compared(whole, [(old, old.whole) for old in alike]),
        tested=_compared(scored, [(old, old.tested) for old in earlier]),
        ends=tuple(_ends(sequence)),
    )
    return (*earlier, new)[-REMEMBERED:]


def check_growth(table: Table, previous: Fingerprint, rows: int, number: int) -> None:
    """Raise `InputError` if the table is the previous batch, of this many rows, with more at one end."""
    if len(table) > rows > 0 and (previous.whole.distinctive or rows >= RUN):
        for part in (slice(rows), slice(-rows, None)):
            if content(table.take(part), own_columns(table)).matches(previous.whole):
                raise overlap_error(number)


def overlap_error(number: int) -> InputError:
    return InputError(
        f"This batch seems to hold rows of batch {number}, and was not counted: rows that count twice raise "
        "false alarms. Give only the new rows. Or start a new state with id= (--id), a column that names "
        "each row for good, and give it all the rows so far. With an id, batches may grow and overlap."
    )


def _hashes(table: Table, names: Sequence[str]) -> Hashes:
    columns = (
        hash_levels([*levels, ""])[values.astype(np.intp)] if levels else _rounded(values)
        for _, levels, values in cells(table, names)
    )
    return hash_rows(columns, len(table)) >> np.uint64(32)


def _rounded(values: Floats) -> Floats:
    """To about five digits, so that most rows keep their hash in another format. Whole numbers stay."""
    values = values.clip(-1e300, 1e300)
    return np.where(values == values.round(), values, np.round(1e5 * np.arcsinh(10 * values)) + 0.5)


def _ends(sequence: NDArray[np.uint8]) -> Iterator[str]:
    changes = np.flatnonzero(np.diff(sequence))
    for run in (sequence[: changes[RUN] + 1], sequence[changes[-RUN] :]) if len(changes) > RUN else ():
        if len(run) <= LONGEST_RUN:
            yield base64.b64encode(run.tobytes()).decode()


def _compared(hashes: Hashes, earlier: Sequence[tuple[BatchRows, RowSketch]]) -> RowSketch:
    """The sketch of these rows, once it has passed the tests against each earlier one."""
    from scipy.special import bdtrc

    distinct, counts = np.unique(hashes, return_counts=True)
    entries = np.rec.fromarrays([distinct[:KEPT], counts[:KEPT]], dtype=_ENTRY)
    new = RowSketch(base64.b64encode(entries.tobytes()).decode(), int((counts * (counts - 1) // 2).sum()))
    # Fresh rows are no likelier to be equal across two batches than within them.
    equal = new.pairs + sum(sketch.pairs for _, sketch in earlier)
    within = sum(rows * (rows - 1) / 2 for rows in (len(hashes), *(old.rows for old, _ in earlier)))
    for age, (old, sketch) in enumerate(reversed(earlier)):
        before, now, share = _aligned(sketch, new)
        if not (shared := int(np.minimum(before, now).sum())):
            continue
        across = share * old.rows * len(hashes)
        rarely_equal = 50 * new.pairs <= len(hashes) and 50 * sketch.pairs <= old.rows
        if rarely_equal and bdtrc(shared - 1, shared + equal, across / (across + within)) < CHANCE:
            raise overlap_error(old.number)
        if age < PERMUTED:
            fresh = _shared_by_chance(before, now)
            if age == 0 and shared == before.sum() < now.sum():
                new = replace(new, nested=sketch.nested * float(np.mean([*(fresh == shared), True])))
            if new.nested < 100 * CHANCE or shared > fresh.mean() + 5 * np.sqrt(fresh.var() + 1):
                raise overlap_error(old.number)
    return new


def _aligned(*sketches: RowSketch) -> tuple[Ints, Ints, float]:
    """Each batch's count of each hash in the range that both sketches cover, and that range's share."""
    both = [np.frombuffer(base64.b64decode(each.entries), dtype=_ENTRY) for each in sketches]
    limit = min(int(each["hash"][-1]) if len(each) == KEPT else 2**32 - 1 for each in both)
    both = [each[each["hash"] <= limit] for each in both]
    hashes = np.union1d(*(each["hash"] for each in both))
    counts = np.zeros((2, len(hashes)), dtype=np.intp)
    for row, each in zip(counts, both, strict=True):
        row[np.searchsorted(hashes, each["hash"])] = each["count"]
    return counts[0], counts[1], (limit + 1) / 2**32


def _shared_by_chance(before: Ints, now: Ints) -> Ints:
    """The rows that two batches share when their rows are dealt out anew, for each permutation."""
    totals = before + now
    colours = np.append(totals[totals > 1], np.count_nonzero(totals == 1))
    first = np.random.default_rng(0).multivariate_hypergeometric(colours, int(before.sum()), PERMUTATIONS)
    return np.minimum(first, colours - first)[:, :-1].sum(axis=1)
