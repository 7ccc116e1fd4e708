"""What a detection is. It points out the sessions that are signs of one behaviour, and says how sure it is so far.

Collecting signs into findings, and keeping and announcing those, is done for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from producers.arrays import Array, Floats, Hashes, Ints
from producers.history.memory import Memory
from producers.history.names import Lookups
from producers.history.table import HOUR
from producers.history.traffic import Traffic

LEAD, LOW, MEDIUM, HIGH, CRITICAL = 0.05, 0.3, 0.5, 0.7, 0.9
"""Scores. The last three begin the severities of their names, and a lead is shown only to someone who hunts."""

Facts = Mapping[str, float]


@dataclass(frozen=True)
class Signs:
    """Every column has one value for each of the `rows`."""

    rows: Ints
    subjects: Hashes
    """Signs with the same key make one finding."""
    scores: Floats
    """A finding opens at the first that reaches `opens_at`, and then takes in the earlier signs too."""
    facts: Mapping[str, Array] = field(default_factory=dict)
    """The evidence so far, of which `explain` is given the latest."""


class Detection:
    """Subclass it, keep all state in tables from the `Memory`, and list the class in `DETECTIONS`."""

    behaviour: ClassVar[str]
    technique: ClassVar[str | None] = None
    """Its id in MITRE ATT&CK."""
    blames: ClassVar[bool] = True
    """Whether it counts against its source, in the ranking of hosts."""
    quiet_seconds: ClassVar[float] = HOUR
    """A pause of this long ends a finding."""
    opens_at: ClassVar[float] = MEDIUM
    least_verdict_score: ClassVar[float | None] = 0.5
    """For the sessions of an open finding. One half is ambiguous, and None leaves them to the model."""
    is_digest: ClassVar[bool] = False
    """Whether it gathers many small things into one finding, so that each sign is one however few there are."""
    revises: ClassVar[bool] = False
    """Whether a finding takes its latest score, where others keep their highest."""

    def __init__(self, memory: Memory) -> None:
        pass

    def examine(self, traffic: Traffic) -> Signs | None:
        """The signs among a batch of connections."""
        return None

    def hear(self, lookups: Lookups) -> Signs | None:
        """The signs among a batch of DNS queries, server names and alerts."""
        return None

    def explain(self, facts: Facts) -> list[str]:
        """The evidence, as clauses of one sentence. `facts` also holds the finding's `sessions` and `seconds`."""
        raise NotImplementedError


def score_of(evidence: Floats) -> Floats:
    """A score from evidence in units of what is enough: 1 is `MEDIUM`, and each further unit halves the doubt."""
    scores: Floats = 1 - np.exp2(-np.maximum(evidence, 0))
    return scores


def ramp(values: Array, start: float, end: float) -> Floats:
    """0 up to `start`, rising evenly to 1 at `end`."""
    return np.minimum(np.maximum((values - start) / (end - start), 0), 1)
