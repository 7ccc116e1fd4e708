"""What kind of attack a malicious session is part of. Its own windows tell, so every worker says the same."""

from typing import NamedTuple

import numpy as np

from producers.arrays import Ints
from producers.core.batch import Batch


class Behaviour(NamedTuple):
    name: str
    rank: int
    """Its severity, as an index into `SEVERITIES`."""
    opens_at: int
    """The sessions that make it an incident."""
    by_target: bool = False
    """Its sources are many or spoofed, so it is grouped by target."""
    escalates: bool = True
    """Whether many sessions make it more severe."""


BEHAVIOURS = {
    behaviour.name: behaviour
    for behaviour in (
        Behaviour("scan", 1, 20),
        Behaviour("flood", 2, 20),
        Behaviour("brute force", 2, 20),
        Behaviour("slow brute force", 1, 20, by_target=True, escalates=False),
        Behaviour("beacon", 2, 5, escalates=False),
        Behaviour("steady retries", 1, 20, escalates=False),
        Behaviour("suspicious traffic", 1, 20),
        Behaviour("distributed flood", 2, 100, by_target=True),
        Behaviour("scattered probes", 0, 100, by_target=True, escalates=False),
    )
}

_LOGIN_PORTS = (21, 22, 23, 110, 143, 389, 445, 993, 995, 1433, 2323, 3306, 3389, 5432, 5900, 5985)
_BUSY = 10


def behaviours_of(batch: Batch) -> Ints:
    """Indices into `BEHAVIOURS`. The first test that a session passes decides."""
    number = batch.number
    failing, repeated = number("source_failure_rate") >= 0.5, number("repeats") >= _BUSY
    logging_in = np.isin(number("destination_port"), _LOGIN_PORTS) & (number("destination_packets") > 2)
    by_the_clock = (number("regularity") >= 0.7) & (number("repeat_interval") >= 1)
    tests = {
        "scan": failing & (np.fmax(number("source_hosts"), number("source_services")) >= _BUSY),
        "flood": repeated & (number("count") * number("same_srv_rate") >= 40),
        "brute force": repeated & logging_in & (number("dst_host_count") >= _BUSY),
        "slow brute force": repeated & logging_in,  # as from a botnet, each of whose members tries a few times
        "beacon": by_the_clock & (number("destination_packets") > 1),
        "steady retries": by_the_clock,  # to a dead server, or a closed port
        "suspicious traffic": number("source_count") >= _BUSY,
        "distributed flood": number("dst_host_srv_count") >= 80,
        "scattered probes": np.ones(len(batch), bool),
    }
    passed_first: Ints = np.argmax([tests[name] for name in BEHAVIOURS], axis=0)
    return passed_first
