"""Splunk's HTTP Event Collector, and the bulk API of Elasticsearch and OpenSearch."""

import re
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote
from uuid import uuid4

import msgspec
import orjson
from msgspec import Struct

from detector.incidents.receivers.receiver import DeliveryError, Event, Refusals
from detector.incidents.receivers.webhook import Reply, Webhook, key_of

DEFAULT_INDEX = "logs-detector.incidents-default"

_SPLUNK_SET_UP_CODES = {7, 10, 11, 14, 16, 21, 22}
"""They come with status 400, but are about the index, the channel or the token."""
_INDEX_FAULTS = "index_closed_exception", "invalid_index_name_exception"
_CONFLICT = 409


class Splunk(Webhook):
    options = *Webhook.options, "index"
    token_scheme = "Splunk"
    _channel = str(uuid4())

    def _path(self, given: str) -> str:
        return given if given.strip("/") else "/services/collector/event"

    def _body(self, event: Event) -> bytes:
        time = datetime.fromisoformat(event["@timestamp"]).timestamp()
        envelope = {"time": time, "source": "detector", "sourcetype": "_json", "event": event}
        return orjson.dumps(envelope | ({"index": self.settings.index} if self.settings.index else {}))

    def _post(self, body: bytes, headers: dict[str, str]) -> Reply:
        """A token with indexer acknowledgement needs a channel, and any other ignores it."""
        return super()._post(body, {"X-Splunk-Request-Channel": self._channel})

    def _is_wrong_set_up(self, reply: Reply) -> bool:
        code = re.search(r'"code"\s*:\s*(\d{1,3})', reply.text)
        return super()._is_wrong_set_up(reply) or (code is not None and int(code[1]) in _SPLUNK_SET_UP_CODES)


class _Outcome(Struct):
    status: int
    error: object = None


class _BulkReply(Struct):
    items: list[dict[str, _Outcome]]


class Elasticsearch(Webhook):
    """Each event is created under an id of its own, so one that is sent again is not stored twice."""

    options = *Webhook.options, "index"
    content_type = "application/x-ndjson"
    token_scheme = "ApiKey"
    at_once = 100

    def send(self, events: Sequence[bytes], last_number: int) -> Refusals:
        actions = (orjson.dumps({"create": {"_id": key_of(orjson.loads(event))}}) for event in events)
        reply = self._post(b"".join(b"%b\n%b\n" % pair for pair in zip(actions, events, strict=True)), {})
        if not (why := self._refusal(reply)):
            refusals = list(map(self._refusal, self._items(reply, len(events))))
        elif len(events) > 1:  # they may be too large only together
            refusals = [self.send([event], last_number).get(0) for event in events]
        else:
            refusals = [why]
        return {index: refusal for index, refusal in enumerate(refusals) if refusal}

    def _path(self, given: str) -> str:
        base = given.rstrip("/")
        return base if base.endswith("/_bulk") else f"{base}/{quote(self.settings.index or DEFAULT_INDEX, '')}/_bulk"

    def _is_wrong_set_up(self, reply: Reply) -> bool:
        return super()._is_wrong_set_up(reply) or any(fault in reply.text for fault in _INDEX_FAULTS)

    def _items(self, reply: Reply, count: int) -> list[Reply]:
        """The reply is 200 even when every event failed. Each event's own outcome is in its body."""
        try:
            outcomes = [item["create"] for item in msgspec.json.decode(reply.text, type=_BulkReply).items]
        except (msgspec.DecodeError, KeyError):
            outcomes = []
        if len(outcomes) != count:
            raise DeliveryError(f"the {self.name} at {self._url.hostname} gave no reply of the bulk API")
        return [Reply(200 if each.status == _CONFLICT else each.status, str(each.error)) for each in outcomes]
