"""The library's messages, for somebody who has a page in front of them and no command line.

A message puts the option that does what it suggests in brackets: "Choose some (--levels)."
"""

import re

from ..core.errors import InputError

_OPTION = re.compile(r" \((?:apply )?--[a-z][a-z0-9 -]*\)")
_CONTROLS = {
    "--adjust": "Adjust for",
    "--anchors": "Anchors",
    "--by": "The chosen column",
    "--from": "The samples to model on",
    "--hold-out": "Test by hiding",
    "--keep": "Biology to keep",
    "--levels": "Groups",
    "--pair": "Pair by",
    "--patient": "Patient",
    "--template-group": "The template's group",
    "--within": "Compare within",
}


def on_screen(message: object) -> str:
    """An error or a note without its options, and with the name of the control that it is about."""
    if isinstance(message, InputError) and message.source in _CONTROLS:
        message = InputError(_CONTROLS[message.source], message.cause, message.remedy)
    return _OPTION.sub("", str(message))
