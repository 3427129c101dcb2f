"""The `shiftcert` command.

A command is the function `command` in the module `shiftcert.cli.<name>`, with a line in `COMMANDS`. Cyclopts
makes its options and its help from the signature and the docstring, and it returns the exit status.
Nothing else is imported until a command is named, so `shiftcert --help` is instant.
"""

import gc
import os
import sys
from collections.abc import Sequence

from shiftcert._extras import UNUSED_ADAPTERS
from shiftcert._version import __version__
from shiftcert.cli.streams import complain, prepare_streams
from shiftcert.errors import InputError

OK = 0
BAD_INPUT = 2
NOT_CERTIFIED = 3
INTERRUPTED = 130
BROKEN_PIPE = 141

COMMANDS = {
    "demo": "See on synthetic fraud data what ignoring a shift costs, and what an audit catches.",
    "certify": "Find a threshold with a guarantee on the target, or say why there is none.",
    "audit": "Choose a few target rows to label, and certify with no assumption about the shift.",
    "report": "Write a saved certificate's report, with any backtest, audit or monitoring.",
    "apply": "Add a certificate's decisions to a file of rows.",
    "backtest": "Repeat a certification on labelled data, and count how often it fails.",
    "plan": "Estimate how many more labels would reach a goal.",
    "monitor": "Raise an alarm when new target labels show that a risk is too high.",
}

_HELP = """\
Usage: shiftcert COMMAND [OPTIONS]

Decision thresholds with a risk guarantee on a shifted population.

Commands:
{commands}

Start with:
  shiftcert demo --out demo
  shiftcert certify demo/source.csv demo/target.csv --at-most fpr=0.05

`shiftcert COMMAND --help` lists a command's options, and `shiftcert --version` gives the release.
Exit status: 0 done, 2 bad input, 3 nothing certified, 4 an alarm from monitor."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    prepare_streams()
    if arguments is None:
        _start_quickly()
    try:
        status = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        print(end="", flush=True)
    except InputError as error:
        complain("Error", str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        complain("Interrupted", "no output file is left half written.")
        return INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return BROKEN_PIPE
    except OSError as error:
        _drop_unwritten_output()
        complain("Error", f"{error}.")
        return BAD_INPUT
    return status


def _start_quickly() -> None:
    """For a process that is shiftcert's alone. Imports make many objects and no garbage."""
    gc.set_threshold(200_000)
    UNUSED_ADAPTERS.extend(["sklearn", "pandas", "polars", "dask", "matplotlib"])


def _dispatch(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name in COMMANDS:
        from shiftcert.cli.running import run

        return run(name, rest)
    if name == "--version":
        print(__version__)
    elif name in ("--help", "-h", "help"):
        print(_HELP.format(commands="\n".join(f"  {name:<10}{text}" for name, text in COMMANDS.items())))
    else:
        raise InputError(f"There is no command {name!r}. Begin with one of {', '.join(COMMANDS)}.")
    return OK


def _drop_unwritten_output() -> None:
    """If standard output is what failed, Python would try it again on exit and print the failure."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
