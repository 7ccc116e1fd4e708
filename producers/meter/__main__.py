"""Meters the capture on standard input or, given `INTERFACE [FILTER]`, live packets until standard input ends."""

import math
import os
import signal
import sys
import threading
import time
from typing import Any

import numpy as np
from nfstream.engine import activate_capture, setup_capture
from nfstream.utils import NFMode

from producers.meter.flows import Flows, ffi, lib
from producers.meter.reports import ROW, Report

_REPORT_SECONDS = 0.2
_ROWS_AT_ONCE, _LIVE_BACKLOG_ROWS = 8192, 250_000
_SNAPSHOT_BYTES, _SOCKET_BUFFER_BYTES = 4096, 64 << 20
_DELIVERY_MS = 2000
"""The kernel hands packets over up to a second after it has stamped them."""
_TAKEN, _NOT_IP, _FAILED = 1, 0, -1


class Meter:
    def __init__(self, interface: str | None = None, packet_filter: str | None = None) -> None:
        self._source, self._filter = interface or "-", packet_filter
        self._mode = NFMode.INTERFACE if interface else NFMode.SINGLE_FILE
        self._flows, self._dropped = Flows(), 0
        self._metering, self._writing = threading.Lock(), threading.Lock()
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # whatever the libraries print must stay out of the reports

    def run(self) -> None:
        error = ffi.new("char[256]")
        arguments = self._source, _SNAPSHOT_BYTES, True, self._mode, error, os.getpid(), _SOCKET_BUFFER_BYTES
        capture = setup_capture(ffi, lib, *arguments)
        if capture is None or not activate_capture(capture, lib, error, self._filter, self._mode):
            return self._report(ffi.string(error).decode(errors="replace") or "libpcap could not open it")
        Report().write(self._out)
        threading.Thread(target=self._report_in_time, args=(capture,), daemon=True).start()
        fault = self._take_packets(capture)
        with self._metering:
            self._flows.expire(math.inf)
        return self._report(fault)

    def _take_packets(self, capture: Any) -> str | None:
        """Returns what is wrong with the capture, if anything."""
        flows, live, mode = self._flows, self._mode == NFMode.INTERFACE, int(self._mode)
        most_rows, taken, ignored = _LIVE_BACKLOG_ROWS if live else _ROWS_AT_ONCE, 0, 0
        while (result := lib.capture_next(capture, packet := ffi.new("struct nf_packet *"), 1, 1, 0, mode)) >= _FAILED:
            if result == _TAKEN:
                taken += 1
                with self._metering:
                    flows.add(packet)
                if len(flows.rows) >= most_rows:
                    self._report()
            elif result == _NOT_IP:
                ignored += 1
            elif result == _FAILED:
                if not live:
                    return "it is cut short"
                time.sleep(0.01)  # nothing came, or the interface is down
        return None if taken or not ignored else "it holds no IP packet on a kind of link that nfstream reads"

    def _report_in_time(self, capture: Any) -> None:
        """On a quiet interface no packet comes to move the clock on."""
        statistics = ffi.new("struct nf_stat *")
        while True:
            time.sleep(_REPORT_SECONDS)
            if self._mode == NFMode.INTERFACE:
                lib.capture_stats(capture, statistics, int(self._mode))
                self._dropped = statistics.dropped
                with self._metering:
                    self._flows.expire(time.time() * 1000 - _DELIVERY_MS)
            self._report()

    def _report(self, error: str | None = None) -> None:
        with self._writing:
            with self._metering:
                rows, self._flows.rows = self._flows.rows, []
            for first in range(0, len(rows), _ROWS_AT_ONCE):
                index_of: dict[str, int] = {}
                some = rows[first : first + _ROWS_AT_ONCE]
                table = np.array([(row[0], index_of.setdefault(row[1], len(index_of)), *row[2:]) for row in some], ROW)
                Report(table.tobytes(), list(index_of), self._dropped).write(self._out)
            if error:
                Report(error=error).write(self._out)


def _end_with_the_reader() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for stop in (signal.SIGINT, signal.SIGTERM):  # sent to a whole group or service, they are the reader's to act on
        signal.signal(stop, signal.SIG_IGN)
    if len(sys.argv) > 1:
        threading.Thread(target=_end_with_the_reader, daemon=True).start()
    Meter(*sys.argv[1:]).run()
