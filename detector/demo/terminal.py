"""What the demo says, on standard error. Imports nothing heavy, so that its first words come at once."""

import logging
import shutil
import sys
import textwrap
from typing import Any

import click

_WIDEST = 110


def heading(title: str) -> None:
    click.secho(f"\n{title}", err=True, bold=True)


def say(text: str, indent: int = 3, **style: Any) -> None:
    """In a terminal the text is wrapped, with each link kept whole."""
    margin = " " * indent
    width = min(_WIDEST, shutil.get_terminal_size().columns) if sys.stderr.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(width, margin, margin, break_long_words=False, break_on_hyphens=False)
    click.secho("\n".join(map(wrapper.fill, text.split("\n"))), err=True, **style)


def quieten_log() -> None:
    """Leave only warnings, the progress of compiling and where the token is, unless --verbose was given."""
    if logging.getLogger("detector").level == logging.INFO:
        for name in ("detector", "producers"):
            logging.getLogger(name).setLevel(logging.WARNING)
        for name in ("detector.console.guard", "producers.compiling"):
            logging.getLogger(name).setLevel(logging.INFO)
