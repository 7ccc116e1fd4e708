"""What goes to a retrain and what comes back. The hub imports this, and leaves scikit-learn to the trainer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detector.features.scaling import Scaler
from detector.models.model import Lessons, Model

PROMOTED, KEPT, WITHDRAWN, FAILED = OUTCOMES = ("promoted", "kept", "withdrawn", "failed")


@dataclass(frozen=True)
class Contest:
    folder: Path
    """Where the labels are. The trainer reads them itself, so that the hub does not stall on it."""
    window: int
    trained: Model
    serving: Model
    serving_saw: int
    """The sequence of the last label that the serving resolver was fitted on, or 0 if it was fitted on none."""
    scaler: Scaler
    seed: int


@dataclass(frozen=True)
class Result:
    outcome: str
    lessons: Lessons | None
    """What should serve, if the outcome is `PROMOTED` or `WITHDRAWN`."""
    evidence: dict[str, Any]
