"""A shared cluster: what `detector check` says, and that the rights which it asks for are enough."""

import json
from contextlib import closing
from dataclasses import replace
from uuid import uuid4

import pytest

from detector.cli.check import rights_of
from producers.kafka.admin import admin_client, end_offsets, ensure_topics
from producers.kafka.client import connect
from producers.kafka.rights import MISSING, OK, Right, examine
from producers.kafka.settings import CLIENTS, STREAMS
from producers.simulator import conn_log, simulate
from tests.made_up import kyoto_sessions
from tests.support import Process, invoke, read_topics, send, wait_until

DATASET_STREAMS = [stream for stream in STREAMS if stream != "incidents"]


@pytest.fixture
def ours(broker):
    """An administrator's settings, on a cluster where nobody has been granted anything."""
    broker.revoke_all()
    return broker.settings(uuid4().hex[:8])


def lacking(broker, ours, user, rights):
    with admin_client(broker.settings(ours.prefix, user)) as admin:
        return [each.subject for each in examine(admin, ours, list(rights)) if each.outcome == MISSING]


def grant(broker, ours, user, rights):
    broker.grant(user, rights := list(rights))
    wait_until(lambda: not lacking(broker, ours, user, rights), 10, "the rights to hold")


def committed(ours):
    with admin_client(ours) as admin:
        return {group["group_id"] for group in admin.list_groups() if group["group_id"].startswith(ours.prefix)}


def test_it_names_exactly_the_rights_that_are_missing(broker, ours):
    ensure_topics(ours, STREAMS)
    remaining = [*rights_of("replay", ours, None, ours.topic("labels"), max_lag=True), *rights_of("all", ours)]
    remaining = list(dict.fromkeys(remaining))
    everything = list(remaining)
    while remaining:
        assert lacking(broker, ours, "all", everything) == list(map(str, remaining))
        grant(broker, ours, "all", [remaining.pop(0)])


def test_the_command_names_a_missing_topic_and_right_and_fails(broker, ours):
    ensure_topics(ours, [stream for stream in STREAMS if stream != "ambiguous"])
    group = Right("Read", "group", "detector")
    broker.grant("worker", set(rights_of("worker", replace(ours, group="detector"))) - {group})
    check = ("check", "--role", "worker", *broker.options(ours.prefix, "worker"))
    shown = [line for line in invoke(*check, fails=True).stdout.splitlines() if line.startswith(MISSING)]
    assert len(shown) == 2
    assert f"{ours.prefix}.ambiguous (it does not exist and cannot be created" in shown[0]
    assert shown[1].endswith("Read on the group detector")
    refusal = invoke("run", *check[1:], fails=True).stderr
    assert f"{ours.prefix}.ambiguous does not exist and cannot be created" in refusal
    ensure_topics(ours, ["ambiguous"])
    broker.grant("worker", [group])
    assert json.loads(invoke(*check, "--json").stdout)["missing"] == []


@pytest.mark.parametrize(
    ("stream", "partitions", "configs", "complaint"),
    [
        ("models", 2, {"cleanup.policy": "compact"}, "one partition"),
        ("models", 1, {}, "cleanup.policy=compact"),
        ("sessions", 1, {"max.message.bytes": "100000"}, "max.message.bytes"),
    ],
)
def test_a_topic_made_wrongly_is_named(ours, stream, partitions, configs, complaint):
    made = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
    with admin_client(ours) as admin:
        admin.create_topics({ours.topic(stream): made}, wait_for_metadata=True)
        (found,) = [each for each in examine(admin, ours, list(rights_of("hub", ours))) if each.outcome != OK]
    assert ours.topic(stream) in found.subject
    assert complaint in found.detail


def test_it_writes_and_creates_nothing_and_leaves_a_running_group_alone(broker, ours):
    send(ours, "sessions", [b"one"])
    partitions, releases = ensure_topics(ours, ["sessions", "models"]), []
    partitions = [*partitions["sessions"], *partitions["models"]]
    with closing(connect(ours).member(ours.topic("sessions"), ours.group, releases.append)) as member:
        wait_until(lambda: member.poll(1, 0.1))
        with admin_client(ours) as admin:

            def state():
                return end_offsets(ours, partitions), sorted(admin.list_topics()), admin.describe_groups([ours.group])

            before = state()
            assert not lacking(broker, ours, "admin", rights_of("all", ours))
            assert state() == before
        assert committed(ours) == {ours.group}
    assert before[2][ours.group]["group_state"] == "Stable"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_dataset_is_scored_with_only_the_listed_rights_and_no_incidents_topic(broker, ours, model_folder, client):
    ensure_topics(ours, DATASET_STREAMS)
    for role in ("worker", "hub"):
        grant(broker, ours, role, rights_of(role, ours, "kyoto"))
    send(ours, "sessions", [*(json.dumps(each).encode() for each in kyoto_sessions(300)), b"not a session"])
    shared = ("--model", model_folder, "--group", ours.group, "--client", client, "--listen", ":0", "--label-budget", 1)
    with Process("run", "--role", "hub", *shared, *broker.options(ours.prefix, "hub")) as hub:
        invoke("run", "--role", "worker", "--stop-after", 301, *shared, *broker.options(ours.prefix, "worker"))
        wait_until(lambda: hub.popen.poll() or len(committed(ours)) == 2, what="the hub's commit")
        hub.stop()
    assert (len(read_topics(ours)), len(read_topics(ours, ["rejected"]))) == (300, 1)


def test_a_sensor_is_scored_with_only_the_listed_rights(broker, ours, tmp_path):
    ensure_topics(ours, STREAMS)
    grant(broker, ours, "replay", rights_of("replay", ours, max_lag=True))
    grant(broker, ours, "all", rights_of("all", ours))
    (log := tmp_path / "conn.log").write_bytes(conn_log(traffic := simulate(150)))
    with Process("run", "--group", ours.group, "--listen", ":0", *broker.options(ours.prefix, "all")) as both:
        invoke("replay", log, "--max-lag", 2000, "--group", ours.group, *broker.options(ours.prefix, "replay"))
        wait_until(lambda: both.metric("detector_sessions_total") == len(traffic), 120)
        wait_until(lambda: read_topics(ours, ["incidents"]), what="an incident")
        both.stop()


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("withheld", ["IdempotentWrite", "Write"])
def test_a_replay_without_a_right_stops_and_says_so(broker, ours, tmp_path, client, withheld):
    ensure_topics(ours, ["sessions"])
    rights = [*rights_of("replay", ours), Right("Read", "topic", ours.topic("sessions"))]
    grant(broker, ours, "replay", [right for right in rights if right.operation != withheld])
    (log := tmp_path / "conn.log").write_bytes(conn_log(simulate(5)))
    refusal = invoke("replay", log, "--client", client, *broker.options(ours.prefix, "replay"), fails=True).stderr
    assert "detector check" in refusal.splitlines()[-1]
