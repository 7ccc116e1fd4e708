"""A broker as a company runs one: TLS, SASL, an authorizer, and no topic made on demand."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from kafka import admin as acls

from producers.kafka.admin import admin_client
from producers.kafka.security import Security
from producers.kafka.settings import KafkaSettings
from tests.conftest import need
from tests.support import DEV_KAFKA, Broker

PASSWORD = "c0rrect-h0rse"
KEY_PASSWORD = "battery-staple"
USERS = ("admin", "replay", "worker", "hub", "all")
KAFKA_HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kafka-2.3.1"

_OPERATIONS = {operation.name.replace("_", ""): operation for operation in acls.ACLOperation}


class SecureBroker(Broker):
    """The user admin and our certificates may do anything; other users only what they are granted."""

    def __init__(self):
        super().__init__()
        self.files = Path(self.folder)
        self.ca, self.password_file = self.files / "ca.pem", self.files / "password"
        self.sasl_tls, self.mutual_tls = (f"127.0.0.1:{self.port + offset}" for offset in (2, 3))
        self.password_file.write_text(PASSWORD + "\n")
        self._run(DEV_KAFKA, "install")
        self._make_certificates()
        logins = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
        plain = f"org.apache.kafka.common.security.plain.PlainLoginModule required {logins};"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        self._properties = (
            f"listeners=SASL_PLAINTEXT://{self.address},SASL_SSL://{self.sasl_tls},SSL://{self.mutual_tls}",
            "inter.broker.listener.name=SSL",
            "listener.name.ssl.ssl.client.auth=required",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms=PLAIN",
            *(f"listener.name.{name}.plain.sasl.jaas.config={plain}" for name in ("sasl_ssl", "sasl_plaintext")),
            *(f"listener.name.sasl_ssl.scram-sha-{bits}.sasl.jaas.config={scram}" for bits in (256, 512)),
            f"ssl.keystore.location={self.files}/broker.p12",
            "ssl.keystore.type=PKCS12",
            f"ssl.keystore.password={KEY_PASSWORD}",
            f"ssl.truststore.location={self.files}/broker.p12",
            "ssl.truststore.type=PKCS12",
            f"ssl.truststore.password={KEY_PASSWORD}",
            "authorizer.class.name=kafka.security.auth.SimpleAclAuthorizer",
            "super.users=User:admin;User:CN=broker;User:CN=client",
            "auto.create.topics.enable=false",
        )

    def start(self):
        super().start()
        self.set_scram_password("admin", PASSWORD)

    def settings(self, prefix, user="admin"):
        security = Security(tls=True, ca=self.ca, sasl="PLAIN", user=user, password=PASSWORD)
        return KafkaSettings(self.sasl_tls, prefix, partitions=2, group=prefix, security=security)

    def options(self, prefix, user):
        return (
            "--bootstrap", self.sasl_tls, "--prefix", prefix, "--kafka-ca", self.ca,
            "--kafka-sasl", "plain", "--kafka-user", user, "--kafka-password-file", self.password_file,
        )  # fmt: skip

    def grant(self, user, rights):
        with admin_client(self.settings("any")) as admin:
            assert not admin.create_acls([_acl(user, right) for right in rights])["failed"]

    def revoke_all(self):
        anything = acls.ResourcePatternFilter(acls.ResourceType.ANY, None, acls.ACLResourcePatternType.ANY)
        with admin_client(self.settings("any")) as admin:
            admin.delete_acls([acls.ACLFilter(None, None, acls.ACLOperation.ANY, acls.ACLPermissionType.ANY, anything)])

    def set_scram_password(self, user, password):
        secrets = ",".join(f"SCRAM-SHA-{bits}=[password={password}]" for bits in (256, 512))
        self._run(
            KAFKA_HOME / "jdk/bin/java", "-Dzookeeper.sasl.client=false", "-XX:TieredStopAtLevel=1",
            "-cp", KAFKA_HOME / "lib/*", "kafka.admin.ConfigCommand", "--zookeeper", f"127.0.0.1:{self.port + 1}",
            "--alter", "--add-config", secrets, "--entity-type", "users", "--entity-name", user,
        )  # fmt: skip

    def _make_certificates(self):
        new = "openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        for line in (
            f"{new} -nodes -subj /CN=ca -keyout ca.key -out ca.pem",
            f"{new} -nodes -subj /CN=stranger -keyout stranger.key -out stranger.pem",
            f"{new} {signed} -passout pass:{KEY_PASSWORD} -subj /CN=client -keyout client.key -out client.pem",
            f"{new} {signed} -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
            f"openssl pkcs12 -export -in cert.pem -inkey key.pem -passout pass:{KEY_PASSWORD} -out broker.p12",
        ):
            self._run(*line.split())
        trust = f"-importcert -noprompt -alias ca -file ca.pem -keystore broker.p12 -storepass {KEY_PASSWORD}"
        self._run(KAFKA_HOME / "jdk/bin/keytool", *trust.split())

    def _run(self, *command):
        done = subprocess.run(command, cwd=self.files, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def _acl(user, right):
    pattern = acls.ACLResourcePatternType["PREFIXED" if right.prefixed else "LITERAL"]
    resource = acls.ResourcePattern(acls.ResourceType[right.resource.upper()], right.name or "kafka-cluster", pattern)
    return acls.ACL(f"User:{user}", "*", _OPERATIONS[right.operation.upper()], acls.ACLPermissionType.ALLOW, resource)


@pytest.fixture(scope="session", name="broker")
def secure_broker():
    need(Broker.available() and shutil.which("openssl"), "a broker with TLS needs micromamba and openssl")
    with SecureBroker() as broker:
        yield broker
