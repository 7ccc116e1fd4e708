"""Kafka to Kafka from stock parts: `python -m benchmarks.peers.pipelines tuned|stock BROKER TOPIC EXPORT COUNT`.

Both score in batches and commit after delivery. Neither validates, learns or keeps metrics.
"""

import json
import sys
import time
from uuid import uuid4

import confluent_kafka
import kafka
import orjson

from benchmarks.peers.scoring import BATCH, CONSUMER, PRODUCER, VERDICTS, scorer, verdicts

COMMIT_SECONDS = 0.5
TOPICS = {verdict: f"peer.{verdict}" for verdict in VERDICTS}


class Tuned:
    """confluent-kafka, orjson and ONNX Runtime."""

    library = "onnx"

    def __init__(self, broker, topic):
        group = {"group.id": uuid4().hex, "auto.offset.reset": "earliest", "enable.auto.commit": False}
        self.consumer = confluent_kafka.Consumer({"bootstrap.servers": broker, **group, **CONSUMER})
        self.producer = confluent_kafka.Producer(
            {"bootstrap.servers": broker, "queue.buffering.max.messages": 1_000_000, **PRODUCER}
        )
        self.consumer.subscribe([topic])
        self.send = self.producer.produce
        for each in TOPICS.values():
            self.producer.list_topics(each)

    def poll(self):
        return [message.value() for message in self.consumer.consume(BATCH, 0.01) if not message.error()]

    def commit(self):
        self.producer.flush()
        self.consumer.commit(asynchronous=False)


class Stock:
    """kafka-python, orjson and scikit-learn."""

    library = "scikit-learn"

    def __init__(self, broker, topic):
        group = {"group_id": uuid4().hex, "auto_offset_reset": "earliest", "enable_auto_commit": False}
        self.consumer = kafka.KafkaConsumer(topic, bootstrap_servers=broker, **group)
        self.producer = kafka.KafkaProducer(
            bootstrap_servers=broker, acks="all", compression_type="lz4", linger_ms=5, batch_size=1 << 19
        )
        self.send = self.producer.send
        for each in TOPICS.values():
            self.producer.partitions_for(each)

    def poll(self):
        return [record.value for records in self.consumer.poll(10, BATCH).values() for record in records]

    def commit(self):
        self.producer.flush()
        self.consumer.commit()


def main(name, broker, topic, export, count):
    pipeline = {"tuned": Tuned, "stock": Stock}[name](broker, topic)
    score, send, done, began = scorer(export, pipeline.library), pipeline.send, 0, None
    while done < int(count):
        if not (values := pipeline.poll()):
            continue
        if not began:  # joining the group is not timed
            began = committed_at = time.perf_counter()
        for verdict, line in verdicts(score, list(map(orjson.loads, values))):
            send(TOPICS[verdict], line)
        done += len(values)
        if done >= int(count) or time.perf_counter() - committed_at >= COMMIT_SECONDS:
            pipeline.commit()
            committed_at = time.perf_counter()
    print(json.dumps({"per_second": done / (time.perf_counter() - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
