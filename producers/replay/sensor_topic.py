"""Reading a topic of a sensor's own records, as zeek-kafka, Filebeat or GoFlow2 fills it.

The windows need the whole stream, so one reader takes every partition and joins no group.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from producers.core.batch import Batch
from producers.core.places import STAMP, Places
from producers.inputs.netflow.collector import Collector
from producers.inputs.netflow.files import OBJECTS, is_netflow_record
from producers.inputs.sensors.events import EVENTS
from producers.inputs.sensors.sensor import Sensor
from producers.kafka.admin import end_offsets
from producers.kafka.client import Fetched, connect
from producers.kafka.lag import partitions_of
from producers.kafka.settings import KafkaSettings
from producers.reader import NOTHING_YET, Position
from producers.records.chunk import Chunk, Piece
from producers.records.parse import parse
from producers.site.settings import SiteSettings
from producers.site.site import Site
from producers.waiting import WAIT_SECONDS
from producers.wire.keys import places_of

MESSAGES_AT_ONCE = 5000

_TELLING_MESSAGES = 8


class TopicReader:
    """Ids come from each message's partition, offset and timestamp, so they are the same when it is read again."""

    def __init__(
        self,
        settings: KafkaSettings,
        topic: str,
        group: str | None = None,
        position: Position | None = None,
        state: Path | None = None,
        site: SiteSettings | None = None,
    ) -> None:
        """It starts at the `group`'s offsets, or else the earliest. `position` and `state` restore the site."""
        position = position or {}
        self.partitions = partitions_of(settings, topic)
        self._settings, self._topic, self._group = settings, topic, group
        self.site = Site(site, state, position.get("windows"))
        self._sensor = Sensor(self.site)
        self._collector, self._is_netflow = Collector(self._sensor, position.get("netflow")), False
        self.skipped = self._sensor.skipped
        self.marks: dict[str, list[int]] = dict(position.get("partitions", {}))
        """For each partition, the next offset and the latest timestamp before it."""
        self._consumer = connect(settings).reader(self.partitions, group)

    @property
    def position(self) -> Position:
        return {"partitions": dict(self.marks), "netflow": self._collector.position, "windows": self.site.position}

    def read(self, max_lines: int | None = None) -> Piece:
        """The next chunk, which may be empty, or `NOTHING_YET` after a short wait."""
        polled = self._consumer.poll(min(max_lines or MESSAGES_AT_ONCE, MESSAGES_AT_ONCE), WAIT_SECONDS)
        if not (fetched := [new for each in polled if (new := self._unread(each)).offsets]):
            return self._sensor.with_notices(self._collector.when_quiet())
        values = [value or b"" for each in fetched for value in each.values]
        lines = Chunk.of_records(EVENTS, values, Places.concat([places_of(each) for each in fetched]))
        if len(fetched) > 1:
            lines = lines.take(np.argsort(lines.places.table[:, STAMP], kind="stable"))
        unreadable = [places_of(each).reject(0, b"", each.unreadable) for each in fetched if each.unreadable]
        self._is_netflow = self._is_netflow or any(map(is_netflow_record, values[:_TELLING_MESSAGES]))
        if self._is_netflow:
            sessions = self._collector.decode(replace(lines, layout=OBJECTS))
        else:
            sessions = self._sensor.decode_events(lines)
        return self._sensor.with_notices(replace(sessions, rejected=(*sessions.rejected, *unreadable)))

    def finish(self) -> list[Batch]:
        """The sessions of the NetFlow records that still wait for their other direction."""
        return self._collector.finish()

    def batches(self) -> Iterator[Batch]:
        """All that the topic holds now. It commits nothing."""
        ends = end_offsets(self._settings, self.partitions)
        while any((at or 0) < ends[partition] for partition, at in self._consumer.positions().items()):
            if (chunk := self.read()) is not NOTHING_YET:
                yield parse(chunk)
        yield from self.finish()

    def checkpoint(self, save: Callable[[Position], object], position: Position | None = None) -> None:
        """The group's offsets are committed last, so they are never ahead of the windows that were kept."""
        position = position or self.position
        with self.site.keeping(position["windows"]):
            save(position)
        offsets = {(self._topic, int(number)): mark[0] for number, mark in position["partitions"].items()}
        if self._group and offsets:
            self._consumer.commit(offsets)

    def close(self) -> None:
        self._consumer.close()
        self.site.close()

    def _unread(self, fetched: Fetched) -> Fetched:
        """Without what the windows have seen. A topic that was created again repeats offsets, but not timestamps."""
        number = str(fetched.partition[1])
        offset, latest = self.marks.get(number, (0, -1))
        seen = 0
        while seen < len(fetched.offsets) and fetched.offsets[seen] < offset and fetched.timestamps[seen] <= latest:
            seen += 1
        if (new := fetched.cut(seen)).offsets:
            self.marks[number] = [new.offsets[-1] + 1, max(latest, *new.timestamps)]
        return new
