"""The library's messages name Python arguments. In the shell they name flags."""

import re
from dataclasses import fields

from shiftcert.settings import Settings

_NAMES = "|".join(field.name for field in fields(Settings))
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_MENTION = re.compile(
    rf"""
      (?<!\w){_QUOTED}                                                  # A user's text stays as it is.
    | (?<!\S)\w+(?:=(?:{_QUOTED}|\[.*?\]|\{{.*?\}}|False)?)?
      [ ]\((?P<given>--[a-z-]+)(?P<example>[ ][^()]*)?\)                # positive= (--positive)
    | (?<![^\s(])(?P<assigned>{_NAMES})=(?P<value>{_QUOTED}|\d+)?(?=[.,:)]*(?:\s|$))  # method='ltt'
    | (?:(?<!\S)(?=[a-z]+_) | (?<=no[ ]option[ ]) | (?<=meaning[ ]without[ ]))
      (?P<compound>{_NAMES})(?=[.,:]?(?:\s|$))                          # weight_bins
    | ^(?P<subject>{_NAMES})(?=[ ](?:is|includes|belongs|has|holds|must)[ ])  # confidence is 95
    """,
    re.VERBOSE,
)


def in_shell_terms(message: str) -> str:
    """Write each argument of `certify` that a message names as its flag.

    >>> in_shell_terms("method='ltt' has no option weight_bins.")
    "--method 'ltt' has no option --weight-bins."
    >>> in_shell_terms("Pass check_scale=False (--no-check-scale).")
    'Pass --no-check-scale.'
    """
    return _MENTION.sub(_as_flag, message.replace(" within bounds=", " within --loss-bounds "))


def _as_flag(mention: re.Match[str]) -> str:
    if given := mention["given"]:
        argument, _, value = mention[0].rpartition(f" ({given}")[0].partition("=")
        if value == "False" and given == f"--no-{argument.replace('_', '-')}":
            return given
        if argument.replace("_", "-") != given[2:]:
            return mention[0]
        return given + (mention["example"] or (value and f" {value}"))
    if name := mention["assigned"] or mention["compound"] or mention["subject"]:
        return " ".join(filter(None, ("--" + name.replace("_", "-"), mention["value"])))
    return mention[0]
