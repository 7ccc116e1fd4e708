"""`detector search`"""

import logging
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from itertools import chain
from pathlib import Path
from typing import Any

import click

from detector.cli.framework import Command, gather
from detector.outputs.retention import seconds_of

log = logging.getLogger(__name__)


def moment(text: str) -> datetime:
    """
    >>> moment("2024-04-19 02:00") == moment("2024-04-19T04:00+02:00") == moment("1713492000")
    True
    """
    try:
        if (age := seconds_of(text)) is not None:
            return datetime.now(UTC) - timedelta(seconds=age)
        if text.replace(".", "", 1).isdecimal() and len(text) != len("20240419"):
            return datetime.fromtimestamp(float(text), UTC)
        parsed = datetime.fromisoformat(text)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text} is not a time such as 2024-04-19T14:30, epoch seconds, or an age such as 2h"
        ) from None


def network(text: str) -> object:
    return ip_network(text.strip(), strict=False)


@click.command(cls=Command)
@click.argument("out", type=Path)
@click.option("--address", "networks", metavar="IP|CIDR", type=network, multiple=True, help="At either end.")
@click.option("--port", "ports", metavar="N", type=click.IntRange(0, 65535), multiple=True, help="At either end.")
@click.option("--verdict", "verdicts", type=click.Choice(("benign", "ambiguous", "malicious"), False), multiple=True)
@click.option("--since", metavar="T", type=moment, help="2024-04-19T14:30 (UTC unless it says), epoch seconds, or 2h.")
@click.option("--until", metavar="T", type=moment, help="Sessions that began before this.")
@click.option("--as", "form", type=click.Choice(("table", "jsonl", "csv")), default="table", show_default=True)
def search(out: Path, form: str, **given: Any) -> None:
    """Find verdicts in OUT, the --out of a run, oldest first.

    A verdict must meet every option. An option that is repeated is met by any of its values.
    """
    from detector.outputs import search
    from detector.outputs.display import WRITERS

    query = gather(search.Query, given)
    if query.since and query.until and query.since > query.until:
        raise click.UsageError("--since is after --until")
    lines = search.search(out, query)
    first = next(lines, None)
    WRITERS[form](chain([first] if first else [], lines), sys.stdout)
    if not first:
        log.info("no verdict matches%s", search.why_none(out, query))
