"""A broker of a chosen release, for what our one real broker cannot show. It checks no batch that it is given."""

import socketserver
import struct
import threading
from uuid import NAMESPACE_DNS, uuid5

from crc32c import crc32c
from kafka.protocol import admin, consumer, metadata, producer
from kafka.protocol.broker_version_data import BROKER_API_VERSIONS

UNKNOWN_TOPIC, UNKNOWN_MEMBER, MEMBER_ID_REQUIRED = 3, 25, 79
DEFAULTS = {"cleanup.policy": "delete", "segment.ms": "604800000", "max.message.bytes": "1048588"}
_MESSAGES = {name: kind for module in (admin, consumer, metadata, producer) for name, kind in vars(module).items()}
_REQUESTS = {kind.API_KEY: name for name, kind in _MESSAGES.items() if name.endswith("Request")}


def record_batch(offset, count, payload, codec=0, attributes=0, producer_id=-1):
    body = struct.pack(">hiqqqhii", codec | attributes, count - 1, 1000, 1000, producer_id, -1, -1, count) + payload
    return struct.pack(">qiibI", offset, len(body) + 9, 0, 2, crc32c(body)) + body


class MockBroker(socketserver.ThreadingTCPServer):
    """Each method answers the request of its name. One outside the release's versions is noted in `refused`."""

    daemon_threads = True

    def __init__(self, release=(3, 6)):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.versions, self.port = BROKER_API_VERSIONS[release], self.server_address[1]
        self.address, self.refused = f"127.0.0.1:{self.port}", []
        self.topics, self.aborted, self.fetch_error, self.delay = {}, [], 0, 0
        self.join_delay, self.committed = 0, -1
        self.batches = []
        """Of every partition: each batch's next offset, and its bytes."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def ApiVersions(self, request):
        ranges = [{"api_key": key, "min_version": a, "max_version": b} for key, (a, b) in self.versions.items()]
        return {"api_keys": ranges}

    def Metadata(self, request):
        partition = {"leader_id": 1, "replica_nodes": [1], "isr_nodes": [1]}
        topics = [
            {"name": name, "topic_id": uuid5(NAMESPACE_DNS, name), "authorized_operations": {3, 4, 8}}
            | ({"partitions": [partition]} if name in self.topics else {"error_code": UNKNOWN_TOPIC})
            for name in (self.topics if request.topics is None else [each.name for each in request.topics])
        ]
        brokers = [{"node_id": 1, "host": "127.0.0.1", "port": self.port}]
        return {"brokers": brokers, "controller_id": 1, "cluster_id": "mock", "topics": topics}

    def DescribeCluster(self, request):
        live = {"broker_id": 1, "host": "127.0.0.1", "port": self.port}
        fenced = [live | {"broker_id": 2, "is_fenced": True}] * (request.version >= 2)
        return {"cluster_id": "mock", "controller_id": 1, "brokers": [live, *fenced]}

    def CreateTopics(self, request):
        for topic in request.topics:
            assert topic.replication_factor == 1
            if not request.validate_only:
                self.topics[topic.name] = {each.name: each.value for each in topic.configs}
        return {"topics": [{"name": topic.name} for topic in request.topics]}

    def DescribeConfigs(self, request):
        (resource,) = request.resources
        own = self.topics[resource.resource_name]
        configs = [
            {"name": name, "value": value, "config_source": 1 if name in own else 5, "config_type": 2}
            for name, value in (DEFAULTS | own).items()
        ]
        return {"results": [{"resource_type": 2, "resource_name": resource.resource_name, "configs": configs}]}

    def IncrementalAlterConfigs(self, request):
        (resource,) = request.resources
        self.topics[resource.resource_name] |= {each.name: each.value for each in resource.configs}
        return {"responses": [{"resource_type": 2, "resource_name": resource.resource_name}]}

    def ListOffsets(self, request):
        (topic,) = request.topics
        offset = self.batches[-1][0] if topic.partitions[0].timestamp == -1 else 0
        return {"topics": [{"name": topic.name, "partitions": [{"offset": offset}]}]}

    def Fetch(self, request):
        (topic,) = request.topics
        records = b"".join(batch for end, batch in self.batches if end > topic.partitions[0].fetch_offset)
        if not records or self.fetch_error:
            threading.Event().wait(0.02)
        found = {"high_watermark": self.batches[-1][0], "records": records, "error_code": self.fetch_error}
        found["aborted_transactions"] = [{"producer_id": who, "first_offset": at} for who, at in self.aborted]
        named = {"topic_id": topic.topic_id} if request.version >= 13 else {"topic": topic.topic}
        return {"responses": [named | {"partitions": [found]}]}

    def Produce(self, request):
        ((topic, (partition,)),) = [(each.name, each.partition_data) for each in request.topic_data]
        batch, offset = bytes(partition.records), self.batches[-1][0] if self.batches else 0
        self.batches.append((offset + int.from_bytes(batch[57:61]), offset.to_bytes(8) + batch[8:]))
        return {"responses": [{"name": topic, "partition_responses": [{"base_offset": offset}]}]}

    def InitProducerId(self, request):
        return {"producer_id": 7}

    def Heartbeat(self, request):
        return {"error_code": 0 if request.member_id == "member" else UNKNOWN_MEMBER}

    def JoinGroup(self, request):
        if not request.member_id:
            return {"error_code": MEMBER_ID_REQUIRED, "member_id": "member"}
        threading.Event().wait(self.join_delay)
        chosen = request.protocols[0]
        members = [{"member_id": "member", "metadata": chosen.metadata}]
        protocol = {"protocol_type": "consumer", "protocol_name": chosen.name}
        return {"generation_id": 1, "leader": "member", "member_id": "member", "members": members, **protocol}

    def SyncGroup(self, request):
        protocol = {"protocol_type": "consumer", "protocol_name": request.protocol_name}
        return {"assignment": request.assignments[0].assignment, **protocol}

    def OffsetCommit(self, request):
        (topic,) = request.topics
        self.committed = topic.partitions[0].committed_offset
        return {"topics": [{"name": topic.name, "partitions": [{"partition_index": 0}]}]}

    def LeaveGroup(self, request):
        return {}

    def FindCoordinator(self, request):
        found = {"node_id": 1, "host": "127.0.0.1", "port": self.port}
        return {"coordinators": [found | {"key": request.coordinator_keys[0]}]} if request.version >= 4 else found

    def OffsetFetch(self, request):
        def topics(asked):
            return [{"name": asked.topics[0].name, "partitions": [{"committed_offset": self.committed}]}]

        if request.version < 8:
            return {"topics": topics(request)}
        return {"groups": [{"group_id": group.group_id, "topics": topics(group)} for group in request.groups]}


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        broker = self.server
        while data := self.rfile.read(int.from_bytes(self.rfile.read(4))):
            key, version, correlation = struct.unpack_from(">hhi", data)
            name = _REQUESTS[key].removesuffix("Request")
            if broker.versions[key][0] <= version <= broker.versions[key][1]:
                fields = getattr(broker, name)(_MESSAGES[name + "Request"].decode(data, version, header=True))
            elif name == "ApiVersions":  # a client may try its newest first
                version, fields = 0, broker.ApiVersions(None) | {"error_code": 35}
            else:
                return broker.refused.append((name, version))
            response = _built(_MESSAGES[name + "Response"], fields | {"version": version})
            response.with_header(correlation)
            threading.Event().wait(broker.delay)
            self.wfile.write(response.encode(header=True, framed=True))
        return None


def _built(kind, fields):
    """A message of the library's, from nested dicts."""
    inner = {name: kind._struct.fields[name] for name in fields if name != "version"}
    return kind(**fields | {
        name: [_built(field.data_class, each) for each in fields[name]]
        for name, field in inner.items()
        if isinstance(fields[name], list) and field.is_struct_array()
    })  # fmt: skip
