"""What an evaluation remembers of the sessions that it scores. Its size does not grow with their number."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from detector.evaluation.confusion import Confusion, outcomes, share
from detector.evaluation.distribution import Distribution
from detector.learning.reliability import calibration_error, reliability
from detector.models.decision import EVEN_ODDS, as_written
from detector.models.model import AMBIGUOUS, VERDICTS, Scores
from producers.arrays import Ints
from producers.core.batch import UNLABELLED, Batch
from producers.core.places import ORIGIN, Origin
from producers.core.schema import BENIGN, UNKNOWN_ATTACK
from producers.errors import InputError

MAX_PERIODS = 10_000
UNDATED = "undated"

_MONTH = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(0[1-9]|1[0-2])(?!\d)")
_UNITS = {"day": "datetime64[D]", "month": "datetime64[M]"}


class Timeline:
    """Outcomes in equal stretches of the stream, which double in length whenever they run out."""

    STRETCHES = 64

    def __init__(self) -> None:
        self.length = 25
        self.counts = np.zeros((self.STRETCHES, 4), np.int64)
        """By stretch and field of `Confusion`."""

    def add(self, positions: Ints, outcomes: Ints) -> None:
        while positions.max(initial=0) >= self.length * self.STRETCHES:
            merged = self.counts[::2] + self.counts[1::2]
            self.counts, self.length = np.vstack([merged, np.zeros_like(merged)]), 2 * self.length
        np.add.at(self.counts, (positions // self.length, outcomes), 1)


class Tally:
    def __init__(self, by: str | None = None) -> None:
        """`by` is "day" or "month", to count each apart as well."""
        self._by = by
        self.final, self.ensemble, self.timeline = Distribution(), Distribution(), Timeline()
        self.verdicts = np.zeros(len(VERDICTS), np.int64)
        self.unsure = 0
        self.ambiguous = np.zeros(4, np.int64)
        """The labelled sessions with an ambiguous verdict, by field of `Confusion`."""
        self._summed_thresholds = 0.0
        self.families: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(4, np.int64))
        self.periods: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(4, np.int64))

    @property
    def sessions(self) -> int:
        return int(self.verdicts.sum())

    @property
    def mean_threshold(self) -> float:
        return self._summed_thresholds / self.sessions

    def add(self, batch: Batch, scores: Scores) -> None:
        rows = np.flatnonzero(batch.labels != UNLABELLED)
        labels, final = batch.labels[rows], scores.final[rows]
        results = outcomes(final, labels)
        self.final.add(final, labels)
        self.ensemble.add(as_written(np.nan_to_num(scores.ensemble.score[rows], nan=EVEN_ODDS)), labels)
        self.timeline.add(self.sessions + rows, results)
        self.verdicts += np.bincount(scores.verdicts, minlength=len(VERDICTS))
        self.unsure += int(scores.unsure.sum())
        self.ambiguous += np.bincount(results[scores.verdicts[rows] == AMBIGUOUS], minlength=4)
        self._summed_thresholds += scores.threshold * len(batch)
        families = batch.families[rows]
        for family in set(families) - {BENIGN}:
            self.families[family] += np.bincount(results[families == family], minlength=4)
        if self._by:
            self._add_periods(batch, rows, results, _UNITS[self._by])

    def _add_periods(self, batch: Batch, rows: Ints, results: Ints, unit: str) -> None:
        starts = np.array([self._start_of(origin) for origin in batch.places.origins], np.float64)
        times = np.where(np.isnan(batch.times), starts[batch.places.table[:, ORIGIN]], batch.times)
        periods, period_of = np.unique(times[rows].astype("datetime64[s]").astype(unit), return_inverse=True)
        counts = np.bincount(4 * period_of + results, minlength=4 * len(periods)).reshape(-1, 4)
        for period, count in zip(periods, counts, strict=True):
            self.periods[UNDATED if np.isnat(period) else str(period)] += count
        if len(self.periods) > MAX_PERIODS:
            raise InputError(f"the sessions span over {MAX_PERIODS:,} {self._by}s; check their times")

    def _start_of(self, origin: Origin) -> float | None:
        """Return the file's first moment in epoch seconds. One that is named for a month alone belongs to no day."""
        if origin.day is None and self._by == "month" and (named := _MONTH.search(origin.source)):
            return datetime(int(named[1]), int(named[2]), 1, tzinfo=UTC).timestamp()
        return origin.day

    def summary(self) -> dict[str, Any]:
        confusion, ambiguous = self.final.confusion, Confusion(*self.ambiguous.tolist())
        families = {family: _recall(Confusion(*counts.tolist())) for family, counts in sorted(self.families.items())}
        periods = {period: _figures(Confusion(*counts.tolist())) for period, counts in sorted(self.periods.items())}
        return {
            "sessions": self.sessions,
            **_figures(confusion),
            "auc": self.final.auc,
            "confusion": confusion._asdict(),
            "verdicts": dict(zip(VERDICTS, self.verdicts.tolist(), strict=True)),
            "ambiguous_share": share(self.verdicts[AMBIGUOUS], self.sessions),
            "ambiguous_error_share": share(ambiguous.errors, confusion.errors),
            "confident_error": share(confusion.errors - ambiguous.errors, sum(confusion) - sum(ambiguous)),
            "calibration_error": calibration_error(reliability(*self.final.weighted())) if sum(confusion) else None,
            "ensemble_ambiguous_share": share(self.unsure, self.sessions),
            "ensemble": self.ensemble.confusion.rates(),
            "majority_baseline": confusion.majority.rates(),
            "families": families,
            "unknown_attacks": families.get(UNKNOWN_ATTACK),
        } | ({"periods": periods} if self._by else {})


def _figures(confusion: Confusion) -> dict[str, Any]:
    return {"labelled": sum(confusion), "attacks": confusion.attacks, **confusion.rates()}


def _recall(confusion: Confusion) -> dict[str, Any]:
    return {"sessions": confusion.attacks, "caught": confusion.caught, "recall": confusion.rates()["recall"]}
