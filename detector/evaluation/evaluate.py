"""Scoring labelled files with the service's own loop, and counting how it did."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from detector.app.embedded import History, run_files
from detector.app.settings import FileRun, RunSettings
from detector.evaluation.importance import FeatureSample
from detector.evaluation.tally import Tally
from detector.learning.outcomes import OUTCOMES
from detector.learning.policy import LearningPolicy
from detector.models.model import Model, Scores
from detector.stream.loop import Status
from detector.stream.output_folder import CHECKPOINT
from producers.core.batch import Batch
from producers.core.durable import load_state
from producers.errors import DetectorError, InputError


@dataclass(frozen=True)
class Evaluation:
    model: Model
    learning: LearningPolicy | None
    tally: Tally
    frozen: Tally | None
    """After test-then-train, how the model would have done on the same sessions without learning."""
    sample: FeatureSample
    history: History
    rejected: int

    def summary(self) -> dict[str, Any]:
        figures = {"model": self.model.name, **self.tally.summary()}
        figures |= {"rejected": self.rejected, "labels_used": self.history.labels_used}
        if self.frozen:
            outcomes = Counter(generation.outcome for generation in self.history.generations)
            figures |= {
                "frozen": self.frozen.final.confusion.rates(),
                "retrains": {outcome: outcomes[outcome] for outcome in OUTCOMES},
                "drift_alarms": len(self.history.drift_alarms),
            }
        return figures


def evaluate(
    model: Model,
    paths: Sequence[Path],
    learning: LearningPolicy | None = None,
    *,
    format: str | None = None,
    out: Path | None = None,
    by: str | None = None,
    status: Status | None = None,
) -> Evaluation:
    """Frozen or, with `learning`, test-then-train. It covers the whole input from a fresh state, or raises."""
    if out and (load_state(out / CHECKPOINT).get("position") or {}).get("files"):
        raise InputError(f"{out} holds an earlier run, and an evaluation does not resume; choose another --out")
    status = status or Status()
    policy = replace(learning, wait_for_fit=True) if learning else LearningPolicy(enabled=False)
    learning = policy if policy.enabled else None
    tally, frozen = Tally(by), Tally() if learning else None
    sample = FeatureSample(len(model.base.encoder.names))

    def observe(batch: Batch, scores: Scores) -> None:
        tally.add(batch, scores)
        sample.add(scores.ensemble.features, batch.labels)
        if frozen:
            frozen.add(batch, model.decide(scores.ensemble, batch))

    with TemporaryDirectory(prefix="detector-evaluate-") as scratch:
        files = FileRun(tuple(paths), out or Path(scratch, "out"), format, keep_verdicts=out is not None)
        history = run_files(model, files, RunSettings(state=Path(scratch, "state"), learning=policy), status, observe)
    if status.stop.is_set():
        raise DetectorError(f"stopped after {status.sessions:,} sessions, so there is no result")
    if not tally.final.counts.any():
        raise InputError(
            f"no session has a label that we know in its {model.base.schema.label_field!r} field, "
            "so there is nothing to measure; `detector run` scores sessions that have none"
        )
    return Evaluation(model, learning, tally, frozen, sample, history, status.rejected)
