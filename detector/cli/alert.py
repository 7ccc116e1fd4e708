"""`detector test-alert`, and the options that say where alerts go."""

import time
from typing import Any

import click

from detector.cli.framework import READABLE, Command, gather, option, options
from detector.cli.options import POSITIVE
from detector.incidents.settings import AlertSettings


def _as_table(given: object) -> dict[str, Any]:
    """A table of the config file, or KIND=URL."""
    if isinstance(given, dict):
        return given
    kind, _, url = str(given).partition("=")
    if not (kind.isalpha() and url):
        raise click.BadParameter("write it as KIND=URL, or as a [[receiver]] table in the --config file")
    return {"kind": kind, "url": url}


receiver_options = options(
    option("--syslog", metavar="URL", multiple=True, help="Send incidents to udp://, tcp:// or tls://HOST:PORT."),
    option("--webhook", metavar="URL", multiple=True, help="POST each incident event here."),
    option(
        "--receiver", metavar="KIND=URL", multiple=True, type=_as_table,
        help="Send incidents to slack, teams, splunk, elasticsearch or opensearch. Any URL may be env:NAME or "
        "file:PATH. A [[receiver]] table in the config file can add a token, headers and a least severity.",
    ),
    option("--console-url", metavar="URL", help="Where people reach the console, for the links in chat messages."),
    option("--alert-ca", type=READABLE, help="Certificates to trust for receivers, in place of the system's."),
    option("--alert-timeout", type=POSITIVE, default=AlertSettings.alert_timeout, help="Seconds to wait for them."),
)  # fmt: skip


@click.command("test-alert", cls=Command)
@receiver_options
def send_test_alert(**given: Any) -> None:
    """Send a made-up incident to every receiver, whatever its least severity."""
    import orjson

    from detector.incidents.ecs import made_up_event
    from detector.incidents.receivers import receivers_of
    from detector.incidents.receivers.receiver import DeliveryError

    if not (receivers := receivers_of(gather(AlertSettings, given))):
        raise click.UsageError("give --syslog, --webhook or --receiver, or the --config that names them")
    event, failures = orjson.dumps(made_up_event(time.time())), []
    for receiver in receivers:
        try:
            if refusals := receiver.send([event], 0):
                failures.append(f"the {receiver.name} refused it: {refusals[0]}")
            else:
                click.echo(f"sent a test alert to the {receiver.name}")
        except DeliveryError as error:
            failures.append(str(error))
    if failures:
        raise click.ClickException("; ".join(failures))
