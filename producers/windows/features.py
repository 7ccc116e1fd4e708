"""Computing the fields of `schemas.flow.WINDOWS`.

A sensor logs a connection when it ends, so starts come out of order. A window therefore holds the sessions logged so
far that began near this one, on either side. No session is too late to count, and batching changes no value.
"""

import numpy as np

from producers.arrays import Array, Floats, Hashes, Ints
from producers.core.schemas.flow import WINDOWS
from producers.jit import kernel, step, widen
from producers.text.cells import mix
from producers.windows.tables import (
    DEPTH,
    DESTINATIONS,
    DETAILS,
    FIRST_PAIR,
    PAIRS,
    PEER,
    REPEATS,
    SEEN,
    SERVICE,
    SERVICES,
    SOURCES,
    claim,
    find,
)

SIGHTING = np.dtype(
    [
        ("start", "<f8"),
        ("source", "<u8"),  # a hash of the address
        ("destination", "<u8"),
        ("service", "<u4"),  # the protocol, above 16 bits of port
        ("source_port", "<u2"),
        ("failed", "<u2"),
    ]
)
"""All that the windows need to know of a session."""

BURST_SECONDS = 2.0
SOURCE_SECONDS = 3600.0
SWEEP_SECONDS = 60.0
FEWEST_REPEATS = 5

_FEATURES = len(WINDOWS)
# The bits of DETAILS, above the source port. The last two mark a ring's latest session with its peer or its service.
_PORT, _FAILED, _LATEST_OF_PEER, _LATEST_OF_SERVICE = np.array([0xFFFF, 1 << 16, 1 << 17, 1 << 18], np.uint32)
_NONE = np.uint32(0)


@step
def _tally(total: np.int32, counts: bool) -> np.int32:
    """Narrow sums let the compiler take twice as many sessions at a time."""
    return np.int32(total + counts)


@step
def _share(part: np.int32, whole: np.int32) -> float:
    return float(part / whole)


@step
def _record(
    times: Floats, marks: Array, seen: int, start: float, peer: np.uint32, service: np.uint32, details: np.uint32
) -> int:
    """Put a session in a ring, and return how many it holds."""
    at = (seen - 1) % DEPTH
    times[at], marks[PEER, at], marks[SERVICE, at], marks[DETAILS, at] = start, peer, service, details
    return min(seen, DEPTH)


@step
def _service_burst(times: Floats, marks: Array, held: int, start: float, out: Floats) -> None:
    count = failed = np.int32(0)
    for at in range(held):
        near = abs(times[at] - start) <= BURST_SECONDS
        count, failed = _tally(count, near), _tally(failed, near & (marks[DETAILS, at] & _FAILED != 0))
    out[3] = _share(failed, count)


@step
def _pair_burst(
    times: Floats, marks: Array, held: int, start: float, source: np.uint32, service: np.uint32, out: Floats
) -> None:
    count = alike = failed = np.int32(0)
    for at in range(held):
        near = (abs(times[at] - start) <= BURST_SECONDS) & (marks[PEER, at] == source)
        count, alike = _tally(count, near), _tally(alike, near & (marks[SERVICE, at] == service))
        failed = _tally(failed, near & (marks[DETAILS, at] & _FAILED != 0))
    out[0], out[1], out[2] = count, _share(alike, count), _share(failed, count)


@step
def _destination(marks: Array, held: int, source: np.uint32, service: np.uint32, port: np.uint32, out: Floats) -> None:
    ours = alike = same_port = ours_failed = alike_failed = np.int32(0)
    for at in range(held):
        is_ours, is_alike = marks[PEER, at] == source, marks[SERVICE, at] == service
        failed = marks[DETAILS, at] & _FAILED != 0
        ours, alike = _tally(ours, is_ours), _tally(alike, is_alike)
        same_port = _tally(same_port, is_ours & (marks[DETAILS, at] & _PORT == port))
        ours_failed, alike_failed = _tally(ours_failed, is_ours & failed), _tally(alike_failed, is_alike & failed)
    out[4], out[5], out[6] = ours, alike, _share(same_port, ours)
    out[7], out[8] = _share(ours_failed, ours), _share(alike_failed, alike)
    out[20] = held - ours


@step
def _supersede(marks: Array, held: int, peer: np.uint32, service: np.uint32) -> None:
    for at in range(held):
        of_peer = _LATEST_OF_PEER if marks[PEER, at] == peer else _NONE
        of_service = _LATEST_OF_SERVICE if marks[SERVICE, at] == service else _NONE
        marks[DETAILS, at] &= ~(of_peer | of_service)


@step
def _source(times: Floats, marks: Array, held: int, start: float, out: Floats) -> None:
    count = hosts = services = failed = failed_hosts = failed_services = successes = np.int32(0)
    for at in range(held):
        near, details = abs(times[at] - start) <= SOURCE_SECONDS, marks[DETAILS, at]
        count, failed = _tally(count, near), _tally(failed, near & (details & _FAILED != 0))
        hosts = _tally(hosts, near & (details & _LATEST_OF_PEER != 0))
        services = _tally(services, near & (details & _LATEST_OF_SERVICE != 0))
        just_failed = (abs(times[at] - start) <= SWEEP_SECONDS) & (details & _FAILED != 0)
        failed_hosts = _tally(failed_hosts, just_failed & (details & _LATEST_OF_PEER != 0))
        failed_services = _tally(failed_services, just_failed & (details & _LATEST_OF_SERVICE != 0))
        successes = _tally(successes, details & _FAILED == 0)
    out[9], out[10], out[11], out[12] = count, hosts, services, _share(failed, count)
    out[13], out[14], out[19] = failed_hosts, failed_services, successes


@step
def _rhythm(starts: Floats, seen: int, start: float, out: Floats) -> None:
    held = min(seen, REPEATS)
    if seen <= REPEATS or start > starts[0]:
        if seen > REPEATS:
            for at in range(REPEATS - 1):
                starts[at] = starts[at + 1]
        at = held - 1
        while at and starts[at - 1] > start:
            starts[at], at = starts[at - 1], at - 1
        starts[at] = start
    span, deviation = starts[held - 1] - starts[0], 0.0
    interval = span / max(held - 1, 1)
    for at in range(held - 1):
        deviation += abs(starts[at + 1] - starts[at] - interval)
    out[15], out[16] = held, interval
    out[17] = max(0.0, 1 - deviation / span) if held >= FEWEST_REPEATS and span > 0 else 0.0


@step
def _has_peer(marks: Array, held: int, peer: np.uint32) -> bool:
    count = np.int32(0)
    for at in range(held):
        count = _tally(count, marks[PEER, at] == peer)
    return bool(count)


@step
def _service_key(service: np.uint32) -> np.uint64:
    return mix(np.uint64(1 << 40), np.uint64(service))


@step
def _pair_key(service: np.uint32, source: np.uint64, destination: np.uint64) -> np.uint64:
    return mix(mix(_service_key(service), source), destination)


@kernel
def observe(
    sightings: Array, keys: Hashes, usage: Ints, times: Floats, marks: Array, starts: Floats, sessions: Ints
) -> Floats:
    """Add the sessions to the `Tables` in order. Returns their features, by session and field of `WINDOWS`."""
    features = np.empty((len(sightings), _FEATURES))
    for row in range(len(sightings)):
        seen, out = sightings[row], features[row]
        sessions[0] += 1
        now, start, service = widen(sessions[0]), seen["start"], seen["service"]
        source, destination = np.uint32(seen["source"]), np.uint32(seen["destination"])
        port = np.uint32(seen["source_port"])
        details = np.uint32(port | _FAILED * seen["failed"] | _LATEST_OF_PEER | _LATEST_OF_SERVICE)

        slot = claim(keys, usage, SERVICES, _service_key(service), now)
        held = _record(times[slot], marks[slot], usage[slot, SEEN], start, source, service, details)
        _service_burst(times[slot], marks[slot], held, start, out)

        slot = claim(keys, usage, DESTINATIONS, seen["destination"], now)
        held = _record(times[slot], marks[slot], usage[slot, SEEN], start, source, service, details)
        _pair_burst(times[slot], marks[slot], held, start, source, service, out)
        _destination(marks[slot], held, source, service, port, out)

        slot = claim(keys, usage, SOURCES, seen["source"], now)
        _supersede(marks[slot], min(usage[slot, SEEN] - 1, DEPTH), destination, service)
        held = _record(times[slot], marks[slot], usage[slot, SEEN], start, destination, service, details)
        _source(times[slot], marks[slot], held, start, out)

        slot = claim(keys, usage, PAIRS, _pair_key(service, seen["source"], seen["destination"]), now)
        _rhythm(starts[slot - FIRST_PAIR], usage[slot, SEEN], start, out)

        slot = find(keys, SOURCES, seen["destination"])
        held = min(usage[slot, SEEN], DEPTH) if slot >= 0 else 0
        reverse = _pair_key(np.uint32(service & ~_PORT | port), seen["destination"], seen["source"])
        out[18] = _has_peer(marks[slot], held, source) or find(keys, PAIRS, reverse) >= 0
        out[20] += held
    return features
