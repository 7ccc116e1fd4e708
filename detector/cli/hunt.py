"""`detector hunt`"""

import logging
from pathlib import Path
from typing import Any

import click

from detector.cli import options
from detector.cli.framework import Command, option, print_json

log = logging.getLogger(__name__)


@click.command(cls=Command)
@options.files(required=True)
@options.site
@option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with a timeline of each finding.",
)
@options.json_output
def hunt(report: Path | None, as_json: bool, **given: Any) -> None:
    """Rank the hosts and findings in a sensor's stored logs or a capture. It needs no model."""
    from detector.hunting import hunt as hunting

    found = hunting.hunt(**given)
    if report:
        from detector.hunting.report import write_report

        write_report(found, report, ", ".join(path.resolve().name for path in given["paths"][:5]))
        log.info("wrote %s", report)
    print_json(found.as_json()) if as_json else click.echo(str(found))
