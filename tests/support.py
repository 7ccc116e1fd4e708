"""Real parts for tests and benchmarks: the public data, a Kafka broker, and our own command."""

import json
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path

import orjson
from click.testing import CliRunner

from detector.cli import main
from producers.kafka.admin import end_offsets, ensure_topics
from producers.kafka.client import connect

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("TEST_DATA", ROOT.parent / "shared" / "data"))
HOW_TO_GET_DATA = "docs/development.md says where the public datasets come from; name their folder in TEST_DATA"
DEV_KAFKA = ROOT / "deploy" / "dev-kafka"
BRIEFLY = ("env", "KAFKA_OPTS=-XX:TieredStopAtLevel=1 -XX:-BytecodeVerificationRemote")
"""Launches a broker that starts with half the work, and never reaches its full speed."""
VERDICTS = ("benign", "malicious", "ambiguous")


def wait_until(condition, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def free_ports(count):
    """The first of `count` consecutive ports, below those that the system hands out."""
    for first in range(20000 + os.getpid() % 1000 * 10, 32000, count):
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first
    raise RuntimeError("no free ports")


class Broker:
    """A broker of our own, which a test may kill and start again."""

    def __init__(self, *properties, launcher=BRIEFLY):
        self.folder, self.port = tempfile.mkdtemp(prefix="kafka-"), free_ports(4)
        self.address = f"127.0.0.1:{self.port}"
        self._properties, self._launcher = properties, launcher

    @staticmethod
    def available():
        installed = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kafka-2.3.1" / "ready"
        return installed.exists() or bool(shutil.which("micromamba"))

    def start(self):
        subprocess.run(
            [*self._launcher, DEV_KAFKA, "start", self.folder, str(self.port), *self._properties], check=True
        )

    def kill(self):
        subprocess.run([DEV_KAFKA, "kill", self.folder], check=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        subprocess.run([DEV_KAFKA, "stop", self.folder], check=True)
        shutil.rmtree(self.folder)


def command(*arguments):
    return [sys.executable, "-m", "detector", *map(str, arguments)]


def detector(*arguments, fails=False, **options):
    """Run our command to its end."""
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600, **options)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def invoke(*arguments, fails=False, input=None):
    """Run our command in this process, which saves seconds where a process of its own would prove nothing more."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    log_handlers = logging.root.handlers[:]
    try:
        done = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    finally:
        logging.root.handlers[:] = log_handlers
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert bool(done.exit_code) == fails, done.stderr
    return done


def invoke_json(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


def detector_json(*arguments, **options):
    return json.loads(detector(*arguments, "--json", **options).stdout)


class Process:
    """Our command in the background. Leaving the block kills it if it still runs."""

    def __init__(self, *arguments, launcher=(), **options):
        self._log = tempfile.NamedTemporaryFile("ab")  # noqa: SIM115
        self.popen = subprocess.Popen(
            [*launcher, *command(*arguments)], stdout=subprocess.PIPE, stderr=self._log, text=True, **options
        )

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def wait_for_log(self, pattern, seconds=90):
        def found():
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, self.log
            return match

        return wait_until(found, seconds, pattern)

    @property
    def url(self):
        return self.wait_for_log(r"listening on (http://\S+)")[1]

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=30) as response:
            return response.read().decode()

    def metric(self, name):
        """The sum of the series that start with `name`."""
        return sum(float(line.split()[-1]) for line in self.get("/metrics").splitlines() if line.startswith(name))

    def finish(self, seconds=120):
        """Wait for a clean exit, and return what it printed."""
        output, _ = self.popen.communicate(timeout=seconds)
        assert self.popen.returncode == 0, self.log
        assert "Traceback" not in self.log, self.log
        return output

    def stop(self):
        self.popen.terminate()
        return self.finish()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.wait()
        self.popen.stdout.close()
        self._log.close()


def read_lines(folder, streams=VERDICTS):
    return [orjson.loads(line) for name in streams for line in (folder / f"{name}.jsonl").read_bytes().splitlines()]


def topic_messages(kafka, streams):
    """Every message that the streams' topics hold now."""
    partitions = [each for listed in ensure_topics(kafka, streams).values() for each in listed]
    remaining = {partition: end for partition, end in end_offsets(kafka, partitions).items() if end}
    with closing(connect(kafka).reader(partitions, None)) as consumer:
        while remaining:
            for fetched in consumer.poll(1000, 0.02):
                yield from fetched.values
                if fetched.offsets[-1] + 1 >= remaining.get(fetched.partition, 0):
                    remaining.pop(fetched.partition, None)


def read_topics(kafka, streams=VERDICTS):
    return [orjson.loads(line) for message in topic_messages(kafka, streams) for line in message.splitlines()]


def send(kafka, stream, values, keys=None):
    ensure_topics(kafka, [stream])
    with closing(connect(kafka).producer()) as producer:
        producer.send(kafka.topic(stream), values, keys)
        producer.flush()
