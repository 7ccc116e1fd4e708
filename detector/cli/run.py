"""`detector run`"""

import logging
from contextlib import nullcontext
from typing import Any

import click

from detector.app.settings import ROLES, FileRun, KafkaRun, RunSettings
from detector.cli import options, progress
from detector.cli.alert import receiver_options
from detector.cli.framework import READABLE, Command, gather, option, print_json, stop_on_signals, warn_of_unused
from detector.cli.interface import interface_of, interface_options
from detector.cli.token import token_option
from detector.incidents.settings import AlertSettings
from detector.learning.policy import LearningPolicy
from detector.outputs.retention import Retention
from producers.site.settings import SiteSettings

log = logging.getLogger(__name__)

_FOR_FILES = ("format", "sensor", "internal", "intel")
_FOR_KAFKA = ("bootstrap", "prefix", "topics", "client", "partitions", "group", "role", "pack")


@click.command(cls=Command)
@options.files(required=False)
@option(
    "--model",
    type=options.FOLDER,
    help="A folder from `detector train`. Without it, Zeek and Suricata sessions build their own.",
)
@option("--out", type=options.FOLDER, help="With files: where benign.jsonl, malicious.jsonl and so on go.")
@option("--follow", is_flag=True, help="With files: wait for more lines, through rotations, until stopped.")
@option(
    "--keep",
    metavar="SIZE|AGE",
    type=Retention.parse,
    help="With files: delete the oldest output past a size such as 50GB or an age such as 90d.  [default: keep all]",
)
@interface_options
@options.site
@options.kafka
@option("--group", default=KafkaRun.group, help="Workers of one consumer group share the sessions.")
@option(
    "--role",
    type=click.Choice(ROLES),
    default=KafkaRun.role,
    help="A deployment has one hub and any number of workers.",
)
@option("--pack/--no-pack", default=False, help="Many verdicts a message, one a line.")
@option("--slim", is_flag=True, help="Verdicts without their session.")
@option(
    "--stop-after",
    type=options.COUNT,
    help="Stop after this many records, or at the end of the pack that holds the last.",
)
@option("--learn/--no-learn", "enabled", default=True, help="Whether to ask for labels and retrain.")
@options.learning
@option("--wait-for-fit", is_flag=True, help="Pause for each retrain, so that a replay learns the same at any speed.")
@option(
    "--state",
    type=options.FOLDER,
    help="Labels, incidents, the allowlist and the site's models.  "
    "[default: inside --out, or under ~/.local/state/detector]",
)
@option(
    "--listen",
    metavar="HOST:PORT",
    callback=options.address,
    help="Metrics, health and the console; port 0 picks a free one.  [default: 127.0.0.1:8707 for a service]",
)
@token_option
@option("--allowlist", type=READABLE, help="A TOML file of traffic that raises no alert; read again when it changes.")
@receiver_options
@options.json_output
def run(**given: Any) -> None:
    """Score sessions, from files to files or from Kafka to Kafka."""
    interface = interface_of(given)
    embedded, follow = bool(given["paths"] or interface), bool(given["follow"] or interface)
    if not embedded and not given["bootstrap"]:
        raise click.UsageError("give FILE... or --interface with --out, or --bootstrap")
    if embedded != bool(given["out"]):
        source = "--interface" if interface else "FILE..."
        raise click.UsageError(f"{source} and --out go together; to score through Kafka, use `detector replay`")
    if given["follow"] and not embedded:
        raise click.UsageError("--follow goes with FILE...; a topic is always followed")
    if given["keep"] and not embedded:
        raise click.UsageError("--keep goes with FILE...; a topic's own retention bounds it")
    if embedded:
        warn_of_unused(_FOR_KAFKA, "it is for a run from Kafka to Kafka, and this one is over files")
    else:
        warn_of_unused(_FOR_FILES, "over Kafka, logs are read beside the sensor, so give it to `detector replay`")

    from detector.app.rehearsal import rehearsing_for
    from detector.cli.summary import summary_json, summary_text
    from detector.models.storage import load_model
    from detector.stream.loop import Status

    status = Status()
    stop_on_signals(status.stop)
    learning, alerts, site = gather(LearningPolicy, given), gather(AlertSettings, given), gather(SiteSettings, given)
    settings = gather(RunSettings, given, learning=learning, alerts=alerts, site=site)
    worst, helped = None, rehearsing_for(given["model"]) if embedded else nullcontext()
    with helped, progress.counting("scored", lambda: status.sessions):
        model = load_model(given["model"]) if given["model"] else None
        if embedded:
            from detector.app.embedded import run_files

            worst = run_files(model, gather(FileRun, given, follow=follow, interface=interface), settings, status).worst
        else:
            from detector.app.brokered import run_kafka

            run_kafka(model, options.kafka_settings(given), gather(KafkaRun, given), settings, status)
    log.info("scored %d sessions in %.1f s and rejected %d records", status.sessions, status.seconds, status.rejected)
    if given["as_json"]:
        counts = {name: getattr(status, name) for name in ("sessions", "rejected", "seconds", "verdicts")}
        print_json(counts | summary_json(worst))
    elif embedded and not follow:
        click.echo(summary_text(status.verdicts, status.rejected, worst, given["out"]))
