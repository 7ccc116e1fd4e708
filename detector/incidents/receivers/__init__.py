"""The kinds of receiver. To add one, subclass `Webhook` or `Receiver` and name it in `KINDS`."""

from collections import Counter
from collections.abc import Callable
from pkgutil import resolve_name

import msgspec

from detector.incidents.receivers.receiver import Receiver, ReceiverSettings
from detector.incidents.settings import AlertSettings
from producers.errors import InputError

KINDS = {
    "syslog": "syslog:Syslog",
    "webhook": "webhook:Webhook",
    "slack": "chat:Slack",
    "teams": "chat:Teams",
    "splunk": "siem:Splunk",
    "elasticsearch": "siem:Elasticsearch",
    "opensearch": "siem:Elasticsearch",
}
"""Each kind's module and class. Only those in use are imported, since httpx is slow to load."""
_OUTPUTS = "file", "topic"


def receivers_of(alerts: AlertSettings, own_url: Callable[[], str | None] = lambda: None) -> list[Receiver]:
    """One without a name is named for its kind: `webhook`, then `webhook-2`. Raises `InputError`.

    Links lead to the `console_url` or, failing that, to where `own_url` says that the console listens.
    """
    if alerts.console_url and not alerts.console_url.startswith(("http://", "https://")):
        raise InputError("write --console-url as https://HOST or http://HOST:PORT")
    tables = [{"kind": kind, "url": url} for kind in ("syslog", "webhook") for url in getattr(alerts, kind)]
    defaults = {"ca": alerts.alert_ca and str(alerts.alert_ca), "timeout": alerts.alert_timeout}
    receivers: dict[str, Receiver] = {}
    unnamed = Counter[str]()
    for number, table in enumerate((*tables, *alerts.receiver), 1):
        name = f"number {number}"
        try:
            given = {key.replace("-", "_"): value for key, value in table.items()}
            settings = msgspec.convert(defaults | given, ReceiverSettings)
            if (kind := settings.kind) not in KINDS:
                raise InputError(f"its kind is not one of {', '.join(KINDS)}")
            unnamed[kind] += not settings.name
            name = settings.name or (kind if unnamed[kind] == 1 else f"{kind}-{unnamed[kind]}")
            if name in (*receivers, *_OUTPUTS):
                raise InputError("its name is taken")
            make = resolve_name(f"{__name__}.{KINDS[kind]}")
            receivers[name] = make(name, settings, lambda: alerts.console_url or own_url())
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(f"the receiver {name}: {error}") from None
    return list(receivers.values())
