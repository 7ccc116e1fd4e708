"""Noticing a sensor that is set up so that its log cannot be trusted, or holds no connections."""

import logging
from dataclasses import dataclass

from producers.core.batch import Batch
from producers.errors import InputError

log = logging.getLogger(__name__)

MOST_BAD_CHECKSUMS = 0.25
"""A healthy sensor loses a side of far fewer than one connection in a hundred this way."""

_FEWEST_TO_JUDGE = 20
_OFFLOADING = (
    "in {share:.0%} of the connections Zeek discarded one side's packets for bad checksums, which checksum offloading "
    "on the capturing interface causes; run Zeek with -C or `redef ignore_checksums = T;`, or turn offloading off"
)
_ONLY_ONE_WAY_FLOWS = (
    "Suricata is writing netflow events, which hold one direction each, but no flow events; "
    "add `- flow` to the types of eve-log in suricata.yaml"
)


@dataclass
class Health:
    """Counts what a sensor wrote, and warns once of each fault."""

    connections: int = 0
    names: int = 0
    """DNS queries and answers, server names and alerts that came in the same stream."""
    _bad_checksums: int = 0
    _one_way_flows: int = 0
    _warned_of_checksums: bool = False

    def count_connections(self, count: int, bad_checksums: int) -> None:
        self.connections += count
        self._bad_checksums += bad_checksums
        if not self._warned_of_checksums and (fault := _checksum_fault(self._bad_checksums, self.connections)):
            self._warned_of_checksums = True
            log.warning("verdicts will be unreliable: %s", fault)

    def count_one_way_flows(self, count: int) -> None:
        before, self._one_way_flows = self._one_way_flows, self._one_way_flows + count
        if before < _FEWEST_TO_JUDGE <= self._one_way_flows and not self.connections:
            log.warning(_ONLY_ONE_WAY_FLOWS)

    def require_connections(self) -> None:
        """At the end of the input, raises `InputError` if the sensor's settings are why it held no connection."""
        if self._one_way_flows and not self.connections:
            raise InputError(_ONLY_ONE_WAY_FLOWS)


def require_sound_checksums(sessions: Batch) -> None:
    """Raises `InputError` if these flows show too little of their site to build its model from."""
    if fault := _checksum_fault(int(sessions.has("bad_checksum").sum()), len(sessions)):
        raise InputError(f"no model of the site is built from this log: {fault}")


def _checksum_fault(bad: int, connections: int) -> str | None:
    too_many = bad >= _FEWEST_TO_JUDGE and bad > MOST_BAD_CHECKSUMS * connections
    return _OFFLOADING.format(share=bad / connections) if too_many else None
