"""The time and the peak memory of one piece of work, in a process of its own. It needs GNU/Linux."""

import ctypes
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

Work = Callable[[], Any]
Case = Callable[[int], Work]
"""Makes the input for a number of rows, and returns the work to time. It must be picklable."""

FEWEST_ROWS = 400
REPEATS, PATIENCE = 7, 0.4
"""The best of this many runs counts, but none starts after this many seconds."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: float
    """The largest resident memory of the whole process, in MB."""
    idle: float = 0.0
    """The part of it that Python and the imports take."""
    answer: Any = None


@dataclass(frozen=True)
class Bench:
    """How work is measured. `scale` multiplies every number of rows."""

    scale: float = 1.0
    peers: bool = True
    cpu_time: bool = False
    natural: Path | None = None

    def rows(self, wanted: int) -> int:
        return max(round(wanted * self.scale), FEWEST_ROWS)

    def apart(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function in a new process, so that its memory shows in no other measurement."""
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()

    def time(self, case: Case, rows: int, warm_up: Case | None = None) -> Run:
        """A first run on a few rows, of `warm_up` or else of the case itself, does the imports."""
        return self.apart(_measure, case, rows, warm_up or case, self.cpu_time)

    def shell(self, *arguments: object) -> Run:
        """One `shiftcert` command, from Python's start to its exit. The answer is what it prints."""
        return _command(("-m", "shiftcert", *arguments), self.cpu_time)

    def python(self, *arguments: object) -> Run:
        return _best(lambda: _command(arguments, self.cpu_time))


def _best(once: Callable[[], Run]) -> Run:
    runs = [once()]
    while len(runs) < REPEATS and sum(run.seconds for run in runs) < PATIENCE:
        runs.append(once())
    return min(runs, key=lambda run: run.seconds)


def _measure(case: Case, rows: int, warm_up: Case, cpu_time: bool) -> Run:
    clock = time.process_time if cpu_time else time.perf_counter
    warm_up(FEWEST_ROWS)()
    idle, work = _settle(), case(rows)
    _settle()

    def once() -> Run:
        start = clock()
        answer = work()
        return Run(clock() - start, _megabytes("VmHWM"), idle, answer)

    return _best(once)


def _settle() -> float:
    """Hand freed memory back to the system, forget the peak so far, and give the memory that is left."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _command(arguments: tuple[object, ...], cpu_time: bool) -> Run:
    words, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime if cpu_time else time.perf_counter() - start
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 3):  # A refusal is an ordinary result.
        raise subprocess.CalledProcessError(code, words)
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, answer=printed)
