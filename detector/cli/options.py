"""Options that several commands take."""

import os
from pathlib import Path
from typing import Any

import click

from detector.cli.framework import READABLE, Decorator, gather, option, options
from detector.learning.policy import LearningPolicy
from producers.kafka.security import MECHANISMS, Security
from producers.kafka.settings import CLIENTS, KafkaSettings

FOLDER = click.Path(file_okay=False, path_type=Path)
SHARE = click.FloatRange(0, 1)
POSITIVE = click.FloatRange(0, min_open=True)
COUNT = click.IntRange(1)


def files(required: bool) -> Decorator:
    return options(
        click.argument("paths", metavar="FILE..." if required else "[FILE...]", nargs=-1, required=required, type=Path),
        option("--format", help="The files' format, when their content should not decide."),
    )


json_output = option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
seed = option("--seed", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same result.")

ambiguous_share = option(
    "--ambiguous-share",
    type=click.FloatRange(0, 1, min_open=True),
    help="The most of the traffic that may be ambiguous.  [default: 0.1 for train; afterwards, the model's]",
)

internal = option(
    "--internal",
    metavar="CIDR",
    multiple=True,
    help="One of the site's own networks.  [default: what the log says, or else the private ranges]",
)
site = options(
    option(
        "--sensor", metavar="NAME", help="Tells this sensor's hosts from another's.  [default: this machine's name]"
    ),
    internal,
    option("--intel", type=READABLE, multiple=True, help="A list of bad addresses, networks or domains."),
)

kafka = options(
    option("--bootstrap", metavar="HOST:PORT", help="Kafka's brokers, separated by commas."),
    option("--prefix", default=KafkaSettings.prefix, help="Topics are PREFIX.sessions, PREFIX.benign and so on."),
    option("--topic", "topics", metavar="STREAM=NAME", multiple=True, help="Rename one topic, as in malicious=alerts."),
    option("--client", type=click.Choice(CLIENTS), help="By default confluent, if it is installed."),
    option("--partitions", type=COUNT, default=KafkaSettings.partitions, help="For topics that must be created."),
    option("--kafka-tls/--no-kafka-tls", default=None, help="[default: on with any other --kafka option]"),
    option("--kafka-ca", type=READABLE, help="PEM certificates to trust, in place of the system's."),
    option("--kafka-cert", type=READABLE, help="Our PEM certificate, for a broker that asks for one."),
    option("--kafka-key", type=READABLE, help="Its key, if that is in another file."),
    option("--kafka-key-password-file", type=READABLE, help="Or set DETECTOR_KAFKA_KEY_PASSWORD."),
    option("--kafka-sasl", type=click.Choice(MECHANISMS, case_sensitive=False), help="How to log in."),
    option("--kafka-user", metavar="NAME", help="Whom to log in as."),
    option("--kafka-password-file", type=READABLE, help="Or set DETECTOR_KAFKA_PASSWORD."),
)

learning = options(
    option(
        "--label-budget",
        type=SHARE,
        help="The share of sessions to ask labels for.  "
        "[default: 0.01 in a replay, up to 500 a second; else --labels-per-hour]",
    ),
    option(
        "--labels-per-hour",
        type=click.FloatRange(0),
        default=LearningPolicy.labels_per_hour,
        help="Requests to people, for the whole deployment.",
    ),
    option(
        "--label-delay",
        type=click.IntRange(0),
        default=LearningPolicy.label_delay,
        help="Sessions scored before a record's own label answers its request.",
    ),
    option(
        "--window",
        type=click.IntRange(100),
        default=LearningPolicy.window,
        help="The most labelled sessions in a retrain.",
    ),
    option(
        "--retrain-labels", type=COUNT, default=LearningPolicy.retrain_labels, help="New labels that start a retrain."
    ),
    option(
        "--retrain-seconds",
        type=click.FloatRange(0),
        default=LearningPolicy.retrain_seconds,
        help="Retrain this often while people's labels come.",
    ),
    option(
        "--retrain-sessions",
        type=COUNT,
        default=LearningPolicy.retrain_sessions,
        help="Retrain this often in a replay.",
    ),
    seed,
    ambiguous_share,
)


def kafka_settings(given: dict[str, Any]) -> KafkaSettings:
    if any("=" not in pair for pair in given["topics"]):
        raise click.BadParameter("write it as STREAM=NAME, as in malicious=alerts", param_hint="--topic")
    renamed = dict(pair.split("=", 1) for pair in given["topics"])
    if len(renamed) < len(set(given["topics"])):
        raise click.BadParameter("it gives one stream several names", param_hint="--topic")
    return gather(KafkaSettings, given, renamed=renamed, security=_security(given))


def _security(given: dict[str, Any]) -> Security:
    """A password goes over TLS unless the user says otherwise."""
    chosen = {name: given[f"kafka_{name}"] for name in ("ca", "cert", "key", "sasl", "user")}
    tls = any(chosen.values()) if given["kafka_tls"] is None else given["kafka_tls"]
    secrets: dict[str, Any] = {name: _secret(given, f"kafka_{name}") for name in ("password", "key_password")}
    return Security(tls, **chosen | secrets)


def _secret(given: dict[str, Any], name: str) -> str | None:
    """No option takes a secret itself, since every user of a machine can read a command line."""
    if not (file := given[f"{name}_file"]):
        return os.environ.get(f"DETECTOR_{name.upper()}") or None
    try:
        return str(file.read_text("utf-8-sig")).rstrip("\n")
    except UnicodeDecodeError:  # its message quotes a byte of the secret
        raise click.BadParameter(f"{file} is not UTF-8 text") from None


def address(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("write it as HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)
