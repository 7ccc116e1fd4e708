"""`detector simulate`"""

import threading
import time
from typing import IO, Any

import click

from detector.cli import options
from detector.cli.framework import Command, option, stop_on_signals


@click.command("simulate", cls=Command)
@click.argument("file", type=click.File("wb"), default="-")
@option("--seconds", type=options.POSITIVE, default=600.0, help="The span of time that the log covers.")
@option("--sessions-per-second", type=options.POSITIVE, default=20.0, help="Roughly.")
@option("--live", is_flag=True, help="Let that span end now, then go on in real time until stopped.")
@option("--attacks/--no-attacks", default=True, help="Scans, floods, guessed passwords and beacons.")
@option("--labelled", type=options.SHARE, default=1.0, help="The share of sessions that carry their label.")
@options.seed
def write_simulated(file: IO[bytes], **given: Any) -> None:
    """Write a Zeek conn.log of made-up traffic, to FILE or standard output. It proves no accuracy."""
    from producers.core.durable import writing
    from producers.simulator import EPOCH, conn_log
    from producers.simulator.spans import as_they_end, spans

    stop, seconds, live = threading.Event(), given["seconds"], given["live"]
    stop_on_signals(stop)
    start = time.time() - seconds if live else EPOCH
    chosen = {name: given[name] for name in ("seed", "attacks", "labelled")}
    pieces = spans(start, None if live else seconds, rate=given["sessions_per_second"], **chosen)
    for number, traffic in enumerate(as_they_end(pieces, stop) if live else pieces):
        with writing(file.name):
            file.write(conn_log(traffic, header=number == 0, labels=given["labelled"] > 0))
            file.flush()
        if stop.is_set():
            break
