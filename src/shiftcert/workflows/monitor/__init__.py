"""Watch a certificate's risks as labelled target rows arrive."""

from shiftcert.workflows.monitor.run import monitor
from shiftcert.workflows.monitor.state import Monitoring, WatchedRisk

__all__ = ["Monitoring", "WatchedRisk", "monitor"]
