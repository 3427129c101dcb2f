"""Repeat a certification where the target's labels are known."""

from shiftcert.jobs.backtest.run import backtest

__all__ = ["backtest"]
