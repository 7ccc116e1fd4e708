"""What a worker tells the hub of a batch's malicious sessions: a few columns, and some verdicts as samples.

Each session keeps its place in its source, which lets the hub count it once, and its addresses and port, which lets
the allowlist silence exactly what it names. That is about 60 bytes a session.
"""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import orjson

from detector.incidents.behaviours import BEHAVIOURS, behaviours_of
from detector.incidents.counted import BLOCK_LINES
from detector.incidents.incident import QUIET_SECONDS, Run
from detector.parts import require
from producers.arrays import Array, Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.durable import check_format
from producers.core.places import LINE, ORIGIN, STAMP
from producers.errors import InputError

FORMAT = 1
KEY = "summary"

_MESSAGE_BYTES = 500_000
_LONGEST_SAMPLE = 8192
_LONGEST_ADDRESS = 45
_LARGE_GROUP = 5
_STAMP_GRAIN = 10_000
"""Stamps are milliseconds, and need only tell one life of a topic from the next."""
_NAMES = list(BEHAVIOURS)
_BY_TARGET = np.array([behaviour.by_target for behaviour in BEHAVIOURS.values()])
_AS_ADDRESS = np.frombuffer(
    "".join(
        c.lower() if c in string.ascii_letters + string.digits + ".:-" else "?" for c in map(chr, range(256))
    ).encode(),
    np.uint8,
)


def summarise(batch: Batch, rows: Ints, write_verdicts: Callable[[Ints], bytes]) -> Iterator[bytes]:
    """Lines for the reports stream, of the batch's malicious `rows`."""
    batch = batch.take(rows)
    behaviours, samples = behaviours_of(batch), np.full(len(batch), None)
    sampled, costs = _choose_samples(batch, behaviours), np.full(len(batch), 200)
    verdicts = write_verdicts(rows[sampled]).decode(errors="replace").split("\n")
    for row, verdict in zip(sampled.tolist(), verdicts, strict=False):
        if len(verdict) <= _LONGEST_SAMPLE:
            samples[row], costs[row] = verdict, 200 + 2 * len(verdict)
    for part in _parts(np.diff(np.cumsum(costs) // _MESSAGE_BYTES)):
        yield _encode(batch.take(part), behaviours[part], samples[part])


def _parts(changes: Array) -> Iterator[slice]:
    """The stretches between changes, where `changes[n]` is about the items n and n + 1."""
    return (slice(*ends) for ends in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(changes) + 1]))


def _choose_samples(batch: Batch, behaviours: Ints) -> Ints:
    """The last session of each group in each hour, so that every incident gets some, and more of a large group."""
    subjects = np.where(_BY_TARGET[behaviours], batch.hashes("destination_ip"), batch.hashes("source_ip"))
    groups = subjects + (batch.times // QUIET_SECONDS * len(BEHAVIOURS) + behaviours).astype(np.uint64)
    order = np.argsort(groups, kind="stable")
    _, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    large = sizes >= _LARGE_GROUP
    return np.sort(order[np.concatenate([firsts[large], (firsts + sizes // 2)[large], firsts + sizes - 1])])


def _encode(batch: Batch, behaviours: Ints, samples: Array) -> bytes:
    places = batch.places.table
    blocks = np.column_stack([places[:, ORIGIN], places[:, STAMP] // _STAMP_GRAIN, places[:, LINE] // BLOCK_LINES])
    starts = np.diff(blocks, axis=0, prepend=-1).any(axis=1)
    distinct, index = np.unique(blocks[starts], axis=0, return_inverse=True)
    message = {
        KEY: FORMAT,
        "blocks": [f"{batch.places.origins[origin].stream} {stamp} {n}" for origin, stamp, n in distinct.tolist()],
        "block_of": index.ravel()[np.cumsum(starts) - 1],
        "lines": places[:, LINE] % BLOCK_LINES,
        "times": np.rint(batch.times * 1000).astype(np.int64),
        "behaviours": behaviours,
        "sources": _addresses(batch, "source_ip"),
        "targets": _addresses(batch, "destination_ip"),
        "ports": batch.number("destination_port").astype(np.int64),
        "samples": samples.tolist(),
    }
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _addresses(batch: Batch, field: str) -> str:
    """With a space between them. Whatever an address cannot hold becomes a question mark."""
    starts, ends = batch.spans[:, batch.schema.index[field]].T
    lengths = np.minimum(ends - starts, _LONGEST_ADDRESS) + 1
    edges = np.cumsum(lengths)
    text = _AS_ADDRESS[batch.text[np.arange(edges[-1]) + np.repeat(starts - edges + lengths, lengths)]]
    text[edges - 1] = ord(" ")
    return str(text[:-1].tobytes().decode())


@dataclass(frozen=True)
class Summary:
    """One message, as the hub reads it."""

    blocks: list[str]
    block_of: Ints
    lines: Ints
    times: Floats
    behaviours: Ints
    sources: list[str]
    targets: list[str]
    ports: Ints
    samples: list[str | None]

    @classmethod
    def from_message(cls, message: dict[str, Any]) -> Self:
        """Raises `InputError`."""
        check_format(message[KEY], FORMAT, "an incident summary")
        try:
            blocks, samples = list(map(str, message["blocks"])), list(message["samples"])
            require(len(set(blocks)) == len(blocks), "a block is listed twice")
            limits = {"block_of": len(blocks), "lines": BLOCK_LINES, "behaviours": len(_NAMES), "ports": 65536}
            numbers = {name: np.array(message[name], np.int64) for name in (*limits, "times")}
            for name, limit in (limits | {"times": 2 * 10**14}).items():
                column = numbers[name]
                require(column.shape == (len(samples),) and 0 <= column.min() <= column.max() < limit, f"bad {name}")
            sources, targets = message["sources"].split(" "), message["targets"].split(" ")
            require(len(sources) == len(targets) == len(samples), "bad addresses")
            for verdict in map(orjson.loads, filter(None, samples)):
                require(isinstance(verdict["id"], str) and isinstance(verdict["session"], dict), "a bad sample")
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            raise InputError(f"not an incident summary: {error!r}") from None
        times = numbers.pop("times") / 1000
        return cls(blocks=blocks, times=times, sources=sources, targets=targets, samples=samples, **numbers)

    def runs(self, wanted: Flags, allowed: Flags) -> Iterator[Run]:
        """The `wanted` sessions, by behaviour, subject and whether they are allowed, and split at long pauses."""
        if not wanted.any():
            return
        sources, targets = np.array(self.sources, object), np.array(self.targets, object)
        subjects = np.where(_BY_TARGET[self.behaviours], targets, sources).tolist()
        number_of = {subject: number for number, subject in enumerate(dict.fromkeys(subjects))}
        groups = (np.array(list(map(number_of.get, subjects))) * len(_NAMES) + self.behaviours) * 2 + allowed
        order = np.lexsort((self.times, groups))
        order = order[wanted[order]]
        ports = np.array(list(map(str, self.ports.tolist())), object)
        columns = [column[order].tolist() for column in (sources, targets, ports, np.array(self.samples, object))]
        for part in _parts((np.diff(groups[order]) != 0) | (np.diff(self.times[order]) > QUIET_SECONDS)):
            first, last = order[part.start], order[part.stop - 1]
            some_sources, some_targets, some_ports, samples = (column[part] for column in columns)
            yield Run(
                *(_NAMES[self.behaviours[first]], subjects[first], bool(allowed[first])),
                *(float(self.times[first]), float(self.times[last])),
                *(some_sources, some_targets, some_ports, list(filter(None, samples))),
            )
