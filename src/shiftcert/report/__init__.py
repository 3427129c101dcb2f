"""A certificate for people: a page to sign off, a notebook display, and their plots."""

from shiftcert.report.backtest import plot_backtest
from shiftcert.report.notebook import notebook_html
from shiftcert.report.page import write_report
from shiftcert.report.plots import plot_balance, plot_groups, plot_price, plot_risk, plot_weights

__all__ = [
    "notebook_html",
    "plot_backtest",
    "plot_balance",
    "plot_groups",
    "plot_price",
    "plot_risk",
    "plot_weights",
    "write_report",
]
