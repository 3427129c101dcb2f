"""Every feature through every interface, on the fraud tables with their seven features."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import shiftcert
from benchmarks import data
from benchmarks.data import FPR
from benchmarks.markdown import Row, cost, seconds, verdict
from benchmarks.measure import Bench, Work

FRAMES, FORMATS = ("arrays", "pandas", "Polars"), ("csv", "parquet")
SIZES = (10**3, 10**5)
BACKTEST = {"tilt": "age", "known_weights": True, "draws": 10}
FILES = 20


def _framed(columns: data.Columns, frame: str) -> Any:
    if frame == "pandas":
        import pandas

        return pandas.DataFrame(columns)
    if frame == "Polars":
        import polars

        return polars.DataFrame(columns)
    return columns


def _with_months(source: data.Columns) -> data.Columns:
    return source | {"month": np.arange(len(source["label"])) % 6}


def _certificate() -> Any:
    return shiftcert.certify(data.fraud_scores(2000)[0], at_most=FPR)


def _wrapped(source: data.Columns, target: data.Columns, frame: str) -> Work:
    from sklearn.linear_model import LogisticRegression

    def numeric(table: data.Columns) -> Any:
        columns = {name: table[name] / 500 for name in ("credit_risk_score", "amount", "age")}
        return np.column_stack(list(columns.values())) if frame == "arrays" else _framed(columns, frame)

    x, y, new = numeric(source), source["label"], numeric(target)
    wrapper = shiftcert.CertifiedClassifier(
        LogisticRegression().fit(x[:2000], y[:2000]), at_most={"fpr": 0.1}
    )
    known = {"weights": source["weight"], "target_weights": target["weight"]}
    return lambda: len(wrapper.fit(x, y, X_target=new, **known).predict(new))


def in_python(feature: str, frame: str, rows: int) -> Work:
    tables = data.fraud(rows)
    if feature == "wrapper":
        return _wrapped(*tables, frame)
    source, target = (_framed(table, frame) for table in tables)
    history = _framed(_with_months(tables[0]), frame) if feature == "history" else None
    estimated = partial(shiftcert.certify, target=target, at_most=FPR, ignore=["weight"])
    known, certificate = {"at_most": FPR, "weights": "weight"}, _certificate()
    works: dict[str, Callable[[], Any]] = {
        "estimated": lambda: estimated(source).threshold,
        "history": lambda: estimated(history, domain="month").threshold,
        "value": lambda: estimated(source, value="amount").threshold,
        "triage": lambda: estimated(source, rule="triage", at_most=FPR | {"fnr": 0.2}).certified,
        "audit": lambda: len(
            shiftcert.audit(source, target, at_most=FPR, budget=300, ignore=["weight"]).rows
        ),
        "known": lambda: shiftcert.certify(source, target, **known).threshold,
        "report": lambda: len(shiftcert.certify(source, target, **known).report()),
        "apply": lambda: len(certificate.predict(target)),
        "monitor": lambda: shiftcert.monitor(certificate, source).alarm,
        "plan": lambda: shiftcert.plan(source, target, recall=0.5, **known).obstacle,
        "backtest": lambda: len(shiftcert.backtest(source, at_most=FPR, **BACKTEST).summaries),
    }
    return works[feature]


def command(feature: str, suffix: str, folder: Path) -> list[object]:
    source, target = (folder / f"{name}.{suffix}" for name in ("source", "target"))
    level, certificate = ["--at-most", "fpr=0.05"], folder / "certificate.json"
    known = [source, target, *level, "--weights", "weight"]
    estimated = [target, *level, "--ignore", "weight"]
    design = ["--record", folder / f"audit-{suffix}.json", "--sheet", folder / f"sheet-{suffix}.csv"]
    commands: dict[str, list[object]] = {
        "estimated": ["certify", source, *estimated],
        "history": ["certify", folder / f"history.{suffix}", *estimated, "--domain", "month"],
        "value": ["certify", source, *estimated, "--value", "amount"],
        "triage": ["certify", source, *estimated, "--rule", "triage", "--at-most", "fnr=0.2"],
        "audit": ["audit", source, *estimated, "--budget", 300, *design],
        "known": ["certify", *known],
        "report": ["certify", *known, "--report", folder / "report.html"],
        "apply": ["apply", certificate, target, "--out", folder / f"decided.{suffix}"],
        "monitor": ["monitor", certificate, source, "--state", folder / f"state-{suffix}.json"],
        "plan": ["plan", *known, "--recall", 0.5],
        "backtest": [
            "backtest",
            source,
            *level,
            "--tilt",
            "age",
            "--known-weights",
            "--draws",
            BACKTEST["draws"],
        ],
    }
    return commands.get(feature, [])


def write_files(folder: Path, rows: int) -> None:
    source, target = data.fraud(rows)
    for name, table in (("source", source), ("target", target), ("history", _with_months(source))):
        frame = _framed(table, "Polars").fill_nan(None)
        frame.write_csv(folder / f"{name}.csv")
        frame.write_parquet(folder / f"{name}.parquet")
    _certificate().save(folder / "certificate.json")


TITLES = {
    "estimated": "certify, estimated weights",
    "history": "the same with `domain=`",
    "value": "the same by value",
    "triage": "the same for triage",
    "audit": "audit, choosing 300 rows",
    "known": "certify, known weights",
    "report": "the same with a report",
    "plan": "plan, known weights",
    "apply": "predict or apply",
    "monitor": "monitor",
    "backtest": "backtest, 10 draws",
    "wrapper": "`CertifiedClassifier`, known weights",
}


def interfaces(bench: Bench) -> Iterator[Row]:
    """Time and peak memory. The shell's times include starting Python and the imports."""
    yield ["work", "rows a side", *FRAMES, "CSV, shell", "Parquet, shell"]
    for rows in dict.fromkeys(map(bench.rows, SIZES)):
        with TemporaryDirectory() as name:
            bench.apart(write_files, Path(name), rows)
            for feature, title in TITLES.items():
                cells = [cost(bench.time(partial(in_python, feature, frame), rows)) for frame in FRAMES]
                commands = (command(feature, suffix, Path(name)) for suffix in FORMATS)
                cells += [cost(bench.shell(*words)) if words else "" for words in commands]
                yield [title, f"{rows:,}", *cells]


def write_folder(folder: Path, labelled: int, rows: int) -> None:
    """A source file, and a folder of target files in which larger values are likelier."""
    import polars as pl

    rng = np.random.default_rng(0)

    def table(count: int, power: float) -> pl.DataFrame:
        numbers = {f"x{index}": rng.random(count, np.float32) ** power for index in range(4)}
        channel = pl.Series(["web", "app", "phone"]).gather(rng.integers(3, size=count))
        return pl.DataFrame(numbers | {"channel": channel, "score": numbers["x0"] * numbers["x1"]})

    source = table(labelled, 1)
    source.with_columns(label=source["score"] > rng.random(labelled)).write_parquet(folder / "source.parquet")
    (folder / "target").mkdir()
    for index in range(FILES):
        table(rows // FILES, 0.8).write_parquet(folder / "target" / f"{index}.parquet")


def folder(bench: Bench) -> Iterator[Row]:
    """`shiftcert certify` from the shell, with estimated weights and five features, on a Parquet folder."""
    yield ["source rows", "target rows", "on disk", "rows used", "time", "memory", "target", "result"]
    with TemporaryDirectory() as name:
        place, labelled = Path(name), bench.rows(10**5)
        bench.apart(write_folder, place, labelled, bench.rows(10**8))
        size = sum(path.stat().st_size for path in (place / "target").iterdir()) / 1e6
        run = bench.shell(
            "certify", place / "source.parquet", place / "target", "--at-most", "fpr=0.05", "--json"
        )
    printed = json.loads(run.answer)
    rows = printed["provenance"]["target"]
    counts = [f"{labelled:,}", f"{rows['total']:,}", f"{size:,.0f} MB", f"{rows['used']:,}"]
    met = printed["certified"] and run.peak <= 2000
    yield [*counts, seconds(run), f"{run.peak:,.0f} MB", "certified within 2 GB", verdict(met)]
