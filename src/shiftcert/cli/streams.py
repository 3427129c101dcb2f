"""Plain text for any terminal. This module loads with every command line, so it imports next to nothing."""

import codecs
import io
import sys

_IN_ASCII = {"≥": ">=", "≤": "<=", "±": "+/-", "×": "x", "−": "-", "→": "->", "…": "..."}
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPED = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey: escapes, line ends and changes of direction."""
    return text.translate(_ESCAPED)


def complain(kind: str, message: str) -> None:
    """One line on standard error."""
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def prepare_streams() -> None:
    """A character that the terminal's encoding lacks is spelled out, and raises no error."""
    codecs.register_error("shiftcert", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="shiftcert")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(sign) or ascii(sign)[1:-1] for sign in missing), error.end
