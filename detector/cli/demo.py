"""`detector demo`"""

import sys
import threading
from typing import Any

import click

from detector.cli import options
from detector.cli.framework import Command, option, print_json, stop_on_signals
from detector.demo.terminal import quieten_log, say

_SECONDS = 8


@click.command(cls=Command)
@option(
    "--seconds",
    type=options.POSITIVE,
    help=f"How long the traffic runs.  [default: {_SECONDS}, and in a terminal the console then stays until Ctrl-C]",
)
@options.kafka
@option("--listen", metavar="HOST:PORT", callback=options.address, help="The console's address.")
@options.seed
@options.json_output
def demo(seconds: float | None, **given: Any) -> None:
    """Find a beacon in a simulated office, and learn from the answer to its incident.

    With --bootstrap it goes through Kafka, on topics of its own that it deletes at the end.
    """
    kafka = options.kafka_settings(given) if given["bootstrap"] else None
    stop_on_signals(interrupted := threading.Event())
    quieten_log()
    say("This traffic is simulated. It shows the detector at work, and proves nothing about its accuracy.", indent=0)

    from detector.demo.run import Demo

    attended = sys.stdin.isatty() and sys.stdout.isatty()
    lingers = attended and not seconds
    counts = Demo(seconds or _SECONDS, given["seed"], kafka, given["listen"], attended, lingers, interrupted).run()
    if given["as_json"]:
        print_json({"simulated": True, **counts})
    else:
        click.echo(f"Scored {counts['sessions']:,} simulated sessions.")
