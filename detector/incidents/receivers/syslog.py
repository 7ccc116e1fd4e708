"""Syslog over UDP, TCP or TLS."""

import json
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import orjson

from detector.incidents.receivers.receiver import DeliveryError, Receiver, ReceiverSettings, Refusals

_SYSLOG_PORTS = {"udp": 514, "tcp": 601, "tls": 6514}
_LOCAL0 = 16
_SYSLOG_SEVERITIES = {"low": 5, "medium": 4, "high": 3, "critical": 2}
_REFUSAL_SECONDS = 0.2
_LONGEST_DATAGRAM = 65_507


class Syslog(Receiver):
    """RFC 5424 messages that hold the event as JSON, framed by octet counting over TCP and TLS (RFC 5425)."""

    schemes = tuple(_SYSLOG_PORTS)
    at_once = 50

    def __init__(self, name: str, settings: ReceiverSettings, console_url: Callable[[], str | None]) -> None:
        super().__init__(name, settings, console_url)
        self._scheme = self._url.scheme
        self._address = self._url.hostname, self._url.port or _SYSLOG_PORTS[self._scheme]
        self._context = self._tls() if self._scheme == "tls" else None

    def send(self, events: Sequence[bytes], last_number: int) -> Refusals:
        messages, refusals = list(map(_syslog_message, events)), {}
        try:
            with self._connect() as connection:
                for index, message in enumerate(messages):
                    if self._scheme != "udp":
                        connection.sendall(b"%d %b" % (len(message), message))
                    elif len(message) <= _LONGEST_DATAGRAM:
                        connection.send(message)
                    else:
                        refusals[index] = "it is too long for a UDP datagram"
                _wait_for_refusal(connection)
        except OSError as error:
            raise DeliveryError("the {} at {}:{} failed: {}".format(self.name, *self._address, error)) from None
        return refusals

    def _connect(self) -> socket.socket:
        if self._scheme == "udp":
            family, kind, _, _, address = socket.getaddrinfo(*self._address, type=socket.SOCK_DGRAM)[0]
            connection = socket.socket(family, kind)
            connection.connect(address)
            return connection
        connection = socket.create_connection(self._address, self.settings.timeout)
        host = self._url.hostname
        return self._context.wrap_socket(connection, server_hostname=host) if self._context else connection


def _wait_for_refusal(connection: socket.socket) -> None:
    """Syslog acknowledges nothing, so the best sign of delivery is that the peer neither refuses nor resets."""
    connection.settimeout(_REFUSAL_SECONDS)
    with suppress(TimeoutError):
        if not connection.recv(1):  # if it hung up without reading, a reset follows
            time.sleep(_REFUSAL_SECONDS)
    if code := connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(code, os.strerror(code))


def _syslog_message(event: bytes) -> bytes:
    document = orjson.loads(event)
    priority = 8 * _LOCAL0 + _SYSLOG_SEVERITIES[document["detector"]["severity"]]
    header = f"<{priority}>1 {document['event']['created']} {socket.gethostname()} detector - incident -"
    return f"{header} {json.dumps(document, separators=(',', ':'))}".encode()  # escaped to printable ASCII
