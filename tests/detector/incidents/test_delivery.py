"""Every receiver here is a server that the test starts on loopback."""

import json
import re
import socket
import subprocess
import time
from contextlib import ExitStack
from email.utils import formatdate

import pytest

from detector import metrics
from detector.app.incident_file import IncidentFile
from detector.incidents import outbox
from detector.incidents.delivery import Delivery
from detector.incidents.receivers import receivers_of
from detector.incidents.receivers.receiver import DeliveryError
from detector.incidents.settings import AlertSettings
from detector.stream.output_folder import OutputFolder
from producers.errors import InputError
from tests.detector.incidents.servers import drain, open_incidents, receiving
from tests.support import wait_until

RFC_5424 = re.compile(rb"<132>1 \d{4}-\d\d-\d\dT[\d:.]{12}Z [!-~]+ detector - incident - ([ -~]+)")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


def receiver_at(url, **settings):
    return receivers_of(AlertSettings(**{"webhook" if url.startswith("http") else "syslog": [url]}, **settings))[0]


@pytest.mark.parametrize("scheme", ["udp", "tcp", "tls", "http", "https"])
def test_a_dead_receiver_gets_everything_when_it_is_back_even_after_a_restart(site, scheme, certificate):
    with receiving(scheme, certificate) as server:
        receiver = receiver_at(server.url, alert_ca=certificate)
    delivery = Delivery(site.incidents.outbox, receiver)
    open_incidents(site, 1, 2, 3)
    drain(delivery)
    assert metrics.REGISTRY.get_sample_value("detector_outbox_backlog", {"receiver": receiver.name}) == 3
    site.close()
    site.open()
    with receiving(scheme, certificate, server.port) as server:
        drain(Delivery(site.incidents.outbox, receiver))
        wait_until(lambda: len(server.got) == 3, 5)
    bodies = [each[2] if scheme.startswith("http") else RFC_5424.fullmatch(each)[1] for each in server.got]
    assert list(map(json.loads, bodies)) == site.events()
    assert metrics.REGISTRY.get_sample_value("detector_outbox_backlog", {"receiver": receiver.name}) == 0


def test_a_webhook_is_tried_again_after_a_pause_under_the_same_key(site):
    with receiving("http", answers=[500, 302]) as server:
        delivery = Delivery(site.incidents.outbox, receiver_at(server.url.replace("//", "//me:p%40ss@") + "/hook?a=1"))
        open_incidents(site, 1)
        assert [delivery.step(now) for now in (0, 0.1, 1, 60)] == [False, False, False, True]
    sent = [(path, headers["Idempotency-Key"], headers["Authorization"]) for path, headers, _ in server.got]
    assert sent == [("/hook?a=1", f"{site.listed()[0].id}-1", "Basic bWU6cEBzcw==")] * 3


def test_a_webhook_that_never_answers_times_out_and_its_secret_is_not_told(site):
    open_incidents(site, 1)
    with socket.create_server(("127.0.0.1", 0)) as deaf, pytest.raises(DeliveryError, match="timed out") as raised:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/secret"
        receiver_at(url, alert_timeout=0.05).send(*site.incidents.outbox.after(0, 1))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("reads", [True, False])
def test_a_syslog_server_that_hangs_up_has_the_event_only_if_it_read_it(site, reads):
    with receiving("tcp") as server:
        server.RequestHandlerClass = lambda connection, *_: reads and connection.recv(65536)
        delivery = Delivery(site.incidents.outbox, receiver_at(server.url))
        open_incidents(site, 1)
        assert delivery.step(0) == reads


@pytest.mark.parametrize("scheme", ["tls", "https"])
def test_an_untrusted_certificate_gets_nothing(site, scheme, certificate):
    open_incidents(site, 1)
    with receiving(scheme, certificate) as server, pytest.raises(DeliveryError, match="certificate"):
        receiver_at(server.url).send(*site.incidents.outbox.after(0, 1))
    assert not server.got


@pytest.mark.parametrize("url", ["127.0.0.1:514", "udp://", "tcp://127.0.0.1:99999", "http://127.0.0.1/a b"])
def test_a_wrong_address_is_refused_at_once(url):
    with pytest.raises(InputError, match="HOST:PORT"):
        receiver_at(url)


def test_an_event_is_dropped_once_every_receiver_has_it(site):
    box = site.incidents.outbox
    with receiving("http") as hook, receiving("tcp") as syslog:
        prompt, late = (Delivery(box, receiver_at(server.url)) for server in (hook, syslog))
        open_incidents(site, 1, 2)
        for delivery, kept in ((prompt, 2), (late, 0)):
            drain(delivery)
            box.drop_delivered()
            assert len(site.events()) == kept
        open_incidents(site, 3)
        assert prompt.backlog == late.backlog == 1


def test_an_overflow_is_counted(site, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "KEPT_EVENTS", 2)
    with receiving("http") as server:
        delivery = Delivery(site.incidents.outbox, receiver_at(server.url))
        open_incidents(site, *range(5))
        drain(delivery)
    assert len(server.got) == 2 and "has missed 3 events" in caplog.text


def test_the_file_holds_each_event_once_through_a_crash_and_a_rotation(site):
    path = site.folder / "out" / "incidents.jsonl"

    def restart_and_write():
        with ExitStack() as stack:
            file = IncidentFile(OutputFolder(path.parent, stack), site.incidents.outbox)
            drain(Delivery(site.incidents.outbox, file, file.delivered))

    restart_and_write()
    open_incidents(site, 1)
    restart_and_write()
    open_incidents(site, 2, 3)
    with path.open("ab") as file:  # it was killed while writing these two
        file.write(b"\n".join(site.incidents.outbox.after(1, 2)[0])[:-9])
    rotated = path.rename(path.with_name("incidents.jsonl.1"))
    restart_and_write()
    open_incidents(site, 4)
    restart_and_write()
    assert list(map(json.loads, (rotated.read_text() + path.read_text()).splitlines())) == site.events()


@pytest.mark.parametrize("status", [408, 429, 500, 503, 301, 401, 403, 404, 410])
def test_an_event_waits_while_the_receiver_is_busy_or_wrongly_set_up(site, status):
    with receiving("http", answers=[status]) as server:
        delivery = Delivery(site.incidents.outbox, receiver_at(server.url))
        open_incidents(site, 1, 2)
        drain(delivery)
        assert (delivery.backlog, delivery.refused) == (2, 0) and f"answered {status}" in delivery.fault
        drain(delivery, 1)
    assert (delivery.backlog, delivery.fault, len(server.got)) == (0, None, 3)


@pytest.mark.parametrize("as_date", [False, True])
def test_a_receiver_is_left_alone_for_as_long_as_it_asks(site, as_date):
    wait = formatdate(time.time() + 120, usegmt=True) if as_date else "120"
    with receiving("http", answers=[(429, "", {"Retry-After": wait})]) as server:
        delivery = Delivery(site.incidents.outbox, receiver_at(server.url))
        open_incidents(site, 1)
        assert [delivery.step(now) for now in (0, 60, 121)] == [False, False, True]


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_event_is_set_aside_through_a_restart_until_it_is_sent_again(site, status):
    with receiving("http", answers=[(status, "no good"), 200, status]) as server:
        delivery = Delivery(site.incidents.outbox, receiver := receiver_at(server.url))
        open_incidents(site, 1, 2)
        drain(delivery)
        site.incidents.outbox.drop_delivered()
        site.close()
        site.open()
        delivery, refused = Delivery(site.incidents.outbox, receiver), site.incidents.outbox.refused
        (refusal,) = refused.page()
        assert (refusal.why, refusal.action, delivery.backlog) == (f"answered {status} no good", "opened", 0)
        for still_refused in (1, 0):
            assert [refused.resend() for _ in range(2)] == [1, 0]
            drain(delivery)
            assert (
                metrics.REGISTRY.get_sample_value("detector_outbox_refused", {"receiver": "webhook"}) == still_refused
            )
    first, second, *again = (body for *_, body in server.got)
    assert again == [first, first] and second != first


def test_receivers_without_names_keep_their_backlogs_when_one_is_removed_or_its_address_is_mended(site):
    def start(*urls):
        receivers = receivers_of(AlertSettings(webhook=urls))
        site.incidents.outbox.follow_renames({receiver.name: receiver.identity for receiver in receivers})
        return [Delivery(site.incidents.outbox, receiver) for receiver in receivers]

    with receiving("http") as server:
        prompt, _ = start(f"{server.url}/a", f"{server.url}/b")
        open_incidents(site, 1, 2)
        drain(prompt)
        assert [start(f"{server.url}/{path}")[0].backlog for path in ("b", "mended")] == [2, 2]


def test_an_event_too_long_for_a_datagram_holds_up_no_other(site):
    with receiving("udp") as server:
        delivery = Delivery(site.incidents.outbox, receiver_at(server.url))
        open_incidents(site, 1, reason="x" * 70_000)
        open_incidents(site, 2)
        drain(delivery)
        wait_until(lambda: server.got, 5)
    assert (delivery.backlog, delivery.refused, len(server.got)) == (0, 1, 1)
