"""Taking events from the outbox to one destination."""

import logging
import time
from collections.abc import Sequence
from typing import Protocol

import orjson

from detector import metrics
from detector.incidents.outbox import Outbox
from detector.incidents.receivers.receiver import DeliveryError, Receiver, Refusals

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 15.0
_LONGEST_RETRY_AFTER = 3600.0
_READ_AT_ONCE = 100


class Destination(Protocol):
    """A `Receiver`, or the run's own file or topic, which takes every event."""

    name: str
    at_once: int

    def send(self, events: Sequence[bytes], last_number: int) -> Refusals | None:
        """As `Receiver.send`. `last_number` is the last event's number in the outbox."""


class Delivery:
    """Delivers in order and at least once. A new destination gets the events from now on."""

    def __init__(self, outbox: Outbox, destination: Destination, delivered: int | None = None) -> None:
        """`delivered` is for a destination that knows for itself the number of the last event that it holds."""
        self.destination, self._outbox = destination, outbox
        self.fault: str | None = None
        """Why delivery fails, while it does."""
        self._note(outbox.delivered_to(destination.name) if delivered is None else delivered)
        self._pause = self._retry_at = 0.0
        self._failures, self._dropped = (
            counter.labels(destination.name) for counter in (metrics.OUTBOX_FAILURES, metrics.OUTBOX_DROPPED)
        )

    @property
    def backlog(self) -> int:
        return self._outbox.count_after(self._delivered)

    @property
    def refused(self) -> int:
        return self._outbox.refused.count(self.destination.name)

    def step(self, now: float) -> bool:
        """Send some events, unless it is too soon after a failure. Returns whether it got any further."""
        try:
            progressed = now >= self._retry_at and (self._resend() or self._deliver())
        except DeliveryError as error:
            if not self.fault:
                log.warning("%s; its incidents wait in the outbox", error)
            progressed, self.fault, self._pause = False, str(error), min(_LONGEST_PAUSE, 2 * self._pause or 0.5)
            self._retry_at = now + max(self._pause, min(error.retry_after, _LONGEST_RETRY_AFTER))
            self._failures.inc()
        if progressed and self.fault:
            log.info("the %s is back", self.destination.name)
            self.fault, self._pause = None, 0
        metrics.OUTBOX_BACKLOG.labels(self.destination.name).set(self.backlog)
        metrics.OUTBOX_REFUSED.labels(self.destination.name).set(self.refused)
        return progressed

    def _deliver(self) -> bool:
        events, last = self._outbox.after(self._delivered, max(self.destination.at_once, _READ_AT_ONCE))
        if not events:
            return False
        first = last - len(events) + 1
        wanted = [(number, event) for number, event in enumerate(events, first) if self._wants(event)]
        if len(wanted) > self.destination.at_once:
            del wanted[self.destination.at_once :]
            last = wanted[-1][0]
        events = [event for _, event in wanted]
        refusals = self.destination.send(events, last) if events else None
        if dropped := first - self._delivered - 1:
            log.error("the outbox overflowed, and the %s has missed %d events", self.destination.name, dropped)
            self._dropped.inc(dropped)
        with self._outbox.database.transaction():
            self._set_aside(events, refusals)
            self._note(last)
        return True

    def _resend(self) -> bool:
        if waiting := self._outbox.refused.to_resend(self.destination.name, self.destination.at_once):
            refusals = self.destination.send(events := list(waiting.values()), self._delivered)
            with self._outbox.database.transaction():
                self._outbox.refused.forget(waiting)
                self._set_aside(events, refusals)
        return bool(waiting)

    def _wants(self, event: bytes) -> bool:
        return not isinstance(self.destination, Receiver) or self.destination.wants(orjson.loads(event))

    def _set_aside(self, events: list[bytes], refusals: Refusals | None) -> None:
        for index, why in (refusals or {}).items():
            log.warning("the %s refused an event, which is set aside: %s", self.destination.name, why)
            self._dropped.inc(self._outbox.refused.add(self.destination.name, events[index], why, time.time()))

    def _note(self, delivered: int) -> None:
        self._outbox.note_delivery(self.destination.name, delivered)
        self._delivered = delivered
