"""Watch a certificate's risks as labelled target rows arrive."""

from shiftcert.jobs.monitor.run import monitor
from shiftcert.jobs.monitor.state import Monitoring, WatchedRisk

__all__ = ["Monitoring", "WatchedRisk", "monitor"]
