"""`detector check`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from detector.app.settings import ROLES, KafkaRun
from detector.cli import options
from detector.cli.framework import Command, option, print_json
from producers.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from producers.kafka.rights import Right

_READS = {"replay": (), "worker": ("sessions", "models"), "hub": ("review", "reports", "labels", "models")}
_WRITES = {
    "replay": ("sessions",),
    "worker": ("benign", "malicious", "ambiguous", "rejected", "review", "reports"),
    "hub": ("models",),
}


@click.command(cls=Command)
@options.kafka
@option("--role", type=click.Choice(("replay", *ROLES)), default=KafkaRun.role, help="`all` is worker and hub.")
@option("--group", default=KafkaRun.group, help="The workers' consumer group.")
@option("--model", type=options.FOLDER, help="As given to `run`, since it decides what the hub reads and writes.")
@option("--from-topic", metavar="TOPIC", help="As given to `replay`.")
@option("--max-lag", type=options.COUNT, help="As given to `replay`.")
@options.json_output
def check(**given: Any) -> None:
    """Test the connection to Kafka, and name each topic or permission that a role lacks. It changes nothing."""
    if not given["bootstrap"]:
        raise click.UsageError("give --bootstrap")

    from producers.kafka.admin import admin_client
    from producers.kafka.rights import MISSING, examine

    kafka, role = options.kafka_settings(given), given["role"]
    schema = None
    if given["model"] and role in ("hub", "all"):
        from detector.models.storage import load_model

        schema = load_model(given["model"]).base.schema.name
    rights = list(dict.fromkeys(rights_of(role, kafka, schema, given["from_topic"], bool(given["max_lag"]))))
    with admin_client(kafka) as admin:
        findings = list(examine(admin, kafka, rights))
    missing = [each.subject for each in findings if each.outcome == MISSING]
    if given["as_json"]:
        print_json({"role": role, "missing": missing, "findings": [each._asdict() for each in findings]})
    else:
        for each in findings:
            outcome = click.style(f"{each.outcome:8}", fg="red" if each.outcome == MISSING else None)
            click.echo(f"{outcome} {each.subject}{each.detail and f' ({each.detail})'}")
    if missing:
        raise click.ClickException(f"the role {role} lacks {len(missing)} of the {len(findings)} things that it needs")


def rights_of(
    role: str, kafka: KafkaSettings, schema: str | None = None, from_topic: str | None = None, max_lag: bool = False
) -> Iterator["Right"]:
    """All that a role needs on existing topics. `schema` is that of its --model, if it has one."""
    from producers.kafka.rights import Right

    for part in ("worker", "hub") if role == "all" else (role,):
        reads = _READS[part] + ("sessions",) * (part == "hub" and not schema)
        writes = _WRITES[part] + ("incidents",) * (part == "hub" and schema in (None, "flow"))
        yield from (Right("Read", "topic", kafka.topic(stream)) for stream in reads)
        yield from (Right("Write", "topic", kafka.topic(stream)) for stream in writes)
    if role in ("worker", "all"):
        yield Right("Read", "group", kafka.group)
    if role in ("hub", "all"):
        yield Right("Read", "group", f"{kafka.group}.hub.", prefixed=True)
    if role == "replay" and from_topic:
        yield Right("Read", "topic", from_topic)
        yield Right("Read", "group", f"{kafka.topic('sessions')}.replay")
    if role == "replay" and max_lag:
        yield Right("Describe", "group", kafka.group)
    yield Right("IdempotentWrite", "cluster")
