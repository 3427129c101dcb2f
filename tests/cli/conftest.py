import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest

from shiftcert.cli import main
from shiftcert.synthetic import FraudShift


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """Standard output, whatever its line breaks."""
        return " ".join(self.out.split())


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. Only the first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(line, *more):
        return Outcome(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    """Write columns to a CSV or Parquet file in the folder of `shell`."""

    def write(name, columns):
        frame = pl.DataFrame(columns)
        (frame.write_parquet if Path(name).suffix == ".parquet" else frame.write_csv)(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def fraud(save):
    """source.csv and target.csv, with known weights in the column `weight`."""
    source, target = FraudShift().draw(1500, 1000, weights=True)
    save("source.csv", source)
    save("target.csv", target)
    return source, target
