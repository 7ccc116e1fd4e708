"""Starting with no model: gather a baseline from the input, and build the site's first model from it."""

import logging
import math
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import orjson

from detector.app.service import HUB_TICK_SECONDS, Service
from detector.stream.baseline import KEPT_SESSIONS, Baseline, offer
from detector.stream.loop import Status
from detector.training.baseline_notes import MIN_SESSIONS
from producers.core.batch import Batch
from producers.core.schema import Schema
from producers.core.schemas import closest_schema
from producers.core.schemas.flow import FLOW
from producers.errors import InputError
from producers.kafka.client import Client, Partition
from producers.records.parse import parse
from producers.wire.messages import decode_messages, is_pack, split_at_packs
from producers.wire.pack import decode_pack

log = logging.getLogger(__name__)

_READ_ON_SECONDS = 5
_TOPIC_WAIT_SECONDS = 0.5

Feed = Generator[Batch | None, None, None]
"""None means that nothing more is waiting now."""


def require_flows(schema: Schema, source: str) -> None:
    if schema is not FLOW:
        raise InputError(
            f"{source} holds {schema.name} sessions, and only Zeek and Suricata logs can start without a model; "
            "make one with `detector train FILE --model DIR`, and give --model"
        )


def open_baseline(service: Service, folder: Path, feed: Feed, listen_by_default: bool) -> Baseline:
    """With its model from an earlier run, or else built from the feed. It has none only if told to stop first."""
    baseline = service.enter_context(closing(Baseline(folder, service.settings.learning.seed)))
    if not baseline.model:
        log.info("there is no --model, so this site's own will be built once %d sessions have come", MIN_SESSIONS)
        service.listen(None, listen_by_default, hub_folder=folder)
        _gather(baseline, feed, service.status)
        service.status.unready = "building this site's model"
        while not service.status.stop.is_set() and not baseline.build(HUB_TICK_SECONDS):
            pass
    return baseline


def _gather(baseline: Baseline, feed: Feed, status: Status) -> None:
    """Past the minimum it takes what is already waiting too, since more makes a better model."""
    deadline, fault = math.inf, ""
    for batch in feed:
        if batch is not None:
            baseline.receive(list(offer(batch, 0)))
            fault = f" (rejected {batch.rejected[0]})" if batch.rejected else fault
        status.unready = f"waiting for a baseline: {baseline.sessions:,} of {MIN_SESSIONS:,} sessions{fault}"
        if baseline.sessions >= MIN_SESSIONS:
            deadline = min(deadline, time.monotonic() + _READ_ON_SECONDS)
            if batch is None or baseline.spans_a_day or baseline.sessions >= KEPT_SESSIONS:
                return
        if status.stop.is_set() or time.monotonic() > deadline:
            return
    if baseline.sessions < MIN_SESSIONS:
        raise InputError(
            f"the input ended after {baseline.sessions:,} sessions{fault}, and "
            f"building a model needs {MIN_SESSIONS:,}; give more logs, wait for more with --follow, "
            "or make a model from fewer with `detector train --baseline LOGS --model DIR`"
        )


def topic_feed(client: Client, partitions: list[Partition]) -> Feed:
    """The sessions topic from its start. It commits nothing, so the workers still score all of it."""
    any_flows = False
    with closing(client.reader(partitions, None)) as consumer:
        while True:
            polled = consumer.poll(256, _TOPIC_WAIT_SECONDS)
            for piece in (piece for fetched in polled for piece in split_at_packs(fetched)):
                batch = parse(decode_messages(piece, FLOW))
                if not (any_flows := any_flows or len(batch) > 0):
                    require_flows(_schema_of(piece.values[0] or b"") or FLOW, f"the topic {piece.partition[0]}")
                yield batch
            if not polled:
                yield None


def _schema_of(message: bytes) -> Schema | None:
    try:
        return decode_pack(message).layout.schema if is_pack(message) else closest_schema(dict(orjson.loads(message)))
    except (InputError, ValueError, TypeError):
        return None
