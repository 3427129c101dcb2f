"""Decision thresholds with a risk guarantee on a shifted population."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shiftcert._version import __version__
from shiftcert.errors import InputError

if TYPE_CHECKING:
    from shiftcert.certificate import Certificate, load
    from shiftcert.estimators import CertifiedClassifier, CertifiedIntervalRegressor, CertifiedSetPredictor
    from shiftcert.jobs.apply import apply
    from shiftcert.jobs.audit import Audit, audit, load_audit
    from shiftcert.jobs.backtest import backtest
    from shiftcert.jobs.certify import certify
    from shiftcert.jobs.estimate_weights import estimate_weights
    from shiftcert.jobs.monitor import monitor
    from shiftcert.jobs.plan import plan
    from shiftcert.rules import Loss

__all__ = [
    "Audit",
    "Certificate",
    "CertifiedClassifier",
    "CertifiedIntervalRegressor",
    "CertifiedSetPredictor",
    "InputError",
    "Loss",
    "__version__",
    "apply",
    "audit",
    "backtest",
    "certify",
    "estimate_weights",
    "load",
    "load_audit",
    "monitor",
    "plan",
]

# Each name is imported on first use, so that `import shiftcert` and `shiftcert --help` are quick.
_HOMES = {
    "Certificate": "certificate",
    "load": "certificate",
    "Loss": "rules",
    "certify": "jobs.certify",
    "estimate_weights": "jobs.estimate_weights",
    "apply": "jobs.apply",
    "Audit": "jobs.audit",
    "audit": "jobs.audit",
    "load_audit": "jobs.audit",
    "backtest": "jobs.backtest",
    "plan": "jobs.plan",
    "monitor": "jobs.monitor",
    "CertifiedClassifier": "estimators",
    "CertifiedSetPredictor": "estimators",
    "CertifiedIntervalRegressor": "estimators",
}


def __getattr__(name: str) -> Any:
    if name in ("estimators", "report", "stats", "synthetic", "weights"):
        return import_module(f"shiftcert.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'shiftcert' has no attribute {name!r}")
    return getattr(import_module(f"shiftcert.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
