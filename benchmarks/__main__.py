"""Measure shiftcert on one core, beside its peers, and print the results as Markdown tables.

    pip install ".[benchmarks]"
    python -m benchmarks [--natural FOLDER] [--only speed sets] [--no-peers]

Each case runs in a process of its own, and neither imports nor making the input are timed. MAPIE needs about
15 GB of memory, and the Parquet folder 3 GB of temporary disk.
"""

import argparse
import os
import platform
import re
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks.interfaces import folder, interfaces
from benchmarks.markdown import line
from benchmarks.measure import Bench
from benchmarks.real import real
from benchmarks.scaling import scaling
from benchmarks.targets import cores, rules, sets, speed, start

GROUPS = {
    group.__name__: group for group in (real, speed, rules, cores, sets, start, scaling, interfaces, folder)
}
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def machine(bench: Bench) -> str:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    packages = ["shiftcert", "numpy", "scipy", "scikit-learn", "lightgbm", *["mapie", "skada"] * bench.peers]
    clock = "CPU" if bench.cpu_time else "Wall"
    return (
        f"{clock} time on one core of {(processors or [platform.machine()])[0]}, "
        f"with {memory:.0f} GB of memory. Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in packages)}."
    )


def show(bench: Bench, names: Iterable[str]) -> None:
    print(machine(bench))
    for name in names:
        rows = GROUPS[name](bench)
        header = next(rows)
        print(f"\n### {name.capitalize()}\n\n{GROUPS[name].__doc__}\n")
        print(line(header), line(["---"] * len(header)), sep="\n", flush=True)
        for row in rows:
            print(line(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS), help="the tables to make")
    parser.add_argument("--natural", type=Path, help="the folder of natural.py and its tables")
    parser.add_argument("--no-peers", action="store_true", help="leave out what shiftcert is compared with")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply every number of rows")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, in place of wall time")
    chosen, began = parser.parse_args(), time.perf_counter()
    os.environ.update(dict.fromkeys(THREADS, "1"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Not every library heeds a variable.
    show(Bench(chosen.scale, not chosen.no_peers, chosen.cpu_time, chosen.natural), chosen.only)
    print(f"\nThe whole run took {(time.perf_counter() - began) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
