"""What every receiver of incident events has in common."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar
from urllib.parse import SplitResult, urlsplit

from msgspec import Meta, Struct

from detector.incidents.settings import reveal
from producers.core.notices import SEVERITIES, Severity
from producers.core.places import identity
from producers.errors import DetectorError, InputError

Event = dict[str, Any]
Refusals = dict[int, str]
"""Why events were refused for what they are, by their index among those sent."""


class DeliveryError(DetectorError):
    """The receiver may not have the events, through no fault of theirs. They wait, and are sent again."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds for which the receiver asked to be left alone."""


class ReceiverSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `[[receiver]]` table. The `url`, `token`, `proxy` and headers may each be `env:NAME` or `file:PATH`."""

    kind: str
    url: str
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}$")] = ""
    least_severity: Severity = "low"
    token: str | None = None
    headers: dict[str, str] = {}
    index: str | None = None
    proxy: str | None = None
    ca: str | None = None
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 5

    def __repr__(self) -> str:
        return f"<the settings of a {self.kind} receiver>"


class Receiver(ABC):
    """Making one raises `InputError` for settings that cannot be right, and sends nothing."""

    schemes: ClassVar[tuple[str, ...]]
    options: ClassVar[tuple[str, ...]] = ()
    """Which of `token`, `headers`, `index` and `proxy` mean something to it."""
    at_once = 1
    """The most events in a call of `send`."""

    def __init__(self, name: str, settings: ReceiverSettings, console_url: Callable[[], str | None]) -> None:
        self.name, self.settings, self._console_url = name, settings, console_url
        self._url = _split(reveal(settings.url), self.schemes)
        self.identity = settings.name or identity(settings.kind, self._url.geturl())
        """It stays the same when receivers without names are given in another order."""
        for option in ("token", "headers", "index", "proxy"):
            if getattr(settings, option) and option not in self.options:
                raise InputError(f"a {settings.kind} receiver takes no {option}")

    def wants(self, event: Event) -> bool:
        """Once an incident has been severe enough, so are all its later events."""
        severity = event["detector"].get("peak_severity", event["detector"]["severity"])
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.settings.least_severity)

    @abstractmethod
    def send(self, events: Sequence[bytes], last_number: int) -> Refusals:
        """Blocks until each event is delivered or refused. Raises `DeliveryError`, whose text holds no secret."""

    def _tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.settings.ca)
        except OSError as error:
            raise InputError(f"cannot read certificates from {self.settings.ca}: {error}") from None


def _split(url: str, schemes: tuple[str, ...]) -> SplitResult:
    try:
        parts, is_plain = urlsplit(url), url.isascii() and url.isprintable() and " " not in url
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and is_plain:
            parts.hostname.encode("idna")
            return parts
    except ValueError:
        pass
    raise InputError(f"write its address as {' or '.join(f'{scheme}://HOST:PORT' for scheme in schemes)}")
