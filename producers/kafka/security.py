"""TLS and SASL, described once for every client. Imports nothing heavy, for the command line's sake."""

from dataclasses import dataclass, field
from pathlib import Path

from producers.errors import BrokerError, InputError

CHECK_ADVICE = "`detector check` names each topic and permission that is missing"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class Security:
    tls: bool = False
    ca: Path | None = None
    """Authorities to trust, in place of the system's. The broker's name is always checked."""
    cert: Path | None = None
    key: Path | None = None
    """By default the key is in the certificate's file."""
    key_password: str | None = field(default=None, repr=False)
    sasl: str | None = None
    """One of `MECHANISMS`."""
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.tls and (self.ca or self.cert):
            raise InputError("--kafka-ca and --kafka-cert are for TLS, which --no-kafka-tls turns off")
        if self.key and not self.cert:
            raise InputError("--kafka-key needs --kafka-cert")
        if self.sasl and not (self.user and self.password):
            raise InputError(
                "--kafka-sasl needs --kafka-user, and a password in --kafka-password-file or DETECTOR_KAFKA_PASSWORD"
            )
        if not self.sasl and (self.user or self.password):
            raise InputError(f"a Kafka user or password needs --kafka-sasl: {', '.join(MECHANISMS)}")

    @property
    def protocol(self) -> str:
        return "SASL_" * bool(self.sasl) + ("SSL" if self.tls else "PLAINTEXT")


def refused(cause: object) -> BrokerError:
    return BrokerError(f"Kafka refused: {cause}; {CHECK_ADVICE}")
