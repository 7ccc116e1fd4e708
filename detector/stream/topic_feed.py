"""Reading the first sessions of a topic, for a site that has no model yet."""

from contextlib import closing

import orjson

from detector.stream.baseline import require_flows
from detector.stream.ports import Feed, Idle
from producers.core.schema import Schema
from producers.core.schemas import closest_schema
from producers.core.schemas.flow import FLOW
from producers.errors import InputError
from producers.kafka.client import Client, Fetched, Partition
from producers.records.parse import parse
from producers.wire.messages import decode_messages, holds_pack, split_at_packs
from producers.wire.pack import decode_pack

_TOPIC_WAIT_SECONDS = 0.5


def topic_feed(client: Client, partitions: list[Partition]) -> Feed:
    """The sessions topic from its start. It commits nothing, so the workers still score all of it."""
    any_flows = False
    with closing(client.reader(partitions, None)) as consumer:
        while True:
            polled = consumer.poll(256, _TOPIC_WAIT_SECONDS)
            for piece in (piece for fetched in polled for piece in split_at_packs(fetched)):
                batch = parse(decode_messages(piece, FLOW))
                if not (any_flows := any_flows or len(batch) > 0):
                    require_flows(_schema_of(piece) or FLOW, f"the topic {piece.partition[0]}")
                yield batch
            if not polled:
                yield Idle()


def _schema_of(piece: Fetched) -> Schema | None:
    message = piece.values[0] or b""
    try:
        return decode_pack(message).schema if holds_pack(piece) else closest_schema(dict(orjson.loads(message)))
    except (InputError, ValueError, TypeError):
        return None
