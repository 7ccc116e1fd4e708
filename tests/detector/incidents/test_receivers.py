"""Each kind of receiver, against a server on loopback that replies as the real one's documentation says."""

import json
import logging
import time
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from detector.cli import main
from detector.incidents.delivery import Delivery
from detector.incidents.receivers import KINDS, receivers_of
from detector.incidents.receivers.chat import Slack, Teams
from detector.incidents.settings import AlertSettings
from producers.errors import InputError
from tests.detector.incidents.flows import NOW, found, scan
from tests.detector.incidents.servers import drain, open_incidents, receiving
from tests.support import wait_until

HOSTILE = "<!channel> [click](http://evil.example) *&" + " word" * 2000


@pytest.fixture
def connect(site, monkeypatch):
    """Starts a server, and a delivery that takes the site's events to it."""
    monkeypatch.setattr(Slack, "seconds_apart", 0)
    monkeypatch.setattr(Teams, "seconds_apart", 0)

    def start(kind, *answers, path="", **table):
        server = stack.enter_context(receiving("http", answers=answers))
        table |= {"kind": kind, "url": server.url + path}
        (receiver,) = receivers_of(AlertSettings(receiver=[table], console_url="https://console.example/"))
        return server, Delivery(site.incidents.outbox, receiver)

    with ExitStack() as stack:
        yield start


def bodies(server):
    return [json.loads(body) for *_, body in server.got]


def bulk_reply(*statuses, error="mapper_parsing_exception"):
    items = [{"create": {"status": each} | ({"error": {"type": error}} if each > 201 else {})} for each in statuses]
    return 200, json.dumps({"errors": max(statuses) > 201, "items": items})


def test_a_receiver_gets_all_of_an_incidents_events_once_it_has_been_severe_enough(site, connect):
    (hook, severe), (chat, slack) = connect("webhook", least_severity="high"), connect("slack")
    for count, severity in ((20, "medium"), (40, "medium"), (41, "high"), (90, "low")):
        site.feed(found(scan(count), severity=severity))
    site.incidents.finish(NOW)
    drain(severe)
    drain(slack)
    assert [(each["event"]["action"], each["detector"]["sessions"]) for each in bodies(hook)] == site.story()[2:]
    assert [each["text"].partition(":")[0] for each in bodies(chat)] == ["Medium", "Now high"]
    assert severe.backlog == slack.backlog == 0


def test_a_slack_message_links_to_the_incident_and_holds_a_logs_text_as_plain_text(site, connect):
    server, delivery = connect("slack", (200, "ok"))
    open_incidents(site, 7, reason=HOSTILE, name=HOSTILE)
    drain(delivery)
    (message,) = bodies(server)
    header, reason, context = message["blocks"]
    facts, link = context["elements"]
    assert message["text"].startswith("Medium: Scan from 203.0.113.7 to &lt;!channel&gt;")
    assert {each["type"] for each in (header["text"], reason["text"], facts)} == {"plain_text"}
    assert len(header["text"]["text"]) <= 150 and len(reason["text"]["text"]) <= 3000
    assert link["text"] == f"<https://console.example/incidents?id={site.listed()[0].id}|Open the incident>"


def test_a_teams_card_is_small_and_links_to_the_incident_and_messages_are_paced(site, connect, monkeypatch):
    monkeypatch.setattr(Teams, "seconds_apart", 0.1)
    (server, delivery), began = connect("teams", 202), time.monotonic()
    open_incidents(site, 7, 8, 9, reason=HOSTILE.replace("o", "語"))
    drain(delivery)
    assert time.monotonic() - began >= 0.2 and len(server.got[0][2]) < 14_000
    (attachment,) = bodies(server)[0]["attachments"]
    runs = [block["inlines"][0] for block in attachment["content"]["body"]]
    assert runs[0]["text"] == "Medium: Scan from 203.0.113.7 to 10.0.0.1 on 20 ports"
    assert {run["type"] for run in runs} == {"TextRun"} and "Sensor: east" in runs[2]["text"]
    assert attachment["content"]["actions"][0]["url"].startswith("https://console.example/incidents?id=east-scan")


def test_splunk_gets_the_event_in_its_envelope(site, connect):
    server, delivery = connect("splunk", token="t0ken", index="security")
    open_incidents(site, 1)
    drain(delivery)
    ((path, headers, _),), (envelope,) = server.got, bodies(server)
    assert (path, headers["Authorization"]) == ("/services/collector/event", "Splunk t0ken")
    assert (envelope["index"], envelope["time"], [envelope["event"]]) == ("security", 1_600_000_019, site.events())


def test_elasticsearchs_hidden_failures_are_retried_or_set_aside_and_nothing_is_stored_twice(site, connect):
    server, delivery = connect("elasticsearch", bulk_reply(201, 429, 400), bulk_reply(409, 201, 400), token="a2V5")
    open_incidents(site, 1, 2, 3)
    drain(delivery)
    assert (delivery.backlog, delivery.refused) == (3, 0)
    drain(delivery, 1)
    (path, headers, body), (refusal,) = server.got[0], site.incidents.outbox.refused.page()
    assert (delivery.backlog, server.got[1][2], path) == (0, body, "/logs-detector.incidents-default/_bulk")
    assert (headers["Authorization"], headers["Content-Type"]) == ("ApiKey a2V5", "application/x-ndjson")
    lines = list(map(json.loads, body.splitlines()))
    assert lines[1::2] == site.events() and body.endswith(b"\n")
    assert lines[4] == {"create": {"_id": f"{refusal.incident_id}-1"}} and "mapper_parsing" in refusal.why


def test_a_bulk_request_that_is_too_large_is_sent_an_event_at_a_time(site, connect):
    _, delivery = connect("opensearch", 413, bulk_reply(201), 413, path="/mine/_bulk")
    open_incidents(site, 1, 2)
    drain(delivery)
    assert [each.title[:21] for each in site.incidents.outbox.refused.page()] == ["Scan from 203.0.113.2"]


@pytest.mark.parametrize(
    ("kind", "answer", "fate"),
    [
        ("slack", (400, "invalid_blocks"), "refused"),
        ("slack", (400, "user_not_found"), "waits"),
        ("slack", (410, "channel_is_archived"), "waits"),
        ("teams", (200, "1"), "delivered"),
        ("teams", (200, "Microsoft Teams endpoint returned HTTP error 429 with ContextId"), "waits"),
        ("teams", (200, "Delivery failed with error: Microsoft Teams endpoint returned HTTP error 413"), "refused"),
        ("splunk", (400, '{"text":"Invalid data format","code":6}'), "refused"),
        ("splunk", (400, '{"text":"Incorrect index","code":7}'), "waits"),
        ("splunk", (503, '{"text":"Server is busy","code":9}'), "waits"),
        ("elasticsearch", bulk_reply(403, error="security_exception"), "waits"),
        ("elasticsearch", bulk_reply(400, error="index_closed_exception"), "waits"),
        ("elasticsearch", (200, "<html>Please sign in</html>"), "waits"),
    ],
)
def test_what_each_reply_means(site, connect, kind, answer, fate):
    _, delivery = connect(kind, answer)
    open_incidents(site, 1)
    drain(delivery)
    assert (delivery.backlog, delivery.refused) == {"delivered": (0, 0), "waits": (1, 0), "refused": (0, 1)}[fate]


def test_secrets_come_from_files_and_variables_and_reach_no_log(site, connect, monkeypatch, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("KEY", "s3cret-key")
    (tmp_path / "token").write_text("\ufeffs3cret-token\r\n")
    echo = "cannot POST /s3cret-path?sig=s3cret-query with s3cret-key and Bearer s3cret-token"
    secrets = {"token": f"file:{tmp_path}/token", "headers": {"X-Key": "env:KEY"}}
    server, delivery = connect("webhook", (404, echo), (400, echo), path="/s3cret-path?sig=s3cret-query", **secrets)
    open_incidents(site, 1)
    delivery.step(0)
    told = f"{delivery.fault} {delivery.step(1)} {site.incidents.outbox.refused.page()} {delivery.destination.settings}"
    assert (server.got[0][1]["X-Key"], server.got[0][1]["Authorization"]) == ("s3cret-key", "Bearer s3cret-token")
    assert "cannot POST" in caplog.text and "s3cret" not in caplog.text + told


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"kind": "pigeon"}, "not one of syslog, webhook"),
        ({"least-severity": "dire"}, "least_severity"),
        ({"tokn": "s3cret"}, "unknown field `tokn`"),
        ({"token": "s3cret\nX-Evil: 1"}, "one line"),
        ({"token": "env:NO_SUCH_VARIABLE"}, "NO_SUCH_VARIABLE is not set"),
        ({"url": "file:/no/such/file"}, "cannot read a secret"),
        ({"url": "s3cret"}, "HOST:PORT"),
        ({"index": "main"}, "takes no index"),
        ({"proxy": "s3cret"}, "write its proxy"),
        ({"name": "file"}, "taken"),
    ],
)
def test_settings_that_cannot_be_right_are_refused_without_their_secrets(table, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        receivers_of(AlertSettings(receiver=[{"kind": "webhook", "url": "http://127.0.0.1:1/s3cret"} | table]))
    assert "s3cret" not in str(raised.value)


def test_the_test_alert_reaches_every_receiver_and_names_those_that_fail(tmp_path):
    kinds = [kind for kind in KINDS if kind != "syslog"]
    with receiving("udp") as syslog, receiving("http", answers=[403, 400, *[bulk_reply(201)] * len(kinds)]) as hook:
        tables = (f'[[receiver]]\nkind = "{kind}"\nurl = "{hook.url}"\nleast_severity = "high"\n' for kind in kinds)
        (config := tmp_path / "detector.toml").write_text(f'syslog = "{syslog.url}"\n' + "".join(tables))
        result = CliRunner().invoke(main, ["test-alert", "--config", config, *["--webhook", hook.url] * 2])
        wait_until(lambda: syslog.got, 5)
        assert CliRunner().invoke(main, ["test-alert", "--receiver", f"teams={hook.url}"]).exit_code == 0
    assert [line.split()[-1] for line in result.stdout.splitlines()] == ["syslog", "webhook-3", *kinds[1:]]
    assert "webhook at 127.0.0.1 answered 403" in result.stderr and "webhook-2 refused it" in result.stderr
    assert result.exit_code == 1 and all(b"Test alert from detector" in body for *_, body in hook.got)
