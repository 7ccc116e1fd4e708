"""Scoring a batch and saying what came of it. It knows nothing of Kafka, files or HTTP."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from detector import metrics
from detector.incidents.reporting import SensorTimes, report_sessions
from detector.learning.band import MarginCounter
from detector.learning.budget import Budget
from detector.learning.policy import LearningPolicy
from detector.learning.sampler import REASONS, Requests, Sampler, look_alike_signatures
from detector.messages import SiteNotice, WorkerReport, encode
from detector.models.model import VERDICTS, Model, Scores
from detector.stream import baseline
from detector.stream.ports import Sink
from detector.stream.statistics import Statistics
from detector.stream.verdicts import write_verdicts
from detector.training.baseline_notes import is_provisional
from producers.arrays import Hashes
from producers.core.batch import Batch
from producers.core.schemas.flow import FLOW

_SCORING, _WRITING, _SUMMARISING, _SAMPLING = map(metrics.STAGE.labels, ("score", "write", "summarise", "sample"))


class Worker:
    def __init__(
        self, model: Model, sink: Sink, policy: LearningPolicy, slim: bool, saved: dict[str, Any] | None, now: float,
        serving: Callable[[], Model] | None = None,
    ) -> None:  # fmt: skip
        """`saved` is what `report` returned before a restart. `serving` gives the hub's latest choice of model."""
        self.statistics = Statistics(model.base, saved)
        self._sink, self._policy, self._slim = sink, policy, slim
        self._sampler = Sampler(policy.seed + self.statistics.moments.count)
        self._budget = Budget(policy, now)
        self._requests = [metrics.LABEL_REQUESTS.labels(reason) for reason in REASONS]
        self._margins, self._serving = MarginCounter(), serving
        self._source_health: dict[str, Any] = {}
        self._sensor_times = SensorTimes()
        self._seen_for_baseline = 0
        self.model = model
        self.serve(model)

    def serve(self, model: Model) -> None:
        """Score with this model from the next batch on."""
        if model.base.id != self.model.base.id:
            self.statistics = Statistics(model.base)
        if model.notes is not self.model.notes and model.notes != self.model.notes:
            self._seen_for_baseline = 0
        self.model = model
        metrics.GENERATION.set(model.generation)
        metrics.PROVISIONAL.set(is_provisional(model.notes))

    def process(self, batch: Batch, now: float, share_of_traffic: float = 1.0) -> Scores | None:
        """Write each record to exactly one output. Raises `InputError` for a batch of another schema."""
        if batch.rejected:
            self._sink.write("rejected", b"".join([rejection.to_json() + b"\n" for rejection in batch.rejected]))
            self.statistics.observe_rejections(len(batch.rejected))
        for notice in batch.notices:
            self._sink.write("reports", encode(SiteNotice(notice=notice)))
        if not len(batch):
            return None
        with _SCORING.time():
            scores = self.model.score(batch)
            if self._policy.enabled or self._policy.ambiguous_share:
                signatures = look_alike_signatures(self.model.base, scores.ensemble.features)
                scores = self._hold_ambiguous_share(batch, scores, signatures)
            routes = [np.flatnonzero(scores.verdicts == verdict) for verdict in range(len(VERDICTS))]
            self.statistics.observe(scores, list(map(len, routes)))
        with _WRITING.time():
            for verdict, rows in zip(VERDICTS, routes, strict=True):
                if len(rows):
                    self._sink.write(verdict, write_verdicts(batch, scores, rows, self.model.name, self._slim))
        if batch.schema is FLOW:
            with _SUMMARISING.time():
                self._summarise(batch, scores)
        if self._policy.enabled:
            with _SAMPLING.time():
                budget = self._budget.per_session(batch, now, share_of_traffic)
                self._request_labels(batch, scores, self._sampler.choose(self.model, scores, signatures, budget))
        metrics.LAST_SESSION.set(now)
        return scores

    def report(self, **source: Any) -> dict[str, Any]:
        """Tell the hub our statistics. Returns what to save for a restart."""
        report, self._source_health = self.statistics.report(), source
        progress = {
            "model": self.model.name,
            "sensor_times": self._sensor_times.take(),
            "margins": self._margins.take(),
        }
        self._sink.write("reports", encode(msgspec.convert(report | progress | source, WorkerReport)))
        return report

    def _hold_ambiguous_share(self, batch: Batch, scores: Scores, signatures: Hashes) -> Scores:
        """Count the scores for the hub. One in this process answers at once, so its new band decides this batch."""
        model = self.model
        if not (share := model.decision.ambiguous_share):
            return scores
        self._margins.add(scores.final, signatures, share, model.base.threshold)
        if self._serving and self._margins.call_for_narrowing(share, scores.threshold):
            self.report(**self._source_health)
            if (latest := self._serving()) is not model and latest.base is model.base:
                self.serve(latest)
                return latest.decide(scores.ensemble, batch)
        return scores

    def _summarise(self, batch: Batch, scores: Scores) -> None:
        self._sensor_times.observe(batch)
        write = partial(write_verdicts, batch, scores, model=self.model.name)
        for message in report_sessions(batch, scores, self.model, write):
            self._sink.write("reports", encode(message))
        if self._policy.enabled and self.model.notes.get(baseline.REBUILT_BY_HUB):
            for sample in baseline.offer(batch, self._seen_for_baseline):
                self._sink.write("reports", encode(sample))
            self._seen_for_baseline += len(batch)

    def _request_labels(self, batch: Batch, scores: Scores, requests: Requests) -> None:
        if not len(requests.rows):
            return
        verdicts = write_verdicts(batch, scores, requests.rows, self.model.name).split(b"}\n")
        details = zip(verdicts, *(column.tolist() for column in requests[1:]), strict=False)
        lines = [
            b'%b,"reason":"%b","probability":%.6g,"signature":%d}\n'
            % (verdict, REASONS[reason].encode(), chance, alike)
            for verdict, chance, reason, alike in details
        ]
        self._sink.write("review", b"".join(lines))
        for counter, count in zip(self._requests, np.bincount(requests.reasons).tolist(), strict=False):
            counter.inc(count)
