"""The options with which `run` and `replay` take live packets in place of files."""

from typing import Any

import click

from detector.cli.framework import option, options
from producers.meter import Interface

interface_options = options(
    option("--interface", metavar="NAME", help="In place of files, capture packets there. Runs until stopped."),
    option("--capture-filter", metavar="FILTER", help="With --interface: which packets, in tcpdump's language."),
)


def interface_of(given: dict[str, Any]) -> Interface | None:
    if given["capture_filter"] and not given["interface"]:
        raise click.UsageError("--capture-filter goes with --interface")
    if given["interface"] and (given["paths"] or given.get("from_topic")):
        raise click.UsageError("--interface takes the place of FILE... and --from-topic; give only one of them")
    return Interface(given["interface"], given["capture_filter"]) if given["interface"] else None
