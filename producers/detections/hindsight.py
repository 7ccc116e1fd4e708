"""Running the detections over a finished stretch of traffic, all at once."""

import numpy as np

from producers.arrays import Array, Flags
from producers.detections import DETECTIONS
from producers.history.history import History
from producers.history.memory import Memory
from producers.history.traffic import Traffic


def in_hindsight(connections: Array) -> dict[str, Flags]:
    """For each behaviour that is an attack, which of an array of `CONNECTION` are signs of it.

    Every sign of a subject counts if any opens a finding, and every sign of a digest counts, however few they are.
    """
    memory, order = Memory(), np.argsort(connections["start"] + connections["duration"], kind="stable")
    traffic = Traffic(*History(memory, internal=()).observe(connections[order]), np.ones(len(order), bool))
    found = {}
    for detection in (kind(memory) for kind in DETECTIONS):
        if signs := detection.examine(traffic):
            opened = np.isin(signs.subjects, signs.subjects[signs.scores >= detection.opens_at]) | detection.is_digest
            traffic.unclaimed[rows := signs.rows[opened]] = False
            if detection.least_verdict_score:
                found[detection.behaviour] = np.isin(np.arange(len(order)), order[rows])
    return found
