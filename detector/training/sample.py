"""Collecting sessions to train on, in bounded memory."""

import logging
from collections.abc import Iterable

import numpy as np

from producers.arrays import Floats, Hashes
from producers.core.batch import UNLABELLED, Batch
from producers.core.places import Rejection
from producers.core.schema import Kind, Schema
from producers.errors import InputError

log = logging.getLogger(__name__)

MAX_CELLS = 60_000_000
"""Sessions times fields: 2.4 million of Kyoto's, and fewer of a wider schema."""

_BLOCK = 6_000_000
"""Cells."""


def sample_sessions(batches: Iterable[Batch], limit: int | None = None, seed: int = 0, labelled: bool = True) -> Batch:
    """All the sessions, or a uniform sample of `limit`, in their order. With `labelled`, only those with labels."""
    random, reservoir = np.random.default_rng(seed), None
    valid, offered, rejected = 0, 0, 0
    first_rejection: Rejection | None = None
    for batch in batches:
        reservoir = reservoir or _Reservoir(batch.schema, limit or MAX_CELLS // len(batch.schema.fields))
        if batch.schema is not reservoir.schema:
            raise InputError(
                f"the files mix {reservoir.schema.name} and {batch.schema.name} sessions; a model takes one"
            )
        valid, rejected = valid + len(batch), rejected + len(batch.rejected)
        first_rejection = first_rejection or next(iter(batch.rejected), None)
        usable = batch.labels != UNLABELLED if labelled else np.ones(len(batch), bool)
        reservoir.offer(batch, np.where(usable, random.random(len(batch)), np.inf))
        offered += int(usable.sum())
    if not reservoir or not valid:
        raise InputError(f"no usable session; {first_rejection}" if first_rejection else "the input holds no sessions")
    if not offered:
        raise InputError(
            "no session has a label that we know, so there is nothing to train on; name the labels with "
            "--label-column and --benign or, for a sensor's unlabelled logs, give --baseline"
        )
    if rejected:
        log.warning("left out %d bad records, the first at %s", rejected, first_rejection)
    if offered < valid:
        log.warning("left out %d sessions that have no label that we know", valid - offered)
    if offered > reservoir.limit:
        log.info("sampled %d of %d sessions", reservoir.limit, offered)
    return reservoir.sessions()


class _Reservoir:
    """Keeps the `limit` sessions that drew the lowest lots."""

    def __init__(self, schema: Schema, limit: int) -> None:
        self.schema, self.limit = schema, limit
        self._parts: list[tuple[Batch, Floats]] = []
        self._bar, self._held = 1.0, 0
        self._blocks = self._loose = 0

    def offer(self, batch: Batch, lots: Floats) -> None:
        self._parts.append(self._below_bar(batch, lots))
        taken = len(self._parts[-1][1])
        self._held, self._loose = self._held + taken, self._loose + taken
        if self._loose * len(self.schema.fields) > _BLOCK:
            self._join(self._blocks)
        if self._held > 1.2 * self.limit:
            self._shrink()

    def sessions(self) -> Batch:
        if self._held > self.limit:
            self._shrink()
        else:
            self._join(0)
        return self._parts[0][0]

    def _join(self, first: int) -> None:
        """The system gets a large array's memory back, but not that of many small ones."""
        batches, drawn = zip(*self._parts[first:], strict=True)
        self._parts[first:] = [(Batch.concat(batches), np.concatenate(drawn))]
        self._blocks, self._loose = len(self._parts), 0

    def _below_bar(self, batch: Batch, lots: Floats) -> tuple[Batch, Floats]:
        return Batch.concat([batch.take(lots < self._bar)]), lots[lots < self._bar]

    def _shrink(self) -> None:
        drawn = np.concatenate([lots for _, lots in self._parts])
        self._bar, self._held = float(np.partition(drawn, self.limit)[self.limit]), self.limit
        for index in range(len(self._parts)):  # one at a time, so that each is freed before the next is copied
            self._parts[index] = self._below_bar(*self._parts[index])
        self._join(0)


def only_labelled(batch: Batch) -> Batch:
    labelled = batch.labels != UNLABELLED
    return batch if labelled.all() else batch.take(labelled)


def distinct_labelled(batch: Batch) -> Batch:
    """The first of each set of labelled sessions that agree in every field."""
    fingerprints: Hashes = np.zeros(len(batch), np.uint64)
    for field in batch.schema.fields:
        column = batch.number(field.name).view(np.uint64) if field.kind <= Kind.CLOCK else batch.hashes(field.name)
        fingerprints = (fingerprints ^ column) * np.uint64(0x9E3779B97F4A7C15)
        fingerprints ^= fingerprints >> np.uint64(29)
    firsts = np.sort(np.unique(fingerprints, return_index=True)[1])
    kept = firsts[batch.labels[firsts] != UNLABELLED]
    return batch if len(kept) == len(batch) else batch.take(kept)
