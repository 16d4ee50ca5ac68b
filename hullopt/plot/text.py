"""Literal text for class labels and column names, which come from data."""

import re

import matplotlib as mpl

_TEX_COMMANDS = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def escape_text(value: object) -> str:
    """Return a string that matplotlib renders as ``str(value)``.

    Unlike ``parse_math=False``, escaping also holds in a legend that the user creates later.
    """
    text = str(value)
    if mpl.rcParams["text.usetex"]:
        return re.sub(r"[\\^~<>|#$%&_{}]", lambda m: _TEX_COMMANDS.get(m[0], rf"\{m[0]}"), text)
    is_markup = text.count("$") > 1 or r"\$" in text
    return text.replace("$", r"\$") if is_markup and mpl.rcParams["text.parse_math"] else text
