"""Where Kafka is and what our topics are called. Imports nothing heavy, for the command line's sake."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from producers.errors import InputError
from producers.kafka.security import Security

CLIENTS = ("kafka-python", "confluent")
MESSAGE_BYTES = 800_000
"""The size that our large messages aim for. It leaves room within the 1 MB that a broker takes by default."""
STREAMS = (
    "sessions", "benign", "malicious", "ambiguous", "rejected", "review", "labels", "reports", "models", "incidents",
)  # fmt: skip


@dataclass(frozen=True)
class KafkaSettings:
    bootstrap: str
    prefix: str = "detector"
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Topic names by stream, in place of `<prefix>.<stream>`."""
    client: str | None = None
    """One of `CLIENTS`; by default the fastest that is installed."""
    partitions: int = 6
    """Of a sessions topic that we create, and so the most workers that can share it."""
    group: str = "detector"
    """The workers' consumer group."""
    security: Security = field(default_factory=Security)

    def __post_init__(self) -> None:
        if unknown := set(self.renamed) - set(STREAMS):
            raise InputError(f"no stream is called {', '.join(sorted(unknown))}; choose from {', '.join(STREAMS)}")
        if len(set(map(self.topic, STREAMS))) < len(STREAMS):
            raise InputError("two streams have the same topic; give each its own")

    def topic(self, stream: str) -> str:
        return self.renamed.get(stream, f"{self.prefix}.{stream}")
