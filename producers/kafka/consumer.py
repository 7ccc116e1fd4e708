"""Consuming from Kafka."""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import kafka
from kafka.errors import AuthorizationError, KafkaError, SaslAuthenticationFailedError

from producers.kafka.fetched import Fetched, Partition
from producers.kafka.fetching import fetch_as_columns, joined
from producers.kafka.greeting import connecting, connection_config
from producers.kafka.security import refused
from producers.kafka.settings import KafkaSettings
from producers.kafka.stalls import Stalls, StallWatch

log = logging.getLogger(__name__)

SESSION_TIMEOUT_MS = 10_000
_HEARTBEAT_MS = 1_000
_FETCH_BYTES = 4 << 20
_FETCH_WAIT_MS = 100
_SETTLING_MS = 1000
"""The library abandons a join or a look-up of offsets that outlasts its poll."""


class Consumer:
    """For one thread at a time."""

    def __init__(self, settings: KafkaSettings, group: str | None, stalls: Stalls) -> None:
        with connecting(settings):
            self._consumer = kafka.KafkaConsumer(
                **connection_config(settings),
                group_id=group,
                allow_auto_create_topics=False,
                metrics_enabled=False,
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                isolation_level="read_committed",
                session_timeout_ms=SESSION_TIMEOUT_MS,
                heartbeat_interval_ms=_HEARTBEAT_MS,
                fetch_max_bytes=_FETCH_BYTES,
                max_partition_fetch_bytes=_FETCH_BYTES,
                fetch_max_wait_ms=_FETCH_WAIT_MS,
            )
        fetch_as_columns(self._consumer)
        self._watch = StallWatch(settings, self.positions, stalls)
        self._activity, self._closing = self._watch.activity, False
        self._last_commits: list[Any] | None = None

    def subscribe(self, topic: str, on_release: Callable[[bool], None]) -> None:
        owner = self

        class Listener(kafka.AsyncConsumerRebalanceListener):  # type: ignore[misc]
            async def on_partitions_revoked(self, revoked: Collection[object]) -> None:
                await owner._release(on_release, may_commit=bool(revoked))

            async def on_partitions_lost(self, lost: Collection[object]) -> None:
                await owner._release(on_release, may_commit=False)

            async def on_partitions_assigned(self, assigned: Collection[object]) -> None:
                owner._activity.joining = False

        self._activity.joining = True
        self._consumer.subscribe([topic], listener=Listener())

    async def _release(self, on_release: Callable[[bool], None], may_commit: bool) -> None:
        """Runs on the library's network thread while ours waits in `poll`, so a commit here is awaited."""
        if self._closing:
            return
        # The library forgets a join that outlasts its poll, and would then never fetch again.
        self._activity.joining = True
        self._consumer._coordinator.request_rejoin()
        commits = self._last_commits = []
        try:
            on_release(may_commit)
        finally:
            self._last_commits = None
        for commit in commits:
            with suppress(KafkaError):
                await commit

    def assign(self, partitions: Sequence[Partition]) -> None:
        self._consumer.assign([kafka.TopicPartition(*partition) for partition in partitions])

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        """Up to `limit` messages, waiting up to `timeout` seconds. Waits out an outage; raises only if refused."""
        settling = self._activity.joining or not self._consumer._subscription.has_all_fetch_positions()
        try:
            polled = self._consumer.poll(_SETTLING_MS if settling else timeout * 1000, limit)
        except KafkaError as error:
            self._note(error)
            time.sleep(timeout)
            polled = {}
        self._activity.polled = True
        self._activity.idled |= not polled
        return [run for pieces in polled.values() for run in joined(pieces)]

    def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """Blocks. False means "try later": the group is rebalancing or the broker is away."""
        wanted = {
            kafka.TopicPartition(*each): kafka.OffsetAndMetadata(offset, "", -1) for each, offset in offsets.items()
        }
        if self._last_commits is not None:
            self._last_commits.append(self._consumer.commit_async(wanted))
            return True
        try:
            self._consumer.commit(wanted, timeout_ms=SESSION_TIMEOUT_MS)
        except KafkaError as error:
            self._note(error)
            return False
        return True

    def ends(self) -> dict[Partition, int | None]:
        """The partitions that we hold, each with its end offset as last heard. Never blocks."""
        return {tuple(partition): state.highwater for partition, state in self._held()}

    def positions(self) -> dict[Partition, int | None]:
        """The partitions that we hold, each with the next offset to read, once that is known. Never blocks."""
        return {tuple(partition): state.position and state.position.offset for partition, state in self._held()}

    def close(self) -> None:
        """Leaves the group without committing."""
        self._closing = True
        self._watch.close()
        self._consumer.close(autocommit=False, timeout_ms=2000)

    def _held(self) -> list[tuple[Any, Any]]:
        return list(self._consumer._subscription.assignment.items())

    def _note(self, error: KafkaError) -> None:
        """Raises unless the error may pass by itself."""
        if isinstance(error, AuthorizationError | SaslAuthenticationFailedError):
            raise refused(error) from error
        self._activity.error = str(error)
        log.debug("Kafka: %s", error)
