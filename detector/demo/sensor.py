"""The sensor of a simulated office, which writes a Zeek conn log much faster than the office's clock runs."""

import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np

from producers.simulator import Traffic, conn_log
from producers.simulator.office import DAY, HOUR, Office

DESKS = 20
INFECTED, SERVER = "10.1.0.7", "198.51.100.77"
INFECTED_AT_HOUR = 10

_CHECK_IN_SECONDS, _JITTER = 60, 0.2
_TICK_SECONDS = 0.05


class OfficeSensor:
    """Two days, of which the second was yesterday. The first is ordinary, and in the second one desk is infected."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.baseline, self.log = folder / "baseline.log", folder / "conn.log"
        self.midnight = datetime.combine(date.today() - timedelta(days=1), datetime.min.time()).timestamp()
        office, infected_at = Office(DESKS, seed), self.midnight + INFECTED_AT_HOUR * HOUR
        times = office.every(_CHECK_IN_SECONDS, infected_at, self.midnight + DAY - infected_at, _JITTER)
        check_ins = office.calls(times, INFECTED, SERVER, 443, office.dice.around(1500, len(times), 0.03))
        traffic = Traffic.join([office.day(self.midnight - DAY), office.day(self.midnight), check_ins]).in_log_order()
        self._day = traffic.take(traffic.ends >= self.midnight)
        self.baseline.write_bytes(conn_log(traffic.take(traffic.ends < self.midnight), labels=False))
        self.log.write_bytes(conn_log(traffic.take(slice(0)), labels=False))
        self.hour = 0.0
        """The time of day that the log has reached."""
        self.written = 0

    def play(self, until_hour: float, seconds: float, pause: Callable[[float], None]) -> None:
        """Write the log up to that time of day, evenly over the seconds."""
        began, from_hour = time.monotonic(), self.hour
        while self.hour < until_hour:
            pause(_TICK_SECONDS)
            done = (time.monotonic() - began) / max(seconds, _TICK_SECONDS)
            self.hour = min(until_hour, from_hour + (until_hour - from_hour) * done)
            due = int(np.searchsorted(self._day.ends, self.midnight + self.hour * HOUR))
            with self.log.open("ab") as file:
                file.write(conn_log(self._day.take(slice(self.written, due)), header=False, labels=False))
            self.written = due
