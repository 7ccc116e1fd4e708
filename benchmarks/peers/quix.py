"""Quix Streams with our members in ONNX Runtime, scoring in batches, which is far faster than a row at a time."""

import json
import sys
import time
from uuid import uuid4

from quixstreams import Application
from quixstreams.sinks import BatchingSink

from benchmarks.peers.scoring import BATCH, CONSUMER, PRODUCER, scorer, verdicts


class Verdicts(BatchingSink):
    def __init__(self, producer, score):
        super().__init__()
        self.producer, self.score, self.done, self.first = producer, score, 0, None

    def write(self, batch):
        rows = [item.value for item in batch]
        for verdict, line in verdicts(self.score, rows):
            self.producer.produce(f"peer.{verdict}", line)
        self.done += len(rows)

    def flush(self):
        super().flush()
        self.producer.flush()
        self.last = time.perf_counter(), self.done
        self.first = self.first or self.last  # joining the group is not timed


def main(broker, topic, export, count):
    app = Application(
        broker,
        consumer_group=uuid4().hex,
        auto_offset_reset="earliest",
        commit_every=BATCH,
        consumer_extra_config=CONSUMER,
        producer_extra_config=PRODUCER,
        loglevel="ERROR",
    )
    sink = Verdicts(app.get_producer(), scorer(export, "onnx"))
    app.dataframe(app.topic(topic)).sink(sink)
    app.run(count=int(count), collect=False)
    (began, skipped), (ended, done) = sink.first, sink.last
    print(json.dumps({"per_second": (done - skipped) / (ended - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
