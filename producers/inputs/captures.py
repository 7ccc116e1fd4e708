"""Packet captures and live interfaces. The meter makes flows and names of the packets, and these become sessions."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import takewhile
from uuid import uuid4

import numpy as np

from producers.arrays import Array
from producers.core.batch import Batch
from producers.core.connections import CONNECTION, EVENT, Events
from producers.core.places import Origin, Places, identity
from producers.errors import InputError
from producers.inputs.columnar import Content
from producers.inputs.sensors.sensor import Sensor
from producers.meter import Interface
from producers.meter.reports import FLOW, ROW, Report, read_reports
from producers.records.chunk import NOTHING_YET, Piece
from producers.waiting import without_waiting

log = logging.getLogger(__name__)

_PCAP_MAGIC = (b"\xa1\xb2\xc3\xd4", b"\xa1\xb2\x3c\x4d")
"""With times in microseconds or nanoseconds, each in either byte order."""
_PCAPNG_MAGIC = b"\n\r\r\n"
_NEEDS_EXTRA = "needs the pcap extra; install it with `pip install '.[pcap]'` in the detector's folder"
_QUIET = Report()
_WARNING_SECONDS = 60


@dataclass(frozen=True)
class Metered:
    """Flows and names, in the order in which the meter came to know them."""

    rows: Array
    texts: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "Metered":
        return Metered(self.rows[rows], self.texts)


@dataclass
class Captures:
    sensor: Sensor
    name = "pcap"

    def claims(self, start: bytes) -> bool:
        return start[:4] in _PCAP_MAGIC or start[3::-1] in _PCAP_MAGIC or start.startswith(_PCAPNG_MAGIC)

    def read(self, content: Content) -> Generator[Metered, None, None]:
        if not find_spec("nfstream"):
            raise InputError(f"{content.name} is a packet capture, and reading one {_NEEDS_EXTRA}")
        with closing(_reports([], content.blocks, f"cannot read {content.name}")) as reports:
            for report in reports:
                if report.rows or content.is_piped:
                    yield _metered(report)

    def decode(self, metered: Metered, origin: Origin, first_row: int) -> Batch:
        is_flow = metered.rows["kind"] == FLOW
        if len(names := metered.rows[~is_flow]):
            events = _with_fields(EVENT, names)
            events["time"] = names["start"]
            self.sensor.site.hear(Events(events, metered.texts))
        flows, places = metered.rows[is_flow], Places.consecutive(origin, first_row, len(metered)).take(is_flow)
        used, of_row = np.unique(flows["text"], return_inverse=True)
        flags, services = (flows["source_flags"], flows["destination_flags"]), [metered.texts[at] for at in used]
        return self.sensor.sessions(_with_fields(CONNECTION, flows), places, flags=flags, service=(services, of_row))

    def listen(self, interface: Interface) -> Generator[Piece, None, None]:
        """Sessions from live packets, without end. Nothing can be read again, so each call gives new ids."""
        if not find_spec("nfstream"):
            raise InputError(f"listening on an interface {_NEEDS_EXTRA}")
        origin, next_row = Origin(f"{identity(uuid4().hex)}-0", interface.name), 1
        dropped, warn_at, listening = 0, 0.0, False
        arguments = [interface.name, *filter(None, [interface.filter])]
        with closing(_reports(arguments, None, f"cannot listen on {interface.name}")) as reports:
            for report in reports:
                if report is not _QUIET and not listening:
                    listening = True
                    log.info("listening for packets on %s", interface.name)
                if report.dropped > dropped and time.monotonic() >= warn_at:
                    log.warning(
                        "%d packets came too fast on %s and were lost", report.dropped - dropped, interface.name
                    )
                    dropped, warn_at = report.dropped, time.monotonic() + _WARNING_SECONDS
                metered = _metered(report)
                yield self.decode(metered, origin, next_row) if len(metered) else NOTHING_YET
                next_row += len(metered)


def _metered(report: Report) -> Metered:
    return Metered(np.frombuffer(report.rows, ROW), report.texts)


def _with_fields(kind: np.dtype[np.void], rows: Array) -> Array:
    """An array of that kind, holding the fields that it shares with the rows."""
    table = np.zeros(len(rows), kind)
    for name in set(kind.names or ()) & set(ROW.names or ()):
        table[name] = rows[name]
    return table


def _reports(arguments: list[str], capture: Iterator[bytes] | None, failure: str) -> Generator[Report, None, None]:
    """Runs the meter until it ends or this is closed. An empty report says that there is nothing yet."""
    command = [sys.executable, "-P", "-m", "producers.meter", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    meter = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    assert meter.stdin and meter.stdout
    faults: list[InputError] = []
    feeder = threading.Thread(target=_feed, args=(capture, meter, faults), name="capture", daemon=True)
    try:
        if capture:
            feeder.start()
        for report in without_waiting(read_reports(meter.stdout), _QUIET):
            if report.error:
                hint = "; capturing needs root, or the capability CAP_NET_RAW" if "ermi" in report.error else ""
                raise InputError(f"{failure}: {report.error}{hint}")
            yield report
        if status := meter.wait():
            raise InputError(f"{failure}: nfstream stopped with status {status}")
        if faults:
            raise faults[0]
    finally:
        meter.kill()
        meter.wait()
        if capture:
            feeder.join()  # the content can be closed only once this thread has let go of it
        else:
            meter.stdin.close()


def _feed(capture: Iterator[bytes], meter: "subprocess.Popen[bytes]", faults: list[InputError]) -> None:
    assert meter.stdin
    with suppress(BrokenPipeError), meter.stdin as pipe:
        try:
            for block in takewhile(lambda _: meter.returncode is None, capture):
                pipe.write(block)
                pipe.flush()
        except InputError as error:
            faults.append(error)
