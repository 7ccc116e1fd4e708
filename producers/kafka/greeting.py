"""One TLS handshake and one login, tried by hand, since the clients retry a refusal in silence and lose its cause."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka.cluster import collect_hosts
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from producers.errors import BrokerError
from producers.kafka.security import Security
from producers.kafka.settings import KafkaSettings
from producers.kafka.tls import tls_context

_PATIENCE_SECONDS = 5


def connection_config(settings: KafkaSettings) -> dict[str, Any]:
    security = settings.security
    return {
        "bootstrap_servers": settings.bootstrap.split(","),
        "reconnect_backoff_max_ms": 2000,
        "security_protocol": security.protocol,
        "ssl_context": tls_context(security) if security.tls else None,
        "sasl_mechanism": security.sasl,
        "sasl_plain_username": security.user,
        "sasl_plain_password": security.password,
    }


@contextmanager
def connecting(settings: KafkaSettings) -> Iterator[None]:
    """Around the making of any kafka-python client, so that a failure is a `BrokerError` that names its cause."""
    security, library_log = settings.security, logging.getLogger("kafka")
    if security.password:  # at DEBUG the library logs its settings, and every byte that it sends
        library_log.setLevel(max(logging.INFO, library_log.getEffectiveLevel()))
    try:
        if security.tls or security.sasl:
            _require_welcome(settings)
        yield
    except KafkaTimeoutError as error:
        raise BrokerError(
            f"cannot reach Kafka at {settings.bootstrap} over {security.protocol}; if it is running, its listener "
            "expects another choice of --kafka-tls, --kafka-cert or --kafka-sasl"
        ) from error
    except (KafkaError, OSError, ValueError) as error:
        raise BrokerError(f"cannot reach Kafka at {settings.bootstrap}: {error}") from error


def _require_welcome(settings: KafkaSettings) -> None:
    """Raises if a broker refuses us, or we it. Brokers that do not answer are the caller's to wait for."""
    for host, port, _ in collect_hosts(settings.bootstrap):
        try:
            _greet(host, port, settings.security)
            return
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"the certificate of Kafka at {host}:{port} is not trusted: {error.verify_message.rstrip('.')}; "
                "--kafka-ca must hold the authority that signed it, and --bootstrap a name that it lists"
            ) from error
        except OSError:
            continue


def _greet(host: str, port: int, security: Security) -> None:
    with ExitStack() as stack:
        connection = stack.enter_context(socket.create_connection((host, port), _PATIENCE_SECONDS))
        if security.tls:
            connection = tls_context(security).wrap_socket(connection, server_hostname=host.rstrip("."))
            stack.enter_context(connection)
        if security.sasl and (refusal := _log_in(connection, security)):
            raise BrokerError(f"Kafka at {host}:{port} {refusal}")


def _log_in(connection: socket.socket, security: Security) -> str | None:
    offer = _exchange(connection, SaslHandshakeRequest(mechanism=security.sasl, version=1))
    if offer.error_code and not offer.mechanisms:
        return "takes no login on this listener; leave out --kafka-sasl"
    if offer.error_code:
        return f"does not offer {security.sasl}; for --kafka-sasl it offers {', '.join(offer.mechanisms)}"
    login = get_sasl_mechanism(security.sasl)(
        sasl_mechanism=security.sasl, sasl_plain_username=security.user, sasl_plain_password=security.password
    )
    while not login.is_done():
        answer = _exchange(connection, SaslAuthenticateRequest(auth_bytes=login.auth_bytes(), version=0))
        if answer.error_code:
            return f"refused the user {security.user} or its password"
        login.receive(answer.auth_bytes)
    return None


def _exchange(connection: socket.socket, request: Any) -> Any:
    protocol = KafkaProtocol()
    protocol.send_request(request)
    connection.sendall(protocol.send_bytes())
    while received := connection.recv(1 << 16):
        for _, response in protocol.receive_bytes(received):
            return response
    raise ConnectionResetError
