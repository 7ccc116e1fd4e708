"""What a worker tells the hub about a batch of flows, so that the hub can make incidents."""

from collections.abc import Callable, Iterator

import numpy as np

from detector.incidents.addresses import parse_address
from detector.incidents.summaries import QUIET_SECONDS
from detector.messages import BLOCK_LINES, FindingSamples, Message, SessionSummary
from detector.models.decision import is_attack
from detector.models.model import MALICIOUS, Model, Scores
from producers.arrays import Array, Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.places import LINE, ORIGIN, STAMP

VerdictWriter = Callable[[Ints], bytes]

_SESSIONS_A_MESSAGE = 2000
_SAMPLES_A_MESSAGE = 50
_LONGEST_SAMPLE = 8192
_LARGE_GROUP = 5
_STAMP_GRAIN = 10_000
"""Stamps are milliseconds, and need only tell one life of a topic from the next."""
_TIMES_KEPT, _TIMES_NEEDED = 101, 51


class SensorTimes:
    """How far each sensor has got: the median time of its latest sessions, which a few wrong times cannot move."""

    def __init__(self) -> None:
        self._latest: dict[str, Floats] = {}
        self._heard: set[str] = set()

    def observe(self, batch: Batch) -> None:
        for sensor, rows in _by_sensor(batch, np.arange(len(batch))):
            times = np.append(self._latest.get(sensor, []), batch.times[rows[-_TIMES_KEPT:]])
            self._latest[sensor] = times[-_TIMES_KEPT:]
            self._heard.add(sensor)

    def take(self) -> dict[str, float]:
        """The times of the sensors that were heard since the last call."""
        heard, self._heard = {sensor: self._latest[sensor] for sensor in self._heard}, set()
        return {sensor: float(np.median(times)) for sensor, times in heard.items() if len(times) >= _TIMES_NEEDED}


def report_sessions(batch: Batch, scores: Scores, model: Model, write: VerdictWriter) -> Iterator[Message]:
    """A few samples of each finding, and a summary of the attacks that only the classifier knows of."""
    in_finding = batch.has("finding")
    if in_finding.any():
        sampled = np.flatnonzero(in_finding)[_spread_over(batch.hashes("finding")[in_finding])]
        samples = [(batch.cell(row, "finding"), verdict) for row, verdict in _verdicts(sampled, write).items()]
        for first in range(0, len(samples), _SAMPLES_A_MESSAGE):
            yield FindingSamples(samples=samples[first : first + _SAMPLES_A_MESSAGE])
    flagged = np.flatnonzero((scores.verdicts == MALICIOUS) & ~in_finding & _rests_on_labels(scores, model))
    for sensor, rows in _by_sensor(batch, flagged):
        hours = (batch.times[rows] // QUIET_SECONDS).astype(np.uint64)
        verdicts = _verdicts(rows[_spread_over(batch.take(rows).hashes("source_ip") + hours)], write)
        weights = np.where(np.isin(rows, list(verdicts)), _SESSIONS_A_MESSAGE // _SAMPLES_A_MESSAGE, 1)
        for part in np.split(rows, np.flatnonzero(np.diff(np.cumsum(weights) // _SESSIONS_A_MESSAGE)) + 1):
            yield _summary(sensor, batch.take(part), list(map(verdicts.get, part.tolist())))


def _rests_on_labels(scores: Scores, model: Model) -> Flags | bool:
    """A model from a baseline learned its attacks from simulations, so alone it knows no more than the detections."""
    if "baseline" not in model.notes:
        return True
    return (model.generation > 0) & scores.resolved & ~is_attack(scores.ensemble.score)


def _by_sensor(batch: Batch, rows: Ints) -> Iterator[tuple[str, Ints]]:
    sensors, of_origin = np.unique([origin.sensor or "" for origin in batch.places.origins], return_inverse=True)
    of_row = of_origin[batch.places.table[rows, ORIGIN]]
    for number, sensor in enumerate(sensors.tolist()):
        if len(its_rows := rows[of_row == number]):
            yield sensor, its_rows


def _spread_over(groups: Array) -> Ints:
    """The index of the last of each group, and also of the first and the middle one of a large group."""
    order = np.argsort(groups, kind="stable")
    _, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    large = sizes >= _LARGE_GROUP
    return np.sort(order[np.concatenate([firsts[large], (firsts + sizes // 2)[large], firsts + sizes - 1])])


def _verdicts(rows: Ints, write: VerdictWriter) -> dict[int, str]:
    lines = zip(rows.tolist(), write(rows).split(b"\n"), strict=False)
    return {row: line.decode(errors="replace") for row, line in lines if len(line) <= _LONGEST_SAMPLE}


def _summary(sensor: str, batch: Batch, samples: list[str | None]) -> SessionSummary:
    places = batch.places.table
    blocks = np.column_stack([places[:, ORIGIN], places[:, STAMP] // _STAMP_GRAIN, places[:, LINE] // BLOCK_LINES])
    starts = np.diff(blocks, axis=0, prepend=-1).any(axis=1)  # sorting only these rows is far quicker
    names, block_of = np.unique(blocks[starts], axis=0, return_inverse=True)
    return SessionSummary(
        sensor=sensor,
        blocks=[f"{batch.places.origins[origin].stream} {stamp} {n}" for origin, stamp, n in names.tolist()],
        block_of=block_of.ravel()[np.cumsum(starts) - 1].tolist(),
        lines=(places[:, LINE] % BLOCK_LINES).tolist(),
        times=np.rint(batch.times * 1000).astype(np.int64).tolist(),
        sources=_addresses(batch, "source_ip"),
        targets=_addresses(batch, "destination_ip"),
        ports=batch.number("destination_port").astype(np.int64).tolist(),
        samples=samples,
    )


def _addresses(batch: Batch, field: str) -> str:
    """With a space between them. Text that is no address is left empty."""
    texts, of_row = batch.distinct(field)
    return " ".join(np.array([str(parse_address(text) or "") for text in texts], object)[of_row])
