"""`shiftcert report`."""

import json
from pathlib import Path

import shiftcert
from shiftcert.cli import OK
from shiftcert.cli.console import show
from shiftcert.cli.outputs import check_outputs
from shiftcert.errors import InputError


def command(
    certificate: Path,
    /,
    *,
    out: Path,
    backtest: Path | None = None,
    audit: Path | None = None,
    monitor: Path | None = None,
) -> int:
    """Write a saved certificate's report, with any further evidence.

    Example: shiftcert report cert.json --out report.html --monitor state.json

    Exit status: 0 written, 2 bad input.

    Parameters
    ----------
    certificate
        A file from shiftcert certify --out, or an audit's certificate.
    out
        The HTML file to write.
    backtest
        A file with what shiftcert backtest --json printed.
    audit
        The certificate of an audit of the same rule.
    monitor
        The --state file of shiftcert monitor, for this certificate.
    """
    cert = shiftcert.load(certificate)
    evidence = {
        "backtest": backtest and _read_backtest(backtest),
        "audit": audit and shiftcert.load(audit),
        "monitor": monitor and _read_monitor(monitor),
    }
    check_outputs({"--out": out}, [certificate, backtest, audit, monitor])
    cert.report(out, **evidence)
    show(f"The report is in {out}.")
    return OK


def _read_backtest(path: Path) -> object:
    from shiftcert.records import storage
    from shiftcert.records.backtest import Backtest

    try:
        return storage.decode(json.loads(path.expanduser().read_bytes()), Backtest, str(path))
    except ValueError as error:
        raise InputError(
            f"--backtest {str(path)!r} is not a backtest's result. Give a file with all that shiftcert "
            "backtest --json printed."
        ) from error


def _read_monitor(path: Path) -> object:
    from shiftcert.jobs.monitor.state import read_state

    if (state := read_state(path.expanduser())) is None:
        raise InputError(
            f"--monitor {str(path)!r} does not exist. Give the --state file of shiftcert monitor."
        )
    return state
