"""TLS and SASL, through both clients and the admin client, against a real broker."""

import logging
import os
from contextlib import closing
from dataclasses import replace
from uuid import uuid4

import pytest

from producers.errors import BrokerError, InputError
from producers.kafka import admin
from producers.kafka.client import connect
from producers.kafka.security import MECHANISMS, Security
from producers.kafka.settings import CLIENTS, KafkaSettings
from tests.deploy.secure_broker import KEY_PASSWORD, PASSWORD
from tests.support import detector, invoke, send, topic_messages, wait_until


def settings_for(broker, way, client=None):
    login = {"user": "admin", "password": PASSWORD}
    certificate = {"cert": broker.files / "client.pem", "key": broker.files / "client.key"}
    address, security = {
        **{each: (broker.sasl_tls, Security(True, broker.ca, sasl=each, **login)) for each in MECHANISMS},
        "certificate": (broker.mutual_tls, Security(True, broker.ca, **certificate, key_password=KEY_PASSWORD)),
        "unencrypted": (broker.address, Security(sasl="PLAIN", **login)),
    }[way]
    return KafkaSettings(address, uuid4().hex, client=client, partitions=1, security=security)


def changed(settings, **changes):
    return replace(settings, security=replace(settings.security, **changes))


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("way", [*MECHANISMS, "certificate", "unencrypted"])
def test_messages_cross_and_no_secret_is_logged(broker, way, client, caplog):
    logging.getLogger("kafka").setLevel(logging.NOTSET)
    caplog.set_level(logging.DEBUG)
    settings, messages = settings_for(broker, way, client), [b"small", os.urandom(700_000)]
    send(settings, "rejected", messages)
    assert list(topic_messages(settings, ["rejected"])) == messages
    for secret in (PASSWORD, KEY_PASSWORD):
        assert secret not in caplog.text + repr(settings)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_wrong_password_is_named(broker, mechanism):
    with pytest.raises(BrokerError, match="refused the user admin or its password"):
        admin.ensure_topics(changed(settings_for(broker, mechanism), password="wrong"), ["sessions"])


@pytest.mark.parametrize("client", CLIENTS)
def test_a_password_that_stops_working_ends_a_producer_and_a_consumer(broker, client):
    """The admin client was let in at the start, and these connect after the password has changed."""
    settings = settings_for(broker, "SCRAM-SHA-256", client)
    partitions = admin.ensure_topics(settings, ["sessions"])["sessions"]
    stale = connect(changed(settings, password="stale"))
    with pytest.raises(BrokerError, match=r"Authentication|password"), closing(stale.producer()) as producer:
        producer.send(settings.topic("sessions"), [b"one"])
        producer.flush()
    with (
        pytest.raises(BrokerError, match=r"Authentication|password"),
        closing(stale.reader(partitions, None)) as reader,
    ):
        wait_until(lambda: reader.poll(1, 0.1), 20)


def test_a_certificate_must_come_from_a_trusted_authority_and_name_the_broker(broker):
    settings = settings_for(broker, "PLAIN")
    for wrong, cause in (
        (changed(settings, ca=None), "issuer"),
        (changed(settings, ca=broker.files / "stranger.pem"), "issuer"),
        (replace(settings, bootstrap=settings.bootstrap.replace("127.0.0.1", "localhost")), "Hostname mismatch"),
    ):
        with pytest.raises(BrokerError, match=f"is not trusted: .*({cause}|self.signed)"):
            admin.ensure_topics(wrong, ["sessions"])


def test_confluent_checks_the_certificate_for_itself(broker, caplog):
    settings = settings_for(broker, "PLAIN", "confluent")
    send(settings, "rejected", [b"private"])
    wary = connect(changed(settings, ca=broker.files / "stranger.pem"))
    with closing(wary.producer()) as producer:
        producer.send(settings.topic("rejected"), [b"secret"])
        wait_until(lambda: producer._producer.poll(0.1) < 0 or "certificate verify failed" in caplog.text)
    assert list(topic_messages(settings, ["rejected"])) == [b"private"]


def test_a_listener_of_another_kind_gets_advice(broker, monkeypatch):
    monkeypatch.setattr(admin, "CONNECT_TIMEOUT_MS", 500)
    for wrong in (KafkaSettings(broker.address), changed(settings_for(broker, "certificate"), cert=None, key=None)):
        with pytest.raises(BrokerError, match=f"over {wrong.security.protocol};.*--kafka-cert or --kafka-sasl"):
            admin.ensure_topics(wrong, ["sessions"])


def test_a_login_that_the_listener_does_not_offer_is_named(broker):
    with pytest.raises(BrokerError, match=r"does not offer SCRAM-SHA-512; .* PLAIN$"):
        admin.ensure_topics(changed(settings_for(broker, "unencrypted"), sasl="SCRAM-SHA-512"), ["sessions"])
    with pytest.raises(BrokerError, match="leave out --kafka-sasl"):
        admin.ensure_topics(changed(settings_for(broker, "certificate"), sasl="PLAIN", user="a", password="b"), [])


def test_unusable_files_are_named(broker):
    settings = settings_for(broker, "certificate")
    with pytest.raises(InputError, match=r"client\.key.*needs its password"):
        admin.ensure_topics(changed(settings, key_password=None), ["sessions"])
    with pytest.raises(InputError, match=r"cannot read PEM certificates from .*password"):
        admin.ensure_topics(changed(settings, ca=broker.password_file), ["sessions"])


def test_the_command_takes_a_password_from_a_variable_and_never_shows_it(broker):
    login = ("check", "--verbose", "--kafka-sasl", "scram-sha-512", "--kafka-user", "admin")
    login += ("--bootstrap", broker.sasl_tls, "--kafka-ca", broker.ca)
    good = detector(*login, env=os.environ | {"DETECTOR_KAFKA_PASSWORD": PASSWORD})
    bad = detector(
        *(each for each in login if each != "--verbose"),
        env=os.environ | {"DETECTOR_KAFKA_PASSWORD": PASSWORD + "!"},
        fails=True,
    )
    assert bad.stderr == f"Error: Kafka at {broker.sasl_tls} refused the user admin or its password\n"
    assert PASSWORD not in good.stdout + good.stderr


def test_a_password_is_not_sent_in_the_clear_unless_asked(broker):
    login = ("--kafka-sasl", "plain", "--kafka-user", "admin", "--kafka-password-file", broker.password_file)
    assert "is not trusted" in invoke("check", "--bootstrap", broker.sasl_tls, *login, fails=True).stderr
    invoke("check", "--bootstrap", broker.address, *login, "--no-kafka-tls")


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"sasl": "PLAIN", "user": "a"}, "password"),
        ({"user": "a", "password": "b"}, "needs --kafka-sasl"),
        ({"ca": "ca.pem"}, "for TLS"),
        ({"tls": True, "key": "key.pem"}, "needs --kafka-cert"),
    ],
)
def test_half_a_setting_is_refused(given, complaint):
    with pytest.raises(InputError, match=complaint):
        Security(**given)
