"""Parse one command's arguments and run it."""

import warnings
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter
from rich.console import Console

from shiftcert.cli import OK
from shiftcert.cli.flags import in_shell_terms
from shiftcert.cli.streams import complain
from shiftcert.errors import InputError


class _HelpConsole(Console):
    def on_broken_pipe(self) -> None:
        """Leave it to `main`, where Rich would exit with a status of its own."""
        raise BrokenPipeError


def run(name: str, arguments: list[str]) -> int:
    app = App(
        name=f"shiftcert {name}",
        console=_HelpConsole(),
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        version_flags=(),
    )
    app["--help"].show = False
    app.default(import_module(f"shiftcert.cli.{name}").command)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(f"{' '.join(str(error).split())} See: shiftcert {name} --help") from error
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain("Warning", " ".join(str(message).split()))
        try:
            return command(*bound.args, **bound.kwargs) or OK
        except InputError as error:
            raise InputError(in_shell_terms(str(error))) from error
