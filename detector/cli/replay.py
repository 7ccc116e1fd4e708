"""`detector replay`"""

import logging
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from detector.app.settings import KafkaRun
from detector.cli import options, progress
from detector.cli.framework import Command, gather, option, print_json, stop_on_signals
from detector.cli.interface import interface_of, interface_options
from producers.kafka.settings import KafkaSettings
from producers.site.settings import SiteSettings

if TYPE_CHECKING:
    from producers.reader import Reader
    from producers.replay.sensor_topic import TopicReader

log = logging.getLogger(__name__)


def require_one_input(given: dict[str, Any]) -> None:
    if bool(given["paths"]) == bool(given["from_topic"]):
        raise click.UsageError("give FILE... or --from-topic, but not both")
    if given["from_topic"] and not given["bootstrap"]:
        raise click.UsageError("--from-topic needs --bootstrap")


@click.command(cls=Command)
@options.files(required=False)
@option(
    "--from-topic",
    metavar="TOPIC",
    help="In place of files, a topic of Zeek's, Suricata's or GoFlow2's records. Runs until stopped.",
)
@option("--follow", is_flag=True, help="Keep reading as the files grow and rotate.")
@interface_options
@options.site
@option("--model", type=options.FOLDER, help="A baseline model, whose history of the site the detections start from.")
@options.kafka
@option("--rate", type=options.POSITIVE, help="Sessions a second.  [default: as fast as possible]")
@option("--speed", type=options.POSITIVE, help="Follow the recorded times, this many times faster.")
@option("--max-lag", type=options.COUNT, help="Stay within this many sessions of what the workers have committed.")
@option("--group", default=KafkaRun.group, help="The workers' consumer group, for --max-lag.")
@option("--loop", "passes", type=options.COUNT, default=1, help="Passes over the files, each with its own ids.")
@option("--pack/--no-pack", default=True, help="Many sessions a message, or one JSON object each.")
@option(
    "--state",
    type=options.FOLDER,
    help="Where an interrupted replay keeps its place.  [default: ~/.local/state/detector]",
)
@options.json_output
def replay(**given: Any) -> None:
    """Send sessions from files, an interface or a sensor's topic into Kafka. Interrupted, the same command resumes."""
    if not interface_of(given):
        require_one_input(given)
    if not given["bootstrap"]:
        raise click.UsageError("give --bootstrap")
    if given["rate"] and given["speed"]:
        raise click.UsageError("give --rate or --speed, not both")
    if not given["paths"] and (given["speed"] or given["passes"] > 1):
        raise click.UsageError("--speed and --loop are for files, not --from-topic or --interface")
    if given["model"] and not given["model"].is_dir():
        raise click.BadParameter(f"{given['model']} does not exist", param_hint="--model")

    from producers.core.durable import default_state_root, load_state, locked, save_state
    from producers.kafka.admin import admin_client, ensure_topics
    from producers.kafka.client import connect
    from producers.kafka.lag import LagLimit
    from producers.replay.pacing import Pace, Rate, Speed
    from producers.replay.sender import Replay
    from producers.replay.state import POSITION_FILE, state_folder

    kafka = options.kafka_settings(given)
    topic = kafka.topic("sessions")
    pace: Pace | None = Rate(given["rate"]) if given["rate"] else Speed(given["speed"]) if given["speed"] else None
    route = kafka.bootstrap, topic, given["from_topic"] or given["interface"] or ""
    with ExitStack() as stack:
        folder = stack.enter_context(
            locked(state_folder(given["state"] or default_state_root(), route, given["paths"]))
        )
        if position := load_state(saved := folder / POSITION_FILE):
            log.info("resuming an interrupted replay; to start over, remove %s", saved)
        reader = stack.enter_context(closing(_feed(given, kafka, position, folder)))
        partitions = ensure_topics(kafka, ["sessions"])["sessions"]
        producer = stack.enter_context(closing(connect(kafka).producer()))
        sender = Replay(reader, producer, topic, partial(save_state, saved), given["pack"], pace)
        if most := given["max_lag"]:
            admin = stack.enter_context(admin_client(kafka))
            sender.lag = LagLimit(admin, partitions, given["group"], most, producer.flush)
        stop_on_signals(sender.stop)
        began = time.perf_counter()
        with progress.counting("sent", lambda: sender.sent):
            finished = sender.run()
        seconds = time.perf_counter() - began
        if finished:
            saved.unlink(missing_ok=True)
    if finished and not sender.sent and not position:
        raise click.ClickException("the input holds no sessions")
    log.info(
        "sent %d sessions to %s in %.1f s%s", sender.sent, topic, seconds, "" if finished else "; run again to resume"
    )
    if given["as_json"]:
        skipped = reader.skipped.records
        print_json({"sessions": sender.sent, "skipped": skipped, "seconds": seconds, "finished": finished})


def _feed(given: dict[str, Any], kafka: KafkaSettings, position: dict[str, Any], state: Path) -> "Reader | TopicReader":
    from producers.reader import Reader
    from producers.replay.sensor_topic import TopicReader

    site = gather(SiteSettings, given)
    if source := given["from_topic"]:
        if source == kafka.topic("sessions"):
            raise click.UsageError(f"{source} is where the sessions go; --from-topic names the sensor's own topic")
        return TopicReader(kafka, source, f"{kafka.topic('sessions')}.replay", position, state, site)
    return Reader(
        given["paths"],
        given["format"],
        given["passes"],
        position,
        given["follow"],
        state,
        site,
        interface=interface_of(given),
        or_tables=True,
    )
